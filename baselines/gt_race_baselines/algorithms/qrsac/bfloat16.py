"""The fast path of `networks.Perceptrons`, for CPUs that multiply in bfloat16.

Torch does the matrix products. All that lies between two of them (bias, layer norm, ReLU, conversions) is one
numba kernel. Weights and their updates stay in float32. With `torch.autocast` in its place, an update takes a fifth
to a third longer.
"""

from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

from gt_race_env.compiled import cached

LAYER_NORM_EPSILON = 1e-5


def kernel(function: Any) -> Any:
    return cached(numba.njit(fastmath={"reassoc", "contract", "nsz"}, error_model="numpy")(function))


class FusedPerceptrons(torch.autograd.Function):
    """Takes inputs [batch, input], whether to normalise, then each layer's weight and bias in turn."""

    @staticmethod
    def forward(context: Any, inputs: Tensor, layer_norm: bool, *parameters: Tensor) -> Tensor:
        *hidden, (head, head_bias) = zip(parameters[::2], parameters[1::2], strict=True)
        features = [inputs.bfloat16().expand(len(head), -1, -1).contiguous()]  # what enters each layer
        weights, normalised, scales = [], [], []
        for weight, bias in hidden:
            weights.append(weight.bfloat16())
            normalised.append(_bits(torch.bmm(features[-1], weights[-1])))
            scales.append(np.empty(normalised[-1].shape[:2], np.float32))
            features.append(torch.empty(normalised[-1].shape, dtype=torch.bfloat16))
            _activate(normalised[-1], bias.detach().numpy(), layer_norm, _bits(features[-1]), scales[-1])
        context.saved = features, weights, normalised, scales, head, layer_norm

        # A value sums a hundred rewards, and eight bits would hide what one action changes. So the outputs' mean
        # is found in float32, and only their spread around it in bfloat16.
        mean_weight = head.mean(-1, keepdim=True)
        outputs = torch.bmm(features[-1], (head - mean_weight).bfloat16()) + head_bias
        _add_mean(_bits(features[-1]), mean_weight.numpy()[..., 0], outputs.numpy())
        return outputs

    @staticmethod
    def backward(context: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        features, weights, normalised, scales, head, layer_norm = context.saved
        weights = [*weights, head.bfloat16()]
        to_inputs, _, to_parameters, *_ = context.needs_input_grad
        slope, bias_slope = upstream[0].bfloat16().contiguous(), upstream[0].sum(1, keepdim=True)
        slopes: list[Tensor | None] = [None] * (2 * len(weights))
        for layer in reversed(range(len(weights))):
            if to_parameters:
                slopes[2 * layer : 2 * layer + 2] = torch.bmm(features[layer].mT, slope).float(), bias_slope
            if layer or to_inputs:
                slope = torch.bmm(slope, weights[layer].mT)
            if layer:
                bias_slope = torch.zeros(len(slope), 1, slope.shape[-1])
                _deactivate(_bits(slope), normalised[layer - 1], scales[layer - 1], layer_norm, bias_slope.numpy())
        return slope.float().sum(0) if to_inputs else None, None, *slopes


def _bits(tensor: Tensor) -> np.ndarray:
    """NumPy has no bfloat16, which is the upper half of a float32."""
    return tensor.view(torch.uint16).numpy()


@kernel
def _widen(bits: np.uint16) -> np.float32:
    return np.uint32(np.uint32(bits) << np.uint32(16)).view(np.float32)


@kernel
def _narrow(value: np.float32) -> np.uint16:
    return np.uint16(np.uint32(np.float32(value).view(np.uint32) + np.uint32(0x8000)) >> np.uint32(16))


@kernel
def _activate(sums: np.ndarray, bias: np.ndarray, layer_norm: bool, outputs: np.ndarray, scales: np.ndarray) -> None:
    """outputs = relu(norm(sums + bias)). Leaves the ReLU's input in `sums`, and the norm's factor in `scales`."""
    members, batch, width = sums.shape
    values = np.empty(width, np.float32)
    for member in range(members):
        for row in range(batch):
            total = squares = np.float32(0)
            for unit in range(width):
                value = _widen(sums[member, row, unit]) + bias[member, 0, unit]
                values[unit] = value
                total += value
                squares += value * value
            mean, scale = np.float32(0), np.float32(1)
            if layer_norm:
                mean = total / np.float32(width)
                variance = max(squares / np.float32(width) - mean * mean, np.float32(0))
                scale = np.float32(1) / np.sqrt(variance + np.float32(LAYER_NORM_EPSILON))
            scales[member, row] = scale
            for unit in range(width):
                value = (values[unit] - mean) * scale
                sums[member, row, unit] = _narrow(value)
                outputs[member, row, unit] = _narrow(max(value, np.float32(0)))


@kernel
def _deactivate(
    slopes: np.ndarray, normalised: np.ndarray, scales: np.ndarray, layer_norm: bool, bias_slope: np.ndarray
) -> None:
    """Carry `slopes` back through `_activate`, in place."""
    members, batch, width = slopes.shape
    passed = np.empty(width, np.float32)
    for member in range(members):
        for row in range(batch):
            total = along = np.float32(0)
            for unit in range(width):
                value, slope = _widen(normalised[member, row, unit]), _widen(slopes[member, row, unit])
                slope = slope if value > np.float32(0) else np.float32(0)
                passed[unit] = slope
                total += slope
                along += slope * value
            share = np.float32(layer_norm) / np.float32(width)
            mean, along, scale = total * share, along * share, scales[member, row]
            for unit in range(width):
                slope = (passed[unit] - mean - along * _widen(normalised[member, row, unit])) * scale
                slopes[member, row, unit] = _narrow(slope)
                bias_slope[member, 0, unit] += slope


@kernel
def _add_mean(features: np.ndarray, mean_weight: np.ndarray, outputs: np.ndarray) -> None:
    members, batch, width = features.shape
    for member in range(members):
        for row in range(batch):
            mean = np.float32(0)
            for unit in range(width):
                mean += _widen(features[member, row, unit]) * mean_weight[member, unit]
            for output in range(outputs.shape[2]):
                outputs[member, row, output] += mean
