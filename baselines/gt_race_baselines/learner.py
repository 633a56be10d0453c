"""What the training loop needs of an algorithm."""

from typing import Protocol

import psutil
from torch import nn

from gt_race_baselines.checkpoint import Parts
from gt_race_baselines.settings import OffPolicySettings, QRSACSettings
from gt_race_baselines.tasks.base import Lesson, Task
from gt_race_env import RaceError

_FLOAT_BYTES = 4
_OTHER_FLOATS = 3  # a reward and two flags


class Learner(Protocol):
    def advance(self, progress: float, lesson: Lesson) -> tuple[int, int]:
        """Collect and learn for a moment, `progress` (0 to 1) through the budget. Return the steps and updates."""

    def skip_random_warmup(self) -> None:
        """The networks were loaded, so fill the replay buffer by driving with them."""

    def actor_layers(self) -> list[nn.Module]:
        """The layers from inputs to actions in [−1, 1], without exploration."""

    def parts(self) -> Parts:
        """The networks and optimisers that a checkpoint holds."""

    def statistics(self) -> dict[str, float]:
        """The latest losses and the like."""

    def close(self) -> None: ...


def check_replay_size(settings: OffPolicySettings, task: Task, collectors: int) -> None:
    """Memory is only claimed as the buffer fills, so without this a run could die hours in."""
    smallest = 2 * (settings.n_step + 1) * sum(task.split(settings.envs)) * task.cars * collectors
    if settings.replay_size < smallest:
        raise RaceError(
            f"The replay buffer cannot hold two windows of each env. Raise agent.replay_size to {smallest:,}."
        )
    copies = 1 if isinstance(settings, QRSACSettings) else 2  # SB3 stores each next observation too
    needed = settings.replay_size * (copies * task.input_size + task.action_size + _OTHER_FLOATS) * _FLOAT_BYTES
    available = psutil.virtual_memory().available
    if needed > available:
        raise RaceError(
            f"A replay buffer of {settings.replay_size:,} transitions needs {needed / 2**30:.1f} GiB, but only "
            f"{available / 2**30:.1f} GiB of memory is free. Lower it with --set agent.replay_size=N."
        )
