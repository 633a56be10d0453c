"""Timing the cases."""

import contextlib
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gt_race_env.core.batch import RaceBatch
from gt_race_env.core.starter import EPISODE_SECONDS
from gt_race_env.physics.constants import TICKS_PER_SECOND
from gt_race_env.speed.cases import INTERFACES, Case
from gt_race_env.speed.loops import BUILT_IN, STEP_SECONDS, Loop
from gt_race_env.speed.yardstick import Yardstick

_WARM_UP_STEPS = 5
_TURN = 0.1  # s
_YARDSTICK_SHARE = 0.5  # of the time that a case gets


class Throughput(NamedTuple):
    name: str
    agent_steps_per_second: float
    pybullet_share: float  # of car-ticks
    yardstick: float | None  # its agent-steps per second meanwhile
    multiple: float | None


def measure(case: Case, track: Any, seconds: float, yardstick: Yardstick | None = None) -> Throughput:
    """Time a whole loop: choosing the actions, stepping and resetting.

    It takes turns with the yardstick, so that both meet the same machine even if its speed drifts.
    """
    with contextlib.ExitStack() as stack:
        loop, races = _open(case, track, stack)
        # How much wild cars crash changes through an episode, so a part of one would mislead.
        least_steps = 0 if case.actions == BUILT_IN else races.num_races * races.driven * EPISODE_SECONDS / STEP_SECONDS
        counter, ours, theirs = _ContactCounter(races.world.races), np.zeros(2), np.zeros(2)
        while ours[1] < seconds or ours[0] < least_steps:
            ours += _run(loop, _TURN, time.process_time)
            counter.look()
            while yardstick is not None and theirs[1] < _YARDSTICK_SHARE * ours[1]:
                theirs += yardstick.step()
    speed, share = ours[0] / ours[1], counter.car_ticks / (ours[0] * STEP_SECONDS * TICKS_PER_SECOND)
    if yardstick is None:
        return Throughput(case.name, speed, share, None, None)
    return Throughput(case.name, speed, share, theirs[0] / theirs[1], speed * theirs[1] / theirs[0])


def second_thread_gain(options: dict[str, Any], track: Any, seconds: float = 2.0) -> float:
    """The speed of `vector_env` with two threads over that with one, by the wall clock, in turns."""
    with contextlib.ExitStack() as stack:
        loops = [_open(Case("vector_env", "", options | {"num_threads": count}), track, stack)[0] for count in (1, 2)]
        totals = np.zeros((2, 2))
        while totals[0, 1] < seconds:
            totals += [_run(loop, _TURN, time.perf_counter) for loop in loops]
    one, two = totals[:, 0] / totals[:, 1]
    return two / one


def _open(case: Case, track: Any, stack: contextlib.ExitStack) -> tuple[Loop, RaceBatch]:
    make, make_loop = INTERFACES[case.interface]
    env = stack.enter_context(contextlib.closing(make(**{"track": track} | case.options)))
    loop = make_loop(env, case.actions)
    for _ in range(_WARM_UP_STEPS):
        loop()
    return loop, getattr(env, "batch", None) or env.unwrapped.batch


def _run(loop: Loop, seconds: float, clock: Callable[[], float]) -> tuple[int, float]:
    steps, started, deadline = 0, clock(), time.perf_counter() + seconds
    while not steps or time.perf_counter() < deadline:
        steps += loop()
    return steps, clock() - started


class _ContactCounter:
    """Adds up the races' own counts, which start again with each episode."""

    def __init__(self, races: np.ndarray) -> None:
        self._counts, self.car_ticks = races["contact_car_ticks"], 0
        self._seen = self._counts.copy()

    def look(self) -> None:
        self.car_ticks += int(np.where(self._counts < self._seen, self._counts, self._counts - self._seen).sum())
        self._seen = self._counts.copy()
