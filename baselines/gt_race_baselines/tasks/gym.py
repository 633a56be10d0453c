"""Any Gymnasium env with Box spaces."""

import contextlib
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box
from gymnasium.wrappers import FlattenObservation, TransformAction

from gt_race_baselines.tasks.base import Candidate, Curriculum, Task
from gt_race_baselines.tasks.inputs import Inputs
from gt_race_baselines.tasks.results import Result
from gt_race_env import Policy, RaceError

MAX_EPISODE_STEPS = 100_000  # ends an evaluation in an env that has no time limit


class GymTask(Task):
    def __init__(self, name: str, options: dict[str, Any]) -> None:
        self.name, self.options = name, options
        try:
            with gymnasium.make(name, **options) as env:
                observations, actions = env.observation_space, env.action_space
        except (TypeError, ValueError, gymnasium.error.Error, ModuleNotFoundError) as error:  # a bad id or option
            raise RaceError(f"Cannot make the env: {error}") from error
        if not (isinstance(observations, Box) and isinstance(actions, Box) and actions.is_bounded()):
            raise RaceError(
                f"Training needs Box observations and bounded Box actions, but {name} has {observations} and {actions}."
            )
        super().__init__(observations, actions, Inputs.unchanged(observations.low.size))

    def _make(self, unit_actions: bool = True) -> gymnasium.Env:
        env = gymnasium.make(self.name, **self.options)
        space = env.action_space
        assert isinstance(space, Box)
        low, high = self.action_low, self.action_high

        def convert(action: np.ndarray) -> np.ndarray:
            scaled = low + (action + 1) / 2 * (high - low) if unit_actions else action
            return scaled.clip(low, high).reshape(space.shape).astype(space.dtype)

        flat = Box(-1, 1, (self.action_size,)) if unit_actions else Box(low, high)
        return TransformAction(FlattenObservation(env), convert, flat)

    def vector_envs(self, count: int, curriculum: Curriculum) -> list[Any]:
        return [gymnasium.vector.SyncVectorEnv([self._make] * count)]

    def sb3_env(self, count: int) -> Any:
        from stable_baselines3.common.vec_env import DummyVecEnv

        return DummyVecEnv([self._make] * count)

    def evaluate(self, policy: Policy, episodes: int, seed: int, final: bool = False) -> Candidate:
        makers = [lambda: self._make(unit_actions=False)] * episodes
        with contextlib.closing(gymnasium.vector.SyncVectorEnv(makers)) as env:
            observations, _ = env.reset(seed=seed)
            returns, running, memory = np.zeros(episodes), np.ones(episodes, bool), None
            for _ in range(MAX_EPISODE_STEPS):
                actions, memory = policy.step(observations, memory)
                observations, rewards, terminated, truncated, _ = env.step(actions)
                returns += rewards * running
                running &= ~(terminated | truncated)
                if not running.any():
                    break
        mean = float(returns.mean())
        return Candidate(policy.model, Result(score=mean, mean_return=mean, episodes=episodes))
