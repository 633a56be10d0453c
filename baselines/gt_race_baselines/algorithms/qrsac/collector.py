"""Driving a batch of envs with the actor, in the learner's process or on a worker."""

from typing import NamedTuple

import numpy as np
import torch

from gt_race_baselines.algorithms.qrsac.networks import Actor
from gt_race_baselines.algorithms.qrsac.replay import Rows
from gt_race_baselines.algorithms.qrsac.settings import QRSACSettings
from gt_race_baselines.tasks.base import Curriculum, Task
from gt_race_baselines.tasks.envs import TrainingEnvs

Weights = dict[str, torch.Tensor]
ROLLOUT_STEPS = 16  # of each env, between updates of the collector's weights


class Rollout(NamedTuple):
    source: int  # which collector
    first: bool  # these rows follow no earlier ones, as after a restart
    stage: int  # of the curriculum
    rows: Rows


class Collector:
    def __init__(self, task: Task, settings: QRSACSettings, seed: int, source: int = 0) -> None:
        self.task, self.settings, self.source = task, settings, source
        self.actor = Actor(task.input_size, task.action_size, settings).eval()
        self.rng = np.random.default_rng(seed)
        self.envs = TrainingEnvs(task, settings.envs, self.rng)
        self.first = True

    @torch.inference_mode()
    def collect(self, weights: Weights | None, curriculum: Curriculum) -> Rollout:
        """Drive with these weights of the actor or, given none, at random."""
        first, self.first = self.envs.follow(curriculum) or self.first, False
        if weights is not None:
            self.actor.load_state_dict(weights)
        rows = Rows.zeros(ROLLOUT_STEPS, self.envs.slots, self.task.input_size, self.task.action_size)
        for step in range(ROLLOUT_STEPS):
            rows.observations[step] = self.envs.features()
            if weights is None:
                rows.actions[step] = self.rng.uniform(-1, 1, rows.actions[step].shape)
            else:
                rows.actions[step] = self.actor(torch.from_numpy(rows.observations[step]))[0].numpy()
            rows.rewards[step], rows.final[step], rows.terminal[step] = self.envs.step(rows.actions[step])
        rows.rewards[:] *= self.settings.reward_scale
        return Rollout(self.source, first, curriculum.stage, rows)

    def close(self) -> None:
        self.envs.close()
