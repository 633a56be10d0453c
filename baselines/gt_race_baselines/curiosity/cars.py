"""Cars as slots of the state model, in track coordinates."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch

from gt_race_baselines.curiosity.states import Slots, StateModel

# A car's state, with the scales of its values, of their change in a tenth of a second, and of the gap to another car's.
_STATE = {
    "progress": (math.inf, 3.0, 10.0),  # m
    "offset": (6.0, 0.3, 3.0),  # m
    "heading": (0.5, 0.03, 0.5),  # rad
    "speed": (30.0, 1.0, 10.0),  # m/s
    "yaw_rate": (1.0, 0.2, 1.0),  # rad/s
}
_SCALES, _CHANGE_SCALES, _GAP_SCALES = np.array(list(_STATE.values()), np.float32).T
_PROGRESS, _HEADING = (list(_STATE).index(name) for name in ("progress", "heading"))
_LAP_HARMONICS = np.array([1, 2, 4, 8])  # from which the model can learn where the corners are
_FEATURES = len(_STATE) + 2 * len(_LAP_HARMONICS) + 2  # with the steering, and whether it is the agent's own car
_LARGEST = 10.0  # scaled changes and gaps are clipped here, which tames a crash or a recovery


class Cars(NamedTuple):
    """As each driven car sees its race: by that car, then by car with its own first."""

    states: np.ndarray
    slots: Slots


def read_cars(env: Any, lengths: np.ndarray, device: torch.device) -> Cars:
    """`lengths` has the lap length of each race."""
    telemetry = env.telemetry()
    telemetry["yaw_rate"] = telemetry["angular_velocity"][:, 2]
    cars, driven = len(env.car_names), env.num_envs // len(lengths)
    own_first = (np.arange(driven)[:, None] + np.arange(cars)) % cars
    order = (cars * np.arange(len(lengths))[:, None, None] + own_first).reshape(-1, cars)
    states = np.stack([telemetry[name] for name in _STATE], -1)[order]
    running, lap = telemetry["running"][order], lengths.repeat(driven)[:, None, None]
    angles = math.tau * _LAP_HARMONICS * states[..., [_PROGRESS]] / lap
    own = np.broadcast_to(np.arange(cars) == 0, order.shape)
    features = np.dstack([states / _SCALES, np.sin(angles), np.cos(angles), telemetry["steering"][order], own])
    gaps = states[:, None] - states[:, :, None]
    gaps[..., _PROGRESS] = _wrapped(gaps[..., _PROGRESS], lap)
    gaps /= _GAP_SCALES
    reach = running[:, None] / (1 + gaps[..., _PROGRESS] ** 2)
    gaps = gaps.clip(-_LARGEST, _LARGEST)
    fields = (torch.as_tensor(field, dtype=torch.float32, device=device) for field in (features, gaps, reach, running))
    return Cars(states, Slots(*fields))


def changes_between(before: Cars, after: Cars, decision_hz: int) -> np.ndarray:
    changes = after.states - before.states
    changes[..., _HEADING] = _wrapped(changes[..., _HEADING], math.tau)
    return (changes * (decision_hz / 10) / _CHANGE_SCALES).clip(-_LARGEST, _LARGEST)


def car_model(hidden: int) -> StateModel:
    return StateModel(_FEATURES, len(_STATE), len(_STATE), hidden)


def _wrapped(values: np.ndarray, period: Any) -> np.ndarray:
    return (values + period / 2) % period - period / 2
