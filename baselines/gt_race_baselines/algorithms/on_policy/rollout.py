"""The experience that one update learns from, and its advantages."""

from typing import NamedTuple

import torch
from torch import Tensor


class Rollout(NamedTuple):
    """Each field is by step and slot, but for `memory`. The first two have a further step, for the last values."""

    features: Tensor
    state: Tensor  # what only a centralised critic sees
    memory: Tensor  # the actor's before the first step, as a single step
    actions: Tensor
    log_probabilities: Tensor
    rewards: Tensor
    valid: Tensor  # false where a car idled or its race restarted, so that its action and reward mean nothing
    terminated: Tensor  # the step left nothing more to earn. Running out of time is no such end

    @classmethod
    def zeros(cls, steps: int, slots: int, inputs: int, state: int, memory: int, actions: int) -> Rollout:
        wide = [(steps + 1, slots, inputs), (steps + 1, slots, state), (1, slots, memory), (steps, slots, actions)]
        floats = [torch.zeros(shape) for shape in (*wide, (steps, slots), (steps, slots))]
        return cls(*floats, *(torch.zeros(steps, slots, dtype=torch.bool) for _ in range(2)))

    def of_slots(self, slots: Tensor) -> Rollout:
        return Rollout(*(field[:, slots] for field in self))


def advantages_of(rollout: Rollout, values: Tensor, discount: float, gae_lambda: float) -> Tensor:
    """Return generalised advantage estimates (Schulman et al. 2016), which are 0 at invalid steps.

    An episode's last observation begins an invalid step. So a truncated episode takes its value from there, and no
    advantage passes from one episode to the one before.
    """
    errors = (rollout.rewards + discount * values[1:] * ~rollout.terminated - values[:-1]) * rollout.valid
    carried = discount * gae_lambda * rollout.valid
    for step in reversed(range(len(errors) - 1)):
        errors[step].addcmul_(carried[step], errors[step + 1])
    return errors
