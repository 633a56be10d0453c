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
_COMPARISON_SECONDS = 2.0
_LONGEST_EPISODE = round(EPISODE_SECONDS / STEP_SECONDS)  # steps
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
        least_calls = 0 if case.actions == BUILT_IN else min(races.step_limit(0), _LONGEST_EPISODE)
        ours, theirs, contacts = np.zeros(3), np.zeros(2), -_contact_car_ticks(races)
        while ours[1] < seconds or ours[2] < least_calls:
            ours += _run(loop, time.process_time)
            while yardstick is not None and theirs[1] < _YARDSTICK_SHARE * ours[1]:
                theirs += yardstick.step()
        contacts += _contact_car_ticks(races)
    speed, share = ours[0] / ours[1], contacts / (ours[0] * STEP_SECONDS * TICKS_PER_SECOND)
    if yardstick is None:
        return Throughput(case.name, speed, share, None, None)
    return Throughput(case.name, speed, share, theirs[0] / theirs[1], speed * theirs[1] / theirs[0])


def second_thread_gain(options: dict[str, Any], track: Any) -> float:
    """The speed of `vector_env` with two threads over that with one, by the wall clock."""
    return _speed_ratio(Case("vector_env", "", options), {"num_threads": 2}, track, time.perf_counter)


def cost_of(change: dict[str, Any], case: Case, track: Any) -> float:
    """The share of a case's speed that some options take away."""
    return 1 - _speed_ratio(case, change, track, time.process_time)


def _speed_ratio(case: Case, change: dict[str, Any], track: Any, clock: Callable[[], float]) -> float:
    """Of a case with some options changed to the case itself, in turns."""
    with contextlib.ExitStack() as stack:
        loops = [_open(each, track, stack)[0] for each in (case, case._replace(options=case.options | change))]
        totals = np.zeros((2, 3))
        while totals[0, 1] < _COMPARISON_SECONDS:
            totals += [_run(loop, clock) for loop in loops]
    plain, changed = totals[:, 0] / totals[:, 1]
    return changed / plain


def _open(case: Case, track: Any, stack: contextlib.ExitStack) -> tuple[Loop, RaceBatch]:
    make, make_loop = INTERFACES[case.interface]
    options = case.options if "task" in case.options else {"track": track} | case.options
    env = stack.enter_context(contextlib.closing(make(**options)))
    loop = make_loop(env, case.actions)
    for _ in range(_WARM_UP_STEPS):
        loop()
    return loop, getattr(env, "batch", None) or env.unwrapped.batch


def _contact_car_ticks(races: RaceBatch) -> int:
    return sum(stepper.contact_car_ticks for stepper in races.simulation.steppers)


def _run(loop: Loop, clock: Callable[[], float]) -> tuple[int, float, int]:
    """Take one turn, and return its agent-steps, its seconds and its calls of `step`."""
    steps, calls, started, deadline = 0, 0, clock(), time.perf_counter() + _TURN
    while not steps or time.perf_counter() < deadline:
        steps, calls = steps + loop(), calls + 1
    return steps, clock() - started, calls
