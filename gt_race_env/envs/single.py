"""The Gymnasium env: one car, with any bots."""

from typing import Any

import gymnasium
import numpy as np

from gt_race_env.core.actions import action_space, read_action
from gt_race_env.core.batch import RaceBatch
from gt_race_env.core.options import RENDER_MODES, TRAINING_DEFAULTS, read_options
from gt_race_env.envs.common import RaceAccess
from gt_race_env.errors import RaceError


class SingleRace(RaceAccess, gymnasium.Env):
    """Its defaults are those of the batched envs, which `gymnasium.make_vec` gives for the same id."""

    metadata: dict[str, Any] = {"render_modes": list(RENDER_MODES), "render_fps": 10}  # noqa: RUF012

    def __init__(self, **options: Any) -> None:
        if options.get("num_cars", 1) != 1:
            raise RaceError("A Gymnasium env drives one car. Add others with bots, or use gt_race_env.parallel_env.")
        self.batch = RaceBatch(read_options(TRAINING_DEFAULTS | options))
        self.metadata = self.metadata | {"render_fps": self.batch.options.decision_hz}
        self.render_mode = self.batch.options.render_mode
        self.observation_space = self.batch.observer.space()
        self.action_space = action_space()

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        transition, reporter = self.batch.reset(seed, options), self.batch.reporter
        super().reset(seed=None if seed is None else int(seed))
        return reporter.each_observation(transition)[0], reporter.info_dicts(transition)[0]

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        self.batch.require_started()
        transition = self.batch.step(np.array([[read_action(action, "car_0")]], np.float32))
        reporter, done = self.batch.reporter, transition.done.item()
        observation, info = reporter.each_observation(transition)[0], reporter.info_dicts(transition)[0]
        return observation, transition.rewards.item(), done, transition.over.item() and not done, info

    def builtin_actions(self, pace: float | None = None) -> np.ndarray:
        """What the built-in driver would do now."""
        return self.batch.builtin_actions(pace)[0, 0]

    def render(self) -> Any:
        return self._render()

    def close(self) -> None:
        self.batch.close()
