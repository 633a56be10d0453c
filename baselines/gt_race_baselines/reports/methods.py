"""Grouping runs into methods, and naming those."""

import math
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec

from gt_race_baselines.runs.records import Record, RunRecord, command_of, read_record
from gt_race_baselines.world_model.record import ExplorationRecord
from gt_race_env import RaceError

Methods = dict[str, list[Any]]  # the records of finished runs by the name of their method, one for each seed

# A name spells out what differs within these.
_SECTIONS = ("agent", "env", "racing", "mixed", "camera", "intrinsic", "model")
_BUDGETS = ("minutes", "steps", "phases")
_SAME_PAR = 1e-4  # relative; more than machines differ by, less than circuits or cars do


def read_methods(folders: Iterable[Path]) -> tuple[Methods, dict[str, list[Path]]]:
    """Group finished runs whose settings differ only in the seed. Return their records and their folders."""
    folders = list({path.resolve(): path for path in folders}.values())
    kind = ExplorationRecord if command_of(folders[0]) == ExplorationRecord.COMMAND else Record
    records = {folder: read_record(folder, kind) for folder in folders}
    finished = {folder: record for folder, record in records.items() if record.finished}
    if not finished:
        raise RaceError("None of these runs has finished. Wait for them, or continue them with --resume.")
    _refuse_different_tests(finished)

    settings = {folder: _method_settings(record) for folder, record in finished.items()}
    groups: dict[str, dict[int, Path]] = {}
    for folder, record in finished.items():
        variants = [settings[other] for other in finished if finished[other].family == record.family]
        variants += [settings[folder] | {key: other.get(key) for key in _BUDGETS} for other in settings.values()]
        seeds = groups.setdefault(_name(record.family, settings[folder], variants), {})
        if (twin := seeds.setdefault(record.settings.seed, folder)) != folder:
            raise RaceError(
                f"{twin} and {folder} have the same settings and seed, so they are not independent runs. Leave one out."
            )
    grouped = {name: [seeds[seed] for seed in sorted(seeds)] for name, seeds in sorted(groups.items())}
    methods = {name: [finished[folder] for folder in own] for name, own in grouped.items()}
    for folder in records.keys() - finished.keys():
        print(f"Left out {folder}, which has not finished.", file=sys.stderr)
    return methods, grouped


def _refuse_different_tests(records: dict[Path, RunRecord]) -> None:
    (first_folder, first), *others = ((folder, record.test_conditions()) for folder, record in records.items())
    for folder, other in others:
        if differences := [name for name in first | other if not _same(first.get(name), other.get(name))]:
            raise RaceError(
                f"The tests of {first_folder} and {folder} differ in their {', '.join(differences)}, so their scores "
                "cannot be ranked together. Compare them separately."
            )


def _same(first: Any, second: Any) -> bool:
    both_numbers = isinstance(first, float) and isinstance(second, float)
    return math.isclose(first, second, rel_tol=_SAME_PAR) if both_numbers else first == second


def _method_settings(record: RunRecord) -> dict[str, Any]:
    """The settings that define a method, by their dotted names."""
    values = msgspec.to_builtins(record.settings)
    for section in _SECTIONS:
        values |= {f"{section}.{key}": value for key, value in values.pop(section, {}).items()}
    values["start_from"] = True if values.get("start_from") else None  # each seed may start from a run of its own
    # The circuit is the same in all runs, however it was spelled.
    return {key: value for key, value in values.items() if key not in ("seed", "device", "env.track")}


def _name(family: str, own: dict[str, Any], variants: list[dict[str, Any]]) -> str:
    """The algorithm or reward, followed by whichever settings tell its variants, or any budgets, apart."""
    differences = [
        f"{key.removeprefix('agent.')}={value}"
        for key, value in sorted(own.items())
        if value is not None and any(other.get(key) != value for other in variants)
    ]
    return " ".join([family, *differences])
