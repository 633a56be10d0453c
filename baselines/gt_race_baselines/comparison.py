"""Statistics over seeds, as Agarwal et al. (2021) recommend for a handful of runs."""

import itertools
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from scipy import stats

from gt_race_baselines.runs import AnyRecord, Record, Result, RunRecord, read_record
from gt_race_env import RaceError
from gt_race_env.benchmark import Estimate, estimate

Methods = dict[str, list[Record]]  # finished runs by the name of their method, one for each seed

_SECTIONS = ("agent", "env", "racing", "camera", "intrinsic", "model")  # a name spells out what differs within these
_BUDGETS = ("minutes", "steps", "phases")


class Summary(msgspec.Struct):
    name: str
    seeds: list[int]
    score: Estimate
    lap_time: float | None  # s, the interquartile mean over the seeds that have a valid lap
    valid_share: float | None
    faults: float | None  # in a race; where there are races, the score is the places gained
    steps: float
    cpu_seconds: float


class Pair(msgspec.Struct):
    method: str
    against: str
    probability: Estimate


class Comparison(msgspec.Struct):
    methods: list[Summary]  # best first
    pairs: list[Pair]


def interquartile_mean(scores: Any, axis: int = -1) -> Any:
    return stats.trim_mean(scores, 0.25, axis=axis)


def probability_of_improvement(first: np.ndarray, second: np.ndarray, axis: int = -1) -> Any:
    """The chance that a run of the first method beats a run of the second. A tie counts as half."""
    differences = np.moveaxis(first, axis, -1)[..., :, None] - np.moveaxis(second, axis, -1)[..., None, :]
    return (np.sign(differences).mean((-2, -1)) + 1) / 2


def compare_methods(methods: Methods) -> Comparison:
    scores = {name: [_test(record).score for record in records] for name, records in methods.items()}
    summaries = [_summarise(name, records) for name, records in methods.items()]
    summaries.sort(key=lambda summary: -summary.score.value)
    pairs = [
        Pair(first.name, second.name, estimate(probability_of_improvement, scores[first.name], scores[second.name]))
        for first, second in itertools.combinations(summaries, 2)
    ]
    return Comparison(summaries, pairs)


def _summarise(name: str, records: list[Record]) -> Summary:
    tests = [_test(record) for record in records]
    lap_times = [test.lap_time for test in tests if test.lap_time is not None]
    valid_shares = [test.valid_laps / test.episodes for test in tests if test.valid_laps is not None]
    return Summary(
        name,
        seeds=[record.settings.seed for record in records],
        score=estimate(interquartile_mean, [test.score for test in tests]),
        lap_time=float(interquartile_mean(lap_times)) if lap_times else None,
        valid_share=float(np.mean(valid_shares)) if valid_shares else None,
        faults=float(np.mean([test.faults or 0 for test in tests])) if tests[0].races else None,
        steps=float(np.mean([record.spent.steps for record in records])),
        cpu_seconds=float(np.mean([record.spent.cpu_seconds for record in records])),
    )


def _test(record: Record) -> Result:
    assert record.test is not None
    return record.test


def read_methods(folders: Iterable[Path], kind: type[AnyRecord]) -> tuple[dict[str, list[AnyRecord]], list[Path]]:
    """Group finished runs whose settings differ only in the seed. Also return the folders of unfinished ones."""
    records = {folder: read_record(folder, kind) for folder in {path.resolve(): path for path in folders}.values()}
    finished = {folder: record for folder, record in records.items() if record.finished}
    if not finished:
        raise RaceError("None of these runs has finished. Wait for them, or continue them with --resume.")
    _refuse_different_tasks(finished)

    recipes = {folder: _recipe(record) for folder, record in finished.items()}
    groups: dict[str, dict[int, Path]] = {}
    for folder, record in finished.items():
        variants = [recipes[other] for other in finished if finished[other].family == record.family]
        variants += [recipes[folder] | {key: other.get(key) for key in _BUDGETS} for other in recipes.values()]
        seeds = groups.setdefault(_name(record.family, recipes[folder], variants), {})
        if (twin := seeds.setdefault(record.settings.seed, folder)) != folder:
            raise RaceError(
                f"{twin} and {folder} have the same settings and seed, so they are not independent runs. Leave one out."
            )
    methods = {name: [finished[seeds[seed]] for seed in sorted(seeds)] for name, seeds in sorted(groups.items())}
    return methods, [folder for folder in records if folder not in finished]


def _refuse_different_tasks(records: dict[Path, RunRecord]) -> None:
    (first_folder, first), *others = records.items()
    for folder, record in others:
        if not record.same_task(first):
            raise RaceError(
                f"{first_folder} and {folder} differ in their {first.TASK}, so their scores cannot be ranked together. "
                "Compare them separately."
            )


def _recipe(record: RunRecord) -> dict[str, Any]:
    """The settings that define a method, by their dotted names."""
    values = msgspec.to_builtins(record.settings)
    for section in _SECTIONS:
        values |= {f"{section}.{key}": value for key, value in values.pop(section, {}).items()}
    values["start_from"] = True if values.get("start_from") else None  # each seed may start from a run of its own
    # The circuit is the same in all runs, however it was spelled.
    return {key: value for key, value in values.items() if key not in ("seed", "device", "env.track")}


def _name(family: str, recipe: dict[str, Any], variants: list[dict[str, Any]]) -> str:
    """The algorithm or reward, followed by whichever settings tell its variants, or any budgets, apart."""
    differences = [
        f"{key.removeprefix('agent.')}={value}"
        for key, value in sorted(recipe.items())
        if value is not None and any(other.get(key) != value for other in variants)
    ]
    return " ".join([family, *differences])
