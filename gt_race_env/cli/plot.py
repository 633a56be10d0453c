"""`gt-race plot`: compare laps on one sheet, or export their telemetry."""

import json
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from gt_race_env.cli.common import JsonOption
from gt_race_env.cli.replay import CAR_HELP, RECORDING_HELP
from gt_race_env.errors import RaceError
from gt_race_env.files import write_output
from gt_race_env.view.export import save_csv
from gt_race_env.view.laps import ALL, choose_laps, laps_to_compare
from gt_race_env.view.outputs import output_path
from gt_race_env.view.recording import load_recording


def plot(
    files: Annotated[list[Path], typer.Argument(help=RECORDING_HELP)],
    car: Annotated[list[str] | None, typer.Option(help=f"A car: {CAR_HELP}. Repeat it for several.")] = None,
    lap: Annotated[list[str] | None, typer.Option(help="A lap's number, best or all. Repeat it for several.")] = None,
    start: Annotated[float | None, typer.Option("--from", help="Zoom in from this many metres past the line.")] = None,
    end: Annotated[float | None, typer.Option("--to", help="Zoom in up to this many metres.")] = None,
    out: Annotated[Path | None, typer.Option(help="A .png, .svg or .pdf. By default the first file, as .png.")] = None,
    csv: Annotated[Path | None, typer.Option(help="Export the telemetry instead. By default all of it.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the CSV file if it exists.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Plot speed, pedals, steering, time lost, the driven line, g-g and a lap chart, or export them to CSV."""
    from gt_race_env.view.plots import save_plots

    if csv and output_path(csv, ".csv").exists() and not force:
        raise RaceError(f"{csv} exists. Choose another --csv, or replace it with --force.")
    if csv and not out and (start, end) != (None, None):
        raise RaceError("--from and --to zoom the plots. Choose the rows of --csv with --car and --lap.")
    distinct = len({file.name for file in files}) == len(files)
    with Console(stderr=True).status("Reading the laps"):
        recordings = {file.name if distinct else str(file): load_recording(file) for file in files}
        sheet, plotting = None, out or not csv
        plotted = laps_to_compare(recordings, car or [], lap or []) if plotting else []
        exported = choose_laps(recordings, car or [], lap or [ALL]) if csv else []
        if plotting:
            default, subject = files[0].expanduser().with_suffix(".png"), ("plot", [file.name for file in files])
            sheet = write_output(out, default, subject, lambda path: save_plots(plotted, path, start, end))
        if csv:
            save_csv(exported, csv)
    written = [str(path) for path in (sheet, csv) if path]
    if as_json:
        laps = [
            {"file": each.source, "car": each.car, "driver": each.driver}
            | {"lap": each.number, "lap_time": each.seconds, "valid": each.valid}
            for each in plotted or exported
        ]
        print(json.dumps({"laps": laps, "out": written}))
        return
    for each in plotted:
        print(f"{each.source}: {each.caption}")
    print(f"Wrote {' and '.join(written)}")
