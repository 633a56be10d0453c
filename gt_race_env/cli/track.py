"""`gt-race track`: list, draw, import and generate circuits."""

import json
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from gt_race_env.cli.common import TRACK_HELP, ForceOption, JsonOption, ReverseOption
from gt_race_env.errors import RaceError
from gt_race_env.files import atomic_path, write_output
from gt_race_env.track.road import REVERSED, reversed_name

if TYPE_CHECKING:
    from gt_race_env.track.ribbon import Track

app = typer.Typer(no_args_is_help=True, help="List, draw, import and generate circuits.")

CarOption = Annotated[str, typer.Option(help="The car that par is worked out for: a shipped name or a file.")]
WidthOption = Annotated[float | None, typer.Option(help="Road width in metres, in place of the file's or of 12.")]
ScaleOption = Annotated[float, typer.Option(help="Multiplies coordinates and the file's widths: 10 for a 1:10 model.")]
LengthOption = Annotated[float | None, typer.Option(help="The lap's real length in metres, in place of --scale.")]
EdgeOption = Annotated[Path | None, typer.Option(help="A second KML or GeoJSON file, with the road's other edge.")]


def _figures(track: Track, car: str) -> dict[str, Any]:
    from gt_race_env.physics.car import load_car
    from gt_race_env.physics.par import reference_lap

    width, z = track.stations["left_width"] + track.stations["right_width"], track.stations["z"]
    return {
        "name": track.name,
        "length": round(track.length, 1),
        "direction": track.direction,
        "least_width": round(float(width.min()), 1),
        "greatest_width": round(float(width.max()), 1),
        "height_range": round(float(z.max() - z.min()), 1),
        "corners": [corner.name for corner in track.corners],
        "reward_preset": track.reward_preset,
        "car": car,
        "par_time": round(reference_lap(track, load_car(car)).time, 2),
    }


def _print_table(rows: list[dict[str, Any]]) -> None:
    table = Table(Column("Track", overflow="fold"), box=None, pad_edge=False)
    for heading in ("Length (m)", "Width (m)", "Hills (m)", "Corners", "Par (s)", "Preset"):
        table.add_column(heading, justify="right", no_wrap=True)
    for row in rows:
        widths = "-".join(dict.fromkeys(f"{row[key]:.1f}" for key in ("least_width", "greatest_width")))
        cells = (
            f"{row['length']:.0f}",
            widths,
            f"{row['height_range']:.0f}",
            len(row["corners"]),
            f"{row['par_time']:.2f}",
        )
        table.add_row(*(Text(str(cell)) for cell in (row["name"], *cells, row["reward_preset"])))
    Console().print(table)


def _report(figures: dict[str, Any], out: Path, as_json: bool) -> None:
    if as_json:
        print(json.dumps(figures | {"out": str(out)}))
    else:
        _print_table([figures])
        print(f"Direction: {figures['direction']}.")
        print(f"Wrote {out}")


def _default_out(origin: str, reverse: bool, suffix: str) -> Path:
    """A file here that is named after the circuit, such as generated-7-reversed.toml."""
    name = reversed_name(origin) if reverse else origin
    stem = Path(name.removesuffix(REVERSED)).stem + REVERSED * name.endswith(REVERSED)
    return Path(re.sub(r"\W+" if suffix == ".png" else ":", "-", stem) + suffix)


def _write_track(origin: str | Path, out: Path, car: str, force: bool, **options: Any) -> dict[str, Any]:
    from gt_race_env.track.formats.native import native_text
    from gt_race_env.track.loading import load_source, track_from

    if out.suffix.lower() != ".toml":
        raise RaceError(f"--out must end in .toml, and {str(out)!r} does not.")
    with Console(stderr=True).status("Building the circuit"):
        source = load_source(origin, **options)
        figures = _figures(track_from(source, origin), car)
        content = native_text(source).encode()
    # Track files get edited by hand, so one that differs is not replaced unasked.
    if out.exists() and not force and out.read_bytes() != content:
        raise RaceError(f"{out} exists and differs. Choose another --out, or replace it with --force.")
    with atomic_path(out) as scratch:
        scratch.write_bytes(content)
    return figures


@app.command("list")
def list_tracks(car: CarOption = "gt3", as_json: JsonOption = False) -> None:
    """List the shipped circuits."""
    from gt_race_env.track.loading import load_track, shipped_tracks

    rows = [_figures(load_track(name), car) for name in shipped_tracks()]
    if as_json:
        print(json.dumps(rows))
    else:
        _print_table(rows)


@app.command()
def show(
    name: Annotated[str | None, typer.Argument(metavar="[TRACK]", help=TRACK_HELP)] = None,
    track: Annotated[str | None, typer.Option(help="The same as TRACK.")] = None,
    out: Annotated[Path | None, typer.Option(help="A .png, .svg or .pdf file; by default NAME.png.")] = None,
    car: CarOption = "gt3",
    width: WidthOption = None,
    scale: ScaleOption = 1.0,
    length: LengthOption = None,
    reverse: ReverseOption = False,
    other_edge: EdgeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Draw a circuit's map, corner names, racing line, height and speed."""
    from gt_race_env.physics.car import load_car
    from gt_race_env.track.loading import load_track
    from gt_race_env.view.plots.track_sheet import save_track_sheet

    chosen = name or track
    if not chosen or (name and track):
        raise RaceError("Name one track, as in: gt-race track show lakeside")
    with Console(stderr=True).status("Drawing the circuit"):
        circuit = load_track(chosen, width=width, scale=scale, length=length, reverse=reverse, other_edge=other_edge)
        default, subject = _default_out(chosen, reverse, ".png"), ("track show", Path(chosen).parts)
        out = write_output(out, default, subject, lambda path: save_track_sheet(circuit, load_car(car), path))
    _report(_figures(circuit, car), out, as_json)


@app.command("import")
def import_track(
    file: Annotated[str, typer.Argument(help="A CSV, GeoJSON or KML file, or a shipped name for a copy to edit.")],
    out: Annotated[
        Path | None, typer.Option(help="The file to write; by default FILE's name with .toml, here.")
    ] = None,
    width: WidthOption = None,
    scale: ScaleOption = 1.0,
    length: LengthOption = None,
    reverse: ReverseOption = False,
    other_edge: EdgeOption = None,
    car: CarOption = "gt3",
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Check a circuit, write it in our editable format, and report its length, direction, corners and par time."""
    out = out or _default_out(file, reverse, ".toml")
    figures = _write_track(
        file, out, car, force, width=width, scale=scale, length=length, reverse=reverse, other_edge=other_edge
    )
    _report(figures, out, as_json)


@app.command()
def generate(
    seed: Annotated[int, typer.Option(min=0, help="One seed always gives one circuit.")] = 0,
    realistic: Annotated[bool, typer.Option("--realistic", help="As tight and narrow as real circuits.")] = False,
    out: Annotated[
        Path | None, typer.Option(help="The file to write; by default generated-SEED.toml or realistic-SEED.toml.")
    ] = None,
    reverse: ReverseOption = False,
    car: CarOption = "gt3",
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Write the circuit "generated:SEED" or "realistic:SEED" as an editable file."""
    name = f"{'realistic' if realistic else 'generated'}:{seed}"
    out = out or _default_out(name, reverse, ".toml")
    _report(_write_track(name, out, car, force, reverse=reverse), out, as_json)
