"""A task's envs as one batch, for a learner to step."""

from typing import Any, NamedTuple

import numpy as np

from gt_race_baselines.tasks.base import Curriculum, Task


class Step(NamedTuple):
    """What came of acting on each slot's features."""

    rewards: np.ndarray
    # The features were the last of an episode, or those of a car that has left its race and idles until that ends.
    # The action and the reward then mean nothing, and must not be learned from.
    final: np.ndarray
    terminal: np.ndarray  # final, and not merely because time ran out, so nothing more is to be earned


class TrainingEnvs:
    """Steps about `count` envs of a task side by side. Their slots, one for each driven car, come in order."""

    def __init__(self, task: Task, count: int, rng: np.random.Generator) -> None:
        self.task, self.count, self.rng = task, count, rng
        self.envs: list[Any] = []
        self._open(Curriculum())

    def _open(self, curriculum: Curriculum) -> None:
        self.close()
        self._curriculum = curriculum
        self.envs = self.task.vector_envs(self.count, curriculum)
        self._observations = [env.reset(seed=int(self.rng.integers(2**30)))[0] for env in self.envs]
        *self._ends, self.slots = np.cumsum([env.num_envs for env in self.envs]).tolist()
        self._terminated = self._truncated = np.zeros(self.slots, bool)

    def follow(self, curriculum: Curriculum) -> bool:
        """Start again with new envs if `curriculum` has changed, and return whether it has."""
        changed = (curriculum.stage, curriculum.evaluations) != (self._curriculum.stage, self._curriculum.evaluations)
        if changed:
            self._open(curriculum)
        return changed

    def features(self) -> np.ndarray:
        """Return what the networks see now, by slot."""
        return np.concatenate([self.task.features(each) for each in self._observations])

    def step(self, actions: np.ndarray) -> Step:
        """Take `actions`, by slot, which range from −1 to 1."""
        parts = np.split(actions * self.task.action_reach, self._ends)
        outcomes = [env.step(part) for env, part in zip(self.envs, parts, strict=True)]
        observations, rewards, terminated, truncated, infos = zip(*outcomes, strict=True)
        # A race reports its cars' ends only with its own, so a car that left earlier shows by being idle.
        idle = [self.task.idle(each, len(part)) for each, part in zip(infos, parts, strict=True)]
        terminal = self._terminated | np.concatenate(idle)
        step = Step(np.concatenate(rewards), terminal | self._truncated, terminal)
        self._observations = list(observations)
        self._terminated, self._truncated = np.concatenate(terminated), np.concatenate(truncated)
        return step

    def close(self) -> None:
        for env in self.envs:
            env.close()
