"""Measuring whether a task is worth using: whether its cars meet, and whether its return follows its score."""

import contextlib
from collections.abc import Sequence
from typing import Any

import msgspec

from gt_race_env.benchmark.tasks.controls import Blind, Convoy, OpenLoop, can_blind
from gt_race_env.benchmark.tasks.matches import Fixture
from gt_race_env.benchmark.tasks.scoring import TaskScore, evaluate_task
from gt_race_env.core.drivers import label_of, load_drivers
from gt_race_env.core.tasks.base import Task
from gt_race_env.core.tasks.definitions import TOW, find_task
from gt_race_env.envs.vector import vector_env
from gt_race_env.running import drive

# From hopeless to quick, and from timid to blind.
_PACES = ("parked", "racer:0.7", "racer:0.85", "racer:0.92", "racer:0.96", "racer:0.98", "racer")
SPREAD = (*_PACES, "cautious", "aggressive", "defender", "follower:0.95", "follower")


class Validity(msgspec.Struct):
    task: str
    in_view: dict[str, float]  # by driver
    rank_correlation: float  # Spearman's, between the mean returns and the scores
    scores: list[TaskScore]


def share_in_view(driver: Any, task: str | Task, split: str = "train", races: int | None = None) -> float:
    """The share of a driver's steps, in all the driven cars, with another car from 20 m behind to 75 m ahead."""
    fixture = Fixture(task, split, races, 0, {})
    with contextlib.closing(vector_env(fixture.races, autoreset_mode="Disabled", **fixture.options)) as env:
        env.reset(seed=0)
        cars, meeting, racing = env.batch.world.cars[:, : env.batch.driven], 0, 0
        for step in drive(env, driver):
            listed = (cars["ahead"][..., 0] >= 0) | (cars["behind"][..., 0] >= 0)  # by the `opponents` group
            meeting += int((listed.ravel() & step.infos["active"]).sum())
            racing += int(step.infos["active"].sum())
    return meeting / racing


def rank_correlation(scores: Sequence[TaskScore]) -> float:
    from scipy import stats  # slow to import

    return float(stats.spearmanr([each.mean_return.value for each in scores], [each.score.value for each in scores])[0])


def measure(task: str | Task, policies: Sequence[Any] = (), split: str = "test", races: int | None = None) -> Validity:
    """Score the spread of scripted drivers, the controls, and each policy both as it is and blind."""
    task, trained = find_task(task), load_drivers(list(policies))
    blind = [Blind(policy) for policy in trained if can_blind(policy)]
    drivers = [*trained, *blind, *SPREAD, OpenLoop(task), *[Convoy()] * (task is TOW)]  # a bad policy fails at once
    scores = [evaluate_task(driver, task, split=split, races=races) for driver in drivers]
    alone = task.num_cars + task.options.get("bots", 0) == 1
    in_view = {
        label_of(each): share_in_view(each, task, split, races) for each in ([] if alone else ["racer", *trained])
    }
    return Validity(task.name, in_view, rank_correlation(scores), scores)
