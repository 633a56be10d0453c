"""What `gt-race train` and `gt-race explore` share: options, the choice of folder, and progress."""

import contextlib
import shlex
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from gt_race_env import checks
from gt_race_env.cli.common import INTERRUPTED
from gt_race_env.errors import RaceError
from gt_race_env.extras import require
from gt_race_env.track.road import reversed_name

Clock = Annotated[str | None, typer.Option(help="What --minutes counts: wall (the default) or cpu time.")]
Seed = Annotated[int | None, typer.Option(help="Default: 0.")]
SettingsFile = Annotated[Path | None, typer.Option("--settings", help="A TOML file of settings.")]
ShowSettings = Annotated[bool, typer.Option("--show-settings", help="Print all settings as TOML.")]
Resume = Annotated[bool, typer.Option("--resume", help="Continue the run in --out.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the run's record as JSON.")]


def given(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def settings_layers(
    file: Path | None, preset: dict[str, Any], assignments: list[str] | None, flags: dict[str, Any]
) -> list[dict[str, Any]]:
    from gt_race_baselines.layering import parse_assignments, read_settings_file

    return [read_settings_file(file) if file else {}, preset, parse_assignments(assignments or []), given(flags)]


def reversed_track(layers: list[dict[str, Any]], table: str, default: str) -> dict[str, Any]:
    """A further layer, which turns round the circuits that `layers` name under `table`."""
    tables = [layer[table] for layer in layers if isinstance(layer.get(table), dict)]
    track = next((each["track"] for each in reversed(tables) if "track" in each), default)
    names = [reversed_name(str(name)) for name in checks.as_list(track)]
    return {table: {"track": names if isinstance(track, list) else names[0]}}


def print_settings(settings: Any) -> None:
    import msgspec
    import tomli_w

    print(tomli_w.dumps(given(msgspec.to_builtins(settings))), end="")


def require_training() -> None:
    for module in ("torch", "tensorboard", "psutil", "filelock"):
        require(module, "train")


def recorded_settings(out: Path | None, *kind: Any) -> Any:
    """Of the run to resume. `kind` is its record's class, if it is not a training run."""
    if out is None:
        raise RaceError("--resume needs --out, the folder of the run to continue.")
    require("filelock", "train")
    from gt_race_baselines.runs import read_record

    return read_record(out, *kind).settings


def choose_folder(out: Path | None, name: str) -> Path:
    if out is not None:
        return out
    number = 1
    while (folder := Path("runs", f"{name}-{number}")).exists():
        number += 1
    return folder


@contextlib.contextmanager
def progress(
    command: str, folder: Path, results: Callable[[Any], Sequence[tuple[Any, Any]]], ending: str
) -> Iterator[Callable[[Any, float], None]]:
    """A bar with the latest result, under a line for each. A log file gets the lines alone.

    `results` lists what a record had spent at each of its results. Ctrl-C prints how to continue.
    """
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    from gt_race_baselines.runs import RECORD_FILE

    console = Console(stderr=True, highlight=False, soft_wrap=True)
    columns = (BarColumn(20), TaskProgressColumn(), TimeRemainingColumn(), TextColumn("{task.description}"))
    bar = Progress(*columns, console=console, refresh_per_second=2, transient=True, disable=not console.is_terminal)
    task = bar.add_task("starting", total=1.0)
    shown = 0

    def report(record: Any, share: float) -> None:
        nonlocal shown
        listed = results(record)
        for spent, result in listed[shown:]:
            console.print(f"{spent.wall_seconds:6.0f} s {spent.steps:>12,} steps  {result}")
        shown = len(listed)
        latest = listed[-1][1] if shown else "not evaluated yet"
        bar.update(task, completed=share, description=str(latest) if share < 1 else ending)

    try:
        with bar:
            yield report
    except KeyboardInterrupt:
        if (folder / RECORD_FILE).exists():
            print(f"Stopped. To continue: gt-race {command} --resume --out {shlex.quote(str(folder))}", file=sys.stderr)
        raise typer.Exit(INTERRUPTED) from None
