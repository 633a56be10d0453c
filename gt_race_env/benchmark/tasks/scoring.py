"""One driver's score on a task, and the matrix of several against each other."""

import collections
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
import numpy as np

from gt_race_env import checks
from gt_race_env.benchmark.suite.statistics import Estimate, estimate
from gt_race_env.benchmark.tasks.matches import Fixture, Outcome
from gt_race_env.core.drivers import AnyDriver, Senses, label_of, load_drivers, senses_of, usual_senses
from gt_race_env.core.options import Options
from gt_race_env.core.tasks.base import Task
from gt_race_env.errors import RaceError
from gt_race_env.task.custom import stored_name
from gt_race_env.task.groups import GROUPS
from gt_race_env.versions import ENV_VERSION


class TaskScore(msgspec.Struct):
    """A driver's result on a task. Intervals are 95% bootstrap intervals over the starts."""

    task: str
    split: str
    driver: str
    score: Estimate
    mean_return: Estimate  # of a scored car
    matches: dict[str, Estimate]  # the score against each opponent, and with each partner
    races: int  # in each match, from each side
    seed: int
    standard: bool  # whether it may be compared with published scores of this split
    overrides: list[str]  # what makes it non-standard
    env_version: int = ENV_VERSION
    version: int = 1  # of this format

    def __str__(self) -> str:
        note = f", non-standard: it overrides {', '.join(self.overrides)}" if self.overrides else ""
        return f"{self.driver} on {self.task} ({self.split}{note}): {self.score:z.3f}"


class CrossPlay(msgspec.Struct):
    """Row `i`, column `j` is the score of driver `i` when it meets driver `j`."""

    task: str
    split: str
    drivers: list[str]
    scores: list[list[Estimate]]
    standard: bool
    overrides: list[str]

    @property
    def matrix(self) -> np.ndarray:
        """The scores' values."""
        return np.array([[score.value for score in row] for row in self.scores])

    @property
    def intervals(self) -> np.ndarray:
        """Their 95% intervals, with low and high on the last axis. They are NaN with only one race."""
        return np.array([[score.interval or (np.nan, np.nan) for score in row] for row in self.scores])

    def __str__(self) -> str:
        rows = [["", *self.drivers]]
        rows += [[name, *(f"{each:.3f}" for each in row)] for name, row in zip(self.drivers, self.scores, strict=True)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows)


def evaluate_task(
    driver: Any, task: str | Task, *, split: str = "test", races: int | None = None, seed: int = 0, **overrides: Any
) -> TaskScore:
    """Score a driver on a task.

    Args:
        driver: Any driver: a policy, a callable from a batch of observations to actions, a style or a `Driver`.
        task: A name in `TASKS`, or a `Task`.
        split: "test" for the held-out circuits and opponents, or "train".
        races: How many to run in each match, from each side. The default is one on each of a named task's circuits.
        seed: Picks the starts. Drivers that are scored with one seed get the same ones.
        **overrides: Options that replace the task's own, which makes the score non-standard.
    """
    fixture, (loaded,) = Fixture(task, split, races, seed, overrides), load_drivers([driver])
    by_name = collections.defaultdict(list)
    for match in fixture.matches(loaded):
        by_name[match.name].append(fixture.play(match))
    outcomes = [outcome for each in by_name.values() for outcome in each]
    changed = _overrides(fixture, [loaded])
    return TaskScore(
        fixture.task.name,
        split,
        label_of(driver),
        _mean_score(outcomes),
        _over_starts([outcome.returns for outcome in outcomes]),
        {name: _mean_score(each) for name, each in by_name.items()},
        fixture.races,
        int(seed),
        not changed,
        changed,
    )


def cross_play(
    drivers: Sequence[Any] | Mapping[str, Any],
    task: str | Task = "duel-v0",
    *,
    split: str = "test",
    races: int | None = None,
    seed: int = 0,
    **overrides: Any,
) -> CrossPlay:
    """Race every driver with every other, and with itself, and return the matrix of their scores.

    The column's driver takes the opponents' cars or the bots. Where all the cars cooperate, each drives half of them.

    Args:
        drivers: A list of any drivers, or a dict that names them.
        task: A name in `TASKS`, or a `Task`.
        split: Whose circuits to use: "test" or "train".
        races: How many to run for each pair, from each side. The default is one on each of a named task's circuits.
        seed: Picks the starts, which are the same for every pair.
        **overrides: Options that replace the task's own, which makes the scores non-standard.
    """
    given = list(drivers.values()) if isinstance(drivers, Mapping) else checks.as_list(drivers)
    if not given:
        raise RaceError("cross_play needs at least one driver.")
    names = list(map(str, drivers) if isinstance(drivers, Mapping) else map(label_of, given))
    fixture, loaded = Fixture(task, split, races, seed, overrides), load_drivers(given)
    scores = [
        [_mean_score(list(map(fixture.play, fixture.meetings(row, column)))) for column in loaded] for row in loaded
    ]
    changed = _overrides(fixture, loaded)
    return CrossPlay(fixture.task.name, split, names, scores, not changed, changed)


def _mean_score(outcomes: list[Outcome]) -> Estimate:
    return _over_starts([outcome.scores for outcome in outcomes])


def _over_starts(by_match: list[np.ndarray]) -> Estimate:
    """Races from one start are alike whoever drives, so it is the starts that are resampled."""
    return estimate(np.mean, np.mean(by_match, axis=0).tolist())


def _overrides(fixture: Fixture, drivers: list[AnyDriver]) -> list[str]:
    sees_more = any(_sees_more(driver, fixture.settled) for driver in drivers)
    return sorted({*fixture.overrides, *["observation"] * sees_more})


def _sees_more(driver: AnyDriver, options: Options) -> bool:
    """Whether a driver brings observations of its own that are not among the task's."""
    usual = usual_senses(options)
    senses = senses_of(driver, usual)
    return senses is not None and not all(group in _groups(usual) for group in _groups(senses))


def _groups(senses: Senses) -> list[Any]:
    settings = {key: np.asarray(value).tolist() for key, value in (senses.observation_options or {}).items()}
    names = [stored_name(group) if callable(group) else group for group in senses.observation]
    return [msgspec.convert(settings, GROUPS[name]) if name in GROUPS else name for name in names]
