"""The settings of SB3's algorithms, with the defaults that were tuned for one CPU core."""

from typing import Annotated, ClassVar

from msgspec import Meta

from gt_race_baselines.algorithms.off_policy import OffPolicySettings
from gt_race_baselines.config.schema import AgentSettings, Count, Fraction, NonNegative, Positive, Settings
from gt_race_env import RaceError


class PPOSettings(AgentSettings, frozen=True, kw_only=True):
    TASK_DEFAULTS: ClassVar = {"race": {"racing": {"cars": 4, "scenarios": {"restart": 0}}, "agent": {"envs": 64}}}

    reward_scale: Positive = 0.01
    learning_rate: Positive = 2e-3
    rollout_steps: Annotated[int, Meta(ge=2)] = 32
    batch_size: Annotated[int, Meta(ge=2)] = 1024
    epochs: Count = 3
    gae_lambda: Fraction = 0.9
    clip_range: Positive = 0.2
    entropy_weight: NonNegative = 0.0
    initial_log_std: float = -1.2

    def check(self, run: Settings) -> None:
        _refuse_changing_envs(run)

    def memory_needs(self, inputs: int, actions: int, cars: int) -> dict[str, int]:
        needs, rollout = super().memory_needs(inputs, actions, cars), self.rollout_steps * self.envs * cars
        return needs | {
            "hidden": 2 * needs["hidden"],
            "rollout_steps": 2 * rollout * inputs,  # SB3 makes a flat copy
            "batch_size": 2 * min(self.batch_size, rollout) * sum(self.hidden),
        }


class SB3OffPolicySettings(OffPolicySettings, frozen=True, kw_only=True):
    STORED_OBSERVATIONS: ClassVar[int] = 2

    learning_rate: Positive = 2e-3

    def check(self, run: Settings) -> None:
        _refuse_changing_envs(run)


class SACSettings(SB3OffPolicySettings, frozen=True, kw_only=True):
    alpha: NonNegative = 0.004


class TQCSettings(SACSettings, frozen=True, kw_only=True):
    learning_rate: Positive = 3e-3
    quantiles: Count = 10
    dropped_quantiles: Annotated[int, Meta(ge=0)] = 1  # the highest of each critic

    def check(self, run: Settings) -> None:
        super().check(run)
        if self.dropped_quantiles >= self.quantiles:
            raise RaceError("agent.dropped_quantiles must be fewer than agent.quantiles.")

    def memory_needs(self, inputs: int, actions: int, cars: int) -> dict[str, int]:
        pairs = self.batch_size * (2 * self.quantiles) ** 2
        return super().memory_needs(inputs, actions, cars) | {"quantiles": pairs}


class TD3Settings(SB3OffPolicySettings, frozen=True, kw_only=True):
    learning_rate: Positive = 7e-4
    exploration_noise: NonNegative = 0.2
    target_noise: NonNegative = 0.1


def _refuse_changing_envs(run: Settings) -> None:
    """SB3 keeps one plain env for the whole run."""
    if run.task in ("curriculum", "camera"):
        raise RaceError(f"{run.agent.algorithm} cannot learn the {run.task} task. Use qrsac.")
    if run.intrinsic.reward != "none":
        raise RaceError(f"{run.agent.algorithm} cannot take an intrinsic reward. Leave out --intrinsic, or use qrsac.")
