"""The settings that the algorithms with a replay buffer share."""

from typing import ClassVar

from gt_race_baselines.config.schema import AgentSettings, Count, Fraction
from gt_race_env import RaceError

_NETWORKS = 3  # an actor and two critics


class OffPolicySettings(AgentSettings, frozen=True, kw_only=True):
    STORED_OBSERVATIONS: ClassVar[int] = 1  # for each transition

    batch_size: Count = 512
    steps_per_update: Count = 256
    replay_size: Count = 500_000  # transitions
    warmup_steps: Count = 20_000  # collected before the first update, and again after a resume
    n_step: Count = 4
    target_rate: Fraction = 0.05

    def memory_needs(self, inputs: int, actions: int, cars: int) -> dict[str, int]:
        needs = super().memory_needs(inputs, actions, cars)
        return needs | {
            "hidden": _NETWORKS * needs["hidden"],
            "batch_size": _NETWORKS * self.batch_size * (inputs + sum(self.hidden)),
            "replay_size": self.replay_size * (self.STORED_OBSERVATIONS * inputs + actions + 1),
        }

    def check_replay_size(self, slots: int) -> None:
        """Refuse a buffer that is too short for `slots` cars to fill side by side."""
        if self.replay_size < (smallest := 2 * (self.n_step + 1) * slots):
            raise RaceError(
                f"The replay buffer cannot hold two windows of each env. Raise agent.replay_size to {smallest:,}."
            )
