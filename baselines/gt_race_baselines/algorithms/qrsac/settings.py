"""QR-SAC's settings, with the defaults that were tuned for one CPU core."""

from typing import Annotated, ClassVar, Literal

from msgspec import Meta

from gt_race_baselines.algorithms.off_policy import OffPolicySettings
from gt_race_baselines.config.schema import Count, NonNegative, Positive, Settings, training_floats
from gt_race_env import RaceError


class QRSACSettings(OffPolicySettings, frozen=True, kw_only=True):
    TASK_DEFAULTS: ClassVar = {"camera": {"agent": {"steps_per_update": 64}}}

    quantiles: Count = 32
    alpha: NonNegative = 0.004  # the weight of entropy, against scaled rewards
    huber_kappa: Positive = 0.3
    critic_rate: Positive = 3e-3
    actor_rate: Positive = 1e-3
    max_critic_gradient: NonNegative = 0.0  # the norm at which gradients are clipped; 0 for no clipping
    actor_interval: Count = 2  # critic updates for each update of the actor and the targets
    anchor_weight: NonNegative = 0.0  # of the penalty for straying from the initial policy
    smoothness_weight: NonNegative = 0.0  # of the penalty for changing the action from one step to the next
    critic_layer_norm: bool = True
    actor_dropout: Annotated[float, Meta(ge=0, lt=1)] = 0.0
    full_covariance: bool = False
    precision: Literal["auto", "bfloat16", "float32"] = "auto"  # of hidden layers; auto: bfloat16 if the CPU has it

    def check(self, run: Settings) -> None:
        if self.anchor_weight and run.start_from is None:
            raise RaceError("agent.anchor_weight holds the policy near the one that it starts from. Add --start-from.")

    def memory_needs(self, inputs: int, actions: int, cars: int) -> dict[str, int]:
        heads = 2 * (training_floats(self.hidden[-1], self.quantiles) + self.batch_size * self.quantiles)
        return super().memory_needs(inputs, actions, cars) | {"quantiles": heads}
