"""The Gymnasium env: one car, with any bots."""

import inspect
from typing import Any

import gymnasium
import numpy as np

from gt_race_env.core.batch import RaceBatch
from gt_race_env.core.options import (
    MAX_CYCLES,
    RENDER_MODES,
    TrainingOptions,
    check_max_cycles,
    read_options,
    with_task,
)
from gt_race_env.envs.common import RaceAccess
from gt_race_env.errors import RaceError

_NO_LIMIT = -1  # as Gymnasium's max_episode_steps


class SingleRace(RaceAccess, gymnasium.Env):
    """Its defaults are those of the batched envs, which `gymnasium.make_vec` gives for the same id."""

    metadata: dict[str, Any] = {"render_modes": list(RENDER_MODES), "render_fps": 10}  # noqa: RUF012

    def __init__(self, **options: Any) -> None:
        self.batch = RaceBatch(read_options(TrainingOptions, **gymnasium_options(options, _limit_given_to_make())))
        self.metadata = self.metadata | {"render_fps": self.batch.options.decision_hz}
        self.observation_space = self.batch.observer.space()
        self.action_space = self.batch.actions.space()

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        returning = seed is None and not options and self.batch.simulation.world.cars["returning"].item(0)
        transition = self.batch.renew(np.ones((1, 1), bool)) if returning else self._reset(seed, options)
        reporter = self.batch.reporter
        return reporter.each_observation(transition)[0], reporter.info_dicts(transition)[0]

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        self.batch.require_started()
        transition = self.batch.step(np.array([[self.batch.actions.read(action, "car_0")]], np.float32))
        reporter, done = self.batch.reporter, transition.done.item()
        observation, info = reporter.each_observation(transition)[0], reporter.info_dicts(transition)[0]
        return observation, transition.rewards.item(), done, transition.over.item() and not done, info

    def builtin_actions(self, pace: float | None = None) -> np.ndarray:
        """Return what the built-in driver would do now.

        Args:
            pace: Its share of full speed, from 0.1 to 1.
        """
        return self.batch.actions.from_controls(self.batch.builtin_actions(pace))[0, 0]

    def render(self) -> Any:
        return self._picture()

    def close(self) -> None:
        self.batch.close()


def gymnasium_options(options: dict[str, Any], max_episode_steps: int | None) -> dict[str, Any]:
    """Return the options of an env made by its id. `max_episode_steps` replaces the default time limit."""
    if with_task(options).get("num_cars", 1) != 1:
        raise RaceError(
            "A Gymnasium env drives one car. Add others with bots, or use gt_race_env.parallel_env or vector_env."
        )
    if max_episode_steps is None:
        return options
    limits = [MAX_CYCLES if max_episode_steps == _NO_LIMIT else max_episode_steps, options.get("max_cycles")]
    for limit in limits:
        check_max_cycles(limit)
    return options | {"max_cycles": min(limit for limit in limits if limit is not None)}


def _limit_given_to_make() -> int | None:
    """Return the `max_episode_steps` of the `gymnasium.make` call that is making a `SingleRace`.

    It tells only the TimeLimit wrapper that it adds later, behind which our default limit would still end episodes.
    """
    frame = inspect.currentframe()
    caller = frame and frame.f_back and frame.f_back.f_back
    if not caller or caller.f_code is not gymnasium.make.__code__:
        return None
    return caller.f_locals["max_episode_steps"] or caller.f_locals["env_spec"].max_episode_steps
