"""Lapping as fast as possible: on one circuit, or on any."""

import contextlib
import functools
from typing import Any

from gymnasium.spaces import Box

import gt_race_env
from gt_race_baselines.inputs import choose_inputs
from gt_race_baselines.runs import Result
from gt_race_baselines.settings import Settings
from gt_race_baselines.tasks.base import Driver, Lesson, Task
from gt_race_baselines.trials import time_laps
from gt_race_env import RaceError

FIRST_TRAINING_CIRCUIT = 1_000_000  # leaves the small seeds, which people type, unseen
MOST_EVALUATION_CIRCUITS = 50
_PEDAL = 1
# Real circuits have hairpins of a third of the radius of generated ones, roads down to 7.5 m, and bends taken flat out.
_REDRAWN: list[dict[str, Any]] = [
    {},
    {"scale": 0.5, "width": 8},
    {"scale": 0.7, "width": 9},
    {"scale": 0.4, "width": 10.5},
    {"scale": 0.33, "width": 10},
    {"scale": 0.36, "width": 8},
    {"scale": 2.2, "width": 14},
]
# Without this a learner spends its time in the gravel, where contacts are slow to simulate, and then drives timidly.
_TRAINING_RULES = {"terminate_on": ("off_course", "wall")}


class LapTask(Task):
    def __init__(self, settings: Settings, traffic: bool = False) -> None:
        self.options: dict[str, Any] = _TRAINING_RULES | settings.env
        with contextlib.closing(gt_race_env.vector_env(**self.options | self._one_track())) as race:
            env: Any = race
            if not isinstance(env.single_observation_space, Box):
                raise RaceError("This task learns from flat observations. For images, use --task camera.")
            self.cars = env.num_envs
            self.observation_spec = env.observation_spec
            inputs = choose_inputs(env, settings, traffic or len(env.car_names) > 1)
            super().__init__(env.single_observation_space, env.single_action_space, inputs)
        self.action_reach[_PEDAL] = settings.pedal_reach

    def _one_track(self) -> dict[str, Any]:
        tracks = self.options.get("track")
        return {"track": tracks[0]} if isinstance(tracks, list) and tracks else {}

    def training_options(self, count: int) -> dict[str, Any]:
        return self.options

    def vector_envs(self, count: int, lesson: Lesson) -> list[Any]:
        return [gt_race_env.vector_env(count, **self.training_options(count))]

    def sb3_env(self, count: int) -> Any:
        return gt_race_env.sb3_env(count, **self.training_options(count))

    def evaluate(self, policy: Driver, episodes: int, seed: int) -> Result:
        return time_laps(policy, episodes, seed, **self.options)


class GeneralistTask(LapTask):
    """Each env has a generated circuit of its own. Evaluation and the test use others."""

    def __init__(self, settings: Settings) -> None:
        if "track" in settings.env:
            raise RaceError("A generalist trains on generated circuits. Leave out --track and --reverse.")
        super().__init__(settings)

    def training_options(self, count: int) -> dict[str, Any]:
        return self.options | {"track": _generated(FIRST_TRAINING_CIRCUIT, count)}

    def evaluate(self, policy: Driver, episodes: int, seed: int) -> Result:
        tracks = _generated(seed, min(episodes, MOST_EVALUATION_CIRCUITS))
        return time_laps(policy, episodes, seed, **self.options | {"track": tracks})


@functools.lru_cache(maxsize=4)
def _generated(first: int, count: int) -> list[gt_race_env.Track]:
    seeds = range(first, first + count)
    return [gt_race_env.load_track(f"generated:{seed}", **_REDRAWN[seed % len(_REDRAWN)]) for seed in seeds]
