"""Teaching the camera's encoder, which is then frozen while a policy learns on its output."""

from typing import Any

import numpy as np
import torch
from torch import nn

import gt_race_env
from gt_race_baselines.algorithms.learner import Learner, LearnerWrapper, Parts
from gt_race_baselines.config.schema import CameraSettings
from gt_race_baselines.tasks.base import Curriculum
from gt_race_baselines.tasks.camera import CameraTask
from gt_race_baselines.tasks.evaluation import races_for

_CARS = 64
_EPISODE_STEPS = 100  # short, since a start puts the car at a fresh place across the road
_PACES = (0.7, 1.0)
_WANDER, _WANDER_KEPT = 0.08, 0.9  # drifting noise on the built-in driver's controls, and its share left after a step
_HUBER_SPREADS = 0.1


class EncoderTraining(LearnerWrapper):
    """Spends the first part of the budget on the encoder, and the rest on `learner`."""

    def __init__(self, learner: Learner, task: CameraTask, settings: CameraSettings, seed: int) -> None:
        super().__init__(learner)
        self.task: CameraTask = task
        self.settings = settings
        self.optimizer = torch.optim.Adam(task.encoder.parameters(), settings.learning_rate, fused=True)
        self.rng = np.random.default_rng(seed)
        options: dict[str, Any] = task.teaching_options | {"max_cycles": _EPISODE_STEPS}
        self.env = gt_race_env.vector_env(races_for(_CARS, options), **options)
        self.env.reset(seed=seed)
        self.wander = np.zeros((self.env.num_envs, task.action_size))
        self.images = np.zeros((settings.images, *task.image_shape), np.uint8)
        self.speeds = np.zeros((settings.images, 1), np.float32)
        self.targets = np.zeros((settings.images, len(task.estimated.places)), np.float32)
        self.written = 0
        self.losses: dict[str, float] = {}

    def advance(self, progress: float, curriculum: Curriculum) -> tuple[int, int]:
        share = self.settings.encoder_share
        if progress >= share:
            return self.learner.advance((progress - share) / (1 - share), curriculum)
        steps = self._drive()
        self.optimizer.param_groups[0]["lr"] = self.settings.learning_rate * (1 - progress / share)
        picks = self.rng.integers(min(self.written, len(self.images)), size=self.settings.batch_size)
        images, speeds, targets = (torch.from_numpy(field[picks]) for field in (self.images, self.speeds, self.targets))
        loss = nn.functional.smooth_l1_loss(self.task.encoder(images, speeds), targets, beta=_HUBER_SPREADS)
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        self.losses = {"encoder_loss": loss.item()}
        return steps, 1

    def _drive(self) -> int:
        self.wander = _WANDER_KEPT * self.wander + self.rng.normal(0, _WANDER, self.wander.shape)
        observations, *_ = self.env.step(self.env.builtin_actions(self.rng.uniform(*_PACES)) + self.wander)
        state = observations["state"]
        places = (self.written + np.arange(len(state))) % len(self.images)
        self.images[places], self.speeds[places] = observations["camera"], state[:, self.task.speed]
        self.targets[places] = self.task.estimated(state)
        self.written += len(state)
        return len(state)

    def parts(self) -> Parts:
        return {**self.learner.parts(), "encoder": self.task.encoder, "encoder_optimizer": self.optimizer}

    def statistics(self) -> dict[str, float]:
        return self.learner.statistics() | self.losses

    def close(self) -> None:
        self.env.close()
        self.learner.close()
