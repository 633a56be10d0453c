"""What the benchmark times."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import gymnasium

import gt_race_env
from gt_race_env.speed.loops import (
    BUILT_IN,
    FULL_THROTTLE,
    RANDOM,
    Loop,
    aec_loop,
    batch_loop,
    gymnasium_loop,
    parallel_loop,
)

INTERFACES: dict[str, tuple[Callable[..., Any], Callable[[Any, str], Loop]]] = {
    "parallel_env": (gt_race_env.parallel_env, parallel_loop),
    "env": (gt_race_env.env, aec_loop),
    "gymnasium": (functools.partial(gymnasium.make, f"GTRace-v{gt_race_env.INTERFACE_VERSION}"), gymnasium_loop),
    "vector_env": (gt_race_env.vector_env, batch_loop),
    "sb3_env": (gt_race_env.sb3_env, batch_loop),
}


class Case(NamedTuple):
    interface: str
    description: str
    options: dict[str, Any]
    actions: str = BUILT_IN

    @property
    def name(self) -> str:
        return f"{self.interface}, {self.description}"


TIME_TRIALS = {"num_races": 256}
FULL_RACES = {"num_races": 16, "num_cars": 20, "start": "grid", "laps": 3}  # in close company, the costly case

CASES = (
    Case("parallel_env", "20 cars", {"num_cars": 20}),
    Case("parallel_env", "1 car", {"num_cars": 1}),
    Case("parallel_env", "20 cars, random actions", {"num_cars": 20}, RANDOM),
    Case("parallel_env", "20 cars, full throttle and random steering", {"num_cars": 20}, FULL_THROTTLE),
    Case("env", "20 cars", {"num_cars": 20}),
    Case("env", "2 cars", {"num_cars": 2}),
    Case("gymnasium", "1 car", {}),
    Case("gymnasium", "1 car and 9 bots", {"bots": 9}),
    Case("vector_env", "256 × 1 car", TIME_TRIALS),
    Case("vector_env", "256 × 1 car, random actions", TIME_TRIALS, RANDOM),
    Case("vector_env", "10,000 × 1 car", {"num_races": 10_000}),
    Case("vector_env", "16 × 20 cars", FULL_RACES),
    Case("vector_env", "500 × 20 cars", FULL_RACES | {"num_races": 500}),
    Case("vector_env", "16 × 20 cars, packed on the oval", FULL_RACES | {"track": "oval", "start": "rolling"}),
    Case("vector_env", "16 × 20 cars, lidar", FULL_RACES | {"observation": ("car", "lidar", "opponents")}),
    Case("vector_env", "16 × 20 cars, top_down", FULL_RACES | {"observation": ("car", "top_down")}),
    Case("vector_env", "16 × 20 cars, camera", FULL_RACES | {"observation": ("car", "camera")}),
    Case("sb3_env", "256 × 1 car", TIME_TRIALS),
    Case("sb3_env", "2,560 × 1 car", {"num_races": 2560}),
    Case("sb3_env", "16 × 20 cars", FULL_RACES),
)
