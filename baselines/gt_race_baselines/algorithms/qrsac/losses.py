"""The three formulas of QR-SAC. Quantiles are laid out as [critic, batch, quantile]."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from gt_race_baselines.algorithms.qrsac.bfloat16 import kernel


def quantile_targets(
    returns: Tensor, discounts: Tensor, next_quantiles: Tensor, next_log_probs: Tensor, alpha: float
) -> Tensor:
    """yᵢ = Σₙ γⁿ r(t+n) + γᴺ (Zᵢ(s′, a′; k) − α log π(a′)), where critic k has the lower mean."""
    first, second = next_quantiles
    lower = torch.where(first.mean(-1, keepdim=True) <= second.mean(-1, keepdim=True), first, second)
    return returns[:, None] + discounts[:, None] * (lower - alpha * next_log_probs[:, None])


def actor_loss(quantiles: Tensor, log_probs: Tensor, alpha: float) -> Tensor:
    """α log π(a|s) − min(Q₁, Q₂), where Q is the mean quantile."""
    return (alpha * log_probs - quantiles.mean(-1).amin(0)).mean()


def critic_loss(quantiles: Tensor, targets: Tensor, kappa: float) -> Tensor:
    """The mean over all pairs of |τⱼ − [δ < 0]| · Huber_κ(δ) / κ with δ = yᵢ − Zⱼ, summed over the critics."""
    if quantiles.is_cpu:
        return _FusedCriticLoss.apply(quantiles, targets, kappa)
    return pairwise_critic_loss(quantiles, targets, kappa)


def pairwise_critic_loss(quantiles: Tensor, targets: Tensor, kappa: float) -> Tensor:
    """`critic_loss` as it is written. A GPU runs this; on a CPU it would cost more than the networks."""
    count = quantiles.shape[-1]
    tau = (torch.arange(count, device=quantiles.device) + 0.5) / count
    delta = targets[None, :, :, None] - quantiles[:, :, None, :]
    huber = functional.huber_loss(delta, torch.zeros_like(delta), reduction="none", delta=kappa)
    return ((tau - (delta < 0).float()).abs() * huber / kappa).mean((1, 2, 3)).sum()


class _FusedCriticLoss(torch.autograd.Function):
    """Finds the loss and its gradient in one pass, without storing the pairs."""

    @staticmethod
    def forward(context: Any, quantiles: Tensor, targets: Tensor, kappa: float) -> Tensor:
        context.gradient = torch.empty(quantiles.shape)
        loss = _loss_and_gradient(
            quantiles.detach().numpy(), targets.numpy(), np.float32(kappa), context.gradient.numpy()
        )
        return torch.tensor(loss)

    @staticmethod
    def backward(context: Any, *upstream: Tensor) -> tuple[Tensor, None, None]:
        return context.gradient * upstream[0], None, None


@kernel
def _loss_and_gradient(quantiles: np.ndarray, targets: np.ndarray, kappa: np.float32, gradient: np.ndarray) -> float:
    critics, batch, count = quantiles.shape
    scale = np.float32(1 / (batch * count * targets.shape[1] * kappa))
    zero, half, one = np.float32(0), np.float32(0.5), np.float32(1)
    total = 0.0
    for critic in range(critics):
        for row in range(batch):
            for j in range(count):
                tau = (np.float32(j) + half) / np.float32(count)
                loss = slope = zero
                for i in range(targets.shape[1]):
                    delta = targets[row, i] - quantiles[critic, row, j]
                    clipped = min(max(delta, -kappa), kappa)  # Huber's derivative
                    weighted = (one - tau if delta < zero else tau) * clipped
                    loss += weighted * (delta - half * clipped)
                    slope += weighted
                gradient[critic, row, j] = -slope * scale
                total += float(loss)
    return total * float(scale)
