"""Evaluating exported policies, so that what is scored is the very file that is kept."""

from typing import Any

from gt_race_baselines.cluster import RESTART_FOREVER
from gt_race_baselines.runs.records import Spent
from gt_race_baselines.tasks.base import Candidate, Task
from gt_race_env import Policy
from gt_race_env.extras import require


class Evaluator:
    """Evaluates in this process, while the learner waits."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self.pending: list[tuple[Spent, Any]] = []

    def evaluate(self, model: bytes, episodes: int, seed: int, final: bool = False) -> Candidate:
        return self.task.evaluate(Policy(model, "in training"), episodes, seed, final)

    def submit(self, model: bytes, spent: Spent, episodes: int, seed: int) -> None:
        self.pending.append((spent, self.evaluate(model, episodes, seed)))

    def finished(self, wait: bool) -> list[tuple[Spent, Candidate]]:
        """Return the results that have not been returned yet, in order; with `wait`, all that were submitted."""
        done, self.pending = self.pending, []
        return done


class RayEvaluator(Evaluator):
    """Evaluates on a worker while the learner goes on. It reserves no CPU, so collectors cannot crowd it out."""

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.ray = require("ray", "ray")
        self.worker = self.ray.remote(num_cpus=0, **RESTART_FOREVER)(Evaluator).remote(task)

    def submit(self, model: bytes, spent: Spent, episodes: int, seed: int) -> None:
        self.pending.append((spent, self.worker.evaluate.remote(model, episodes, seed)))

    def finished(self, wait: bool) -> list[tuple[Spent, Candidate]]:
        done = []
        while self.pending and (wait or self.ray.wait([self.pending[0][1]], timeout=0)[0]):
            spent, promise = self.pending.pop(0)
            done.append((spent, self.ray.get(promise)))
        return done
