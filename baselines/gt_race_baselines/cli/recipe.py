"""gt-race recipe."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from gt_race_baselines.cli import common
from gt_race_baselines.config.merge import changes, parse_assignments
from gt_race_baselines.config.schema import Settings
from gt_race_baselines.recipes import SHIPPED, read_recipe
from gt_race_baselines.runs.folder import RECORD_FILE, RUNS
from gt_race_baselines.runs.records import Record, read_record
from gt_race_baselines.world_model.record import ExplorationRecord
from gt_race_env import RaceError


def recipe(
    name: Annotated[str, typer.Argument(metavar="RECIPE", help=f"A TOML file, or one of: {', '.join(SHIPPED)}.")],
    only: Annotated[
        list[str] | None, typer.Argument(metavar="[RUN]...", help="Just these runs, and those that they start from.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="The folder for the runs. Default: runs/RECIPE.")] = None,
    assignments: common.Assignments = None,
) -> None:
    """Make the runs that a recipe lists, in order. The same command again goes on where it stopped."""
    runs = read_recipe(name, out or RUNS / Path(name).stem, only or (), parse_assignments(assignments or []))
    common.require_training()
    for number, (folder, settings) in enumerate(runs.items(), start=1):
        print(f"{folder} ({number} of {len(runs)})", file=sys.stderr)
        record: Any = None
        if (folder / RECORD_FILE).exists():
            record = read_record(folder, Record if isinstance(settings, Settings) else ExplorationRecord)
            if changed := changes(record.settings, settings, allowed=["start_from"]):  # --out may be spelt otherwise
                raise RaceError(f"{folder} was made with another {', '.join(changed)}. Choose a new --out.")
        if not (record and record.finished):
            record = common.run(settings, folder, resume=record is not None)
        outcome = record.test if isinstance(record, Record) else record.phases[-1]
        rate = record.spent.updates / record.spent.cpu_seconds
        print(f"{folder}: {record.spent}, {rate:.0f} updates a CPU-second: {outcome}")
        if isinstance(record, Record) and record.league:
            print(record.league)
