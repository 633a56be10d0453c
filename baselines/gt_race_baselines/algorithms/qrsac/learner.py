"""Alternates rollouts with updates, at a fixed number of steps for each update."""

import itertools

import numpy as np
import torch

from gt_race_baselines.algorithms.learner import Learner, Parts
from gt_race_baselines.algorithms.qrsac.agent import Agent
from gt_race_baselines.algorithms.qrsac.collector import Collector, Rollout
from gt_race_baselines.algorithms.qrsac.replay import Rows, Table, sample_batches
from gt_race_baselines.algorithms.qrsac.settings import QRSACSettings
from gt_race_baselines.algorithms.qrsac.workers import RayCollectors
from gt_race_baselines.tasks.base import Curriculum, Task


class QRSACLearner(Learner):
    TAKES_WORKERS = True

    def __init__(self, task: Task, settings: QRSACSettings, seed: int, device: torch.device, workers: int = 0) -> None:
        super().__init__(task, settings, seed, device)
        self.agent = Agent(task.input_size, task.action_size, settings, device)
        self.rng = np.random.default_rng(seed)
        widths = [races * task.cars for races in task.split(settings.envs)]
        self.columns = [slice(*span) for span in itertools.pairwise(np.cumsum([0, *widths]))]
        sources = max(workers, 1)
        settings.check_replay_size(sources * sum(widths))
        length = settings.replay_size // (sources * sum(widths))
        storage = [Rows.zeros(length, width, task.input_size, task.action_size) for width in widths * sources]
        # By collector, then by scenario.
        self.tables = [Table(rows, settings.n_step, settings.discount) for rows in storage]
        self.shares = task.shares
        self.stage = 0
        self.warmup_left = settings.warmup_steps
        self.random_warmup = True
        self.steps_to_learn = 0
        self.collectors = RayCollectors(task, settings, workers) if workers else Collector(task, settings, seed)

    def advance(self, progress: float, curriculum: Curriculum) -> tuple[int, int]:
        if curriculum.stage != self.stage:
            self._forget(curriculum.stage)
        random = self.random_warmup and self.warmup_left > 0
        rollout = self.collectors.collect(None if random else self.agent.actor.state_dict(), curriculum)
        if rollout is None or rollout.stage != self.stage:
            return 0, 0
        steps = self._store(rollout)
        self.warmup_left -= steps
        sizes = np.reshape([len(table) for table in self.tables], (-1, len(self.shares)))
        if self.warmup_left > 0 or not sizes.any():
            return steps, 0
        # A scenario's share of each batch is fixed. Collectors divide it by how much they have delivered.
        shares = (self.shares * sizes / sizes.sum(0).clip(min=1)).ravel().tolist()
        updates, self.steps_to_learn = divmod(self.steps_to_learn + steps, self.settings.steps_per_update)
        self.agent.scale_rates(self.settings.rate_share(progress))
        for batch in sample_batches(self.tables, shares, self.settings.batch_size, updates, self.rng):
            self.agent.update(batch)
        return steps, updates

    def _store(self, rollout: Rollout) -> int:
        for place, columns in enumerate(self.columns, start=rollout.source * len(self.columns)):
            if rollout.first:
                self.tables[place].cut()
            self.tables[place].add(Rows(*(field[:, columns] for field in rollout.rows)))
        return int((~rollout.rows.final).sum())

    def _forget(self, stage: int) -> None:
        """A new stage keeps the networks, but not experience that was rewarded differently."""
        self.random_warmup &= self.warmup_left > 0
        self.stage, self.warmup_left = stage, self.settings.warmup_steps
        for table in self.tables:
            table.clear()

    def on_loaded(self) -> None:
        self.random_warmup = False

    def export(self) -> bytes:
        return self.task.export(self.agent.actor.mean_network())

    def parts(self) -> Parts:
        agent = self.agent
        return {"agent": agent, "actor_optimizer": agent.actor_optimizer, "critic_optimizer": agent.critic_optimizer}

    def statistics(self) -> dict[str, float]:
        return {name: float(value) for name, value in self.agent.losses.items()}

    def close(self) -> None:
        self.collectors.close()
