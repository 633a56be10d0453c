"""Scoring one competitor."""

import os
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from gt_race_env.benchmark.entries import find_lineup
from gt_race_env.benchmark.lineups import DEFAULT, Drivers, Lineup, observation_groups, sha256
from gt_race_env.benchmark.models import Model, check_senses
from gt_race_env.benchmark.racing import Run, run_heat
from gt_race_env.benchmark.scorecard import (
    SCORECARD_FORMAT,
    EventResult,
    Scorecard,
    Timings,
    mean_score,
    summarise_heat,
    versions,
)
from gt_race_env.benchmark.suite import PUBLIC_SEED, REPLAYED_HEAT, HeatPlan, Suite, make_suite
from gt_race_env.benchmark.worker import Workers
from gt_race_env.core.drivers import Control, Driver, Function, name_of
from gt_race_env.errors import RaceError
from gt_race_env.policy import Policy


def evaluate(
    policy: str | os.PathLike[str] | Policy | Control | Driver,
    *,
    quick: bool = False,
    observation_spec: Mapping[str, Any] | None = None,
    seed: str | int = PUBLIC_SEED,
) -> Scorecard:
    """Score anything that `gt-race evaluate` takes, or any callable from a batch of observations to actions.

    A callable sees what `observation_spec` names; by default, what its own attribute of that name does, or else the
    env's usual observation. `seed` picks the unseen circuits. This runs in the caller's process, so score a
    stranger's model with the command instead.
    """
    suite = make_suite(quick, str(seed))
    recurrent = getattr(policy, "memory_size", 0)
    if (recurrent or isinstance(policy, str | os.PathLike | Policy)) and observation_spec is not None:
        raise RaceError("observation_spec is for a callable. A policy always gets the observations in its own label.")
    if isinstance(policy, str | os.PathLike):
        name, lineup = find_lineup(policy)
        return score(suite, lineup.load, name, lineup.sha256)
    if isinstance(policy, Policy):
        model, name = policy.model, policy.name
        return score(suite, lambda: {DEFAULT: Model(model, name)}, name, sha256(model))
    if not (callable(policy) or isinstance(policy, Driver) or recurrent):
        raise RaceError(f"evaluate needs a policy's name or path, or a callable, not {policy!r}.")
    if observation_spec and not isinstance(policy, Driver):
        policy = Function(policy, observation_spec)
    check_senses(policy)
    return score(suite, {DEFAULT: policy}.copy, name_of(policy))


class _Raced(NamedTuple):
    runs: list[Run]
    observation: list[str]
    cpu_seconds: float


def score(
    suite: Suite, load: Callable[[], Drivers], name: str, policy_sha256: str | None = None, record: Path | None = None
) -> Scorecard:
    """Race the heats in this process. `record` is where to keep the replay of one race."""
    return _scorecard(suite, (_race(heat, load, record) for heat in suite.heats), name, policy_sha256)


def score_in_workers(
    suite: Suite, name: str, lineup: Lineup, count: int, progress: Callable[[Iterable[Any]], Iterable[Any]]
) -> Scorecard:
    """The same scorecard, with the heats raced side by side and the models held to their limits."""
    with Workers(count) as workers:
        raced = workers.map(lambda heat: workers.run(_race, heat, lineup.load), suite.heats)
        return _scorecard(suite, progress(raced), name, lineup.sha256)


def _race(heat: HeatPlan, load: Callable[[], Drivers], record: Path | None = None) -> _Raced:
    """The drivers are loaded for each heat, so that a model's random numbers do not depend on the heats before it."""
    began, drivers = time.process_time(), load()
    runs = run_heat(heat, drivers, record if (heat.event, heat.name) == REPLAYED_HEAT else None)
    return _Raced(runs, observation_groups(drivers), time.process_time() - began)


def _scorecard(suite: Suite, races: Iterable[_Raced], name: str, policy_sha256: str | None) -> Scorecard:
    began, cpu_seconds = time.perf_counter(), 0.0
    heats: dict[str, dict[str, Any]] = {}
    runs: dict[str, list[list[Run]]] = {}
    for heat, raced in zip(suite.heats, races, strict=True):
        runs.setdefault(heat.event, []).append(raced.runs)
        heats.setdefault(heat.event, {})[heat.name] = summarise_heat(raced.runs, heat.laps)
        cpu_seconds += raced.cpu_seconds
    overall = mean_score(list(runs.values()))
    return Scorecard(
        SCORECARD_FORMAT,
        suite.edition,
        name,
        policy_sha256,
        raced.observation,
        overall.value,
        overall.interval,
        {event: EventResult(mean_score([runs[event]]), heats[event]) for event in runs},
        dict(versions()),
        Timings(cpu_seconds, time.perf_counter() - began),
    )
