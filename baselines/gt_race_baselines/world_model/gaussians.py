"""Diagonal Gaussians, whose dimensions lie along the last axis."""

from typing import NamedTuple

import torch
from torch import Tensor


class Gaussian(NamedTuple):
    mean: Tensor
    std: Tensor

    def sample(self) -> Tensor:
        return self.mean + self.std * torch.randn_like(self.mean)

    def unsqueeze(self, axis: int) -> Gaussian:
        return Gaussian(self.mean.unsqueeze(axis), self.std.unsqueeze(axis))

    def refined(self, evidence: Gaussian) -> Gaussian:
        """The posterior, given a noisy measurement: the normalised product of the two densities."""
        variance = self.std.square()
        gain = variance / (variance + evidence.std.square())
        return Gaussian(torch.lerp(self.mean, evidence.mean, gain), gain.sqrt() * evidence.std)


def kl_divergence(first: Gaussian, second: Gaussian) -> Tensor:
    """KL(first ‖ second) in nats. The two broadcast against each other."""
    # One dimension at a time: for CAI's J × J pairs that is three times as fast as a sum over a short last axis.
    total = second.std.log().sum(-1) - (first.std.log() + 0.5).sum(-1)
    fields = first.mean, first.std.square(), second.mean, second.std.pow(-2)
    for mean, variance, other, precision in zip(*(field.movedim(-1, 0).contiguous() for field in fields), strict=True):
        gap = mean - other
        total = total.addcmul(variance.addcmul(gap, gap), precision, value=0.5)
    return total
