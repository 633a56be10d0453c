"""Checking the caller's actions, and turning them into the float32 table that the core takes."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from gt_race_env.errors import RaceError

_NOT_NUMBERS = (TypeError, ValueError, OverflowError)
_FITS_FLOAT32 = 1e38


def action_space() -> spaces.Box:
    return spaces.Box(-1.0, 1.0, (2,), np.float32)


def read_action(action: Any, name: str) -> tuple[float, float]:
    """One car's steering and pedal, clipped, or an error that names the car."""
    try:
        steering, pedal = np.asarray(action, float).tolist()
        if -1.0 <= steering <= 1.0 and -1.0 <= pedal <= 1.0:  # the usual case, and the quickest to tell
            return steering, pedal
        if not (math.isnan(steering) or math.isnan(pedal)):
            return min(max(steering, -1.0), 1.0), min(max(pedal, -1.0), 1.0)
    except _NOT_NUMBERS:
        pass
    raise RaceError(f"The action for {name} must be two numbers, steering and pedal, with no NaN, not {action!r}.")


def read_agent_actions(actions: Mapping[str, Any], agents: list[str]) -> np.ndarray:
    """A row for each of `agents`. Actions for any others are ignored."""
    try:  # the usual case, in one go
        table = np.array([actions[agent] for agent in agents], float)
        if table.shape == (len(agents), 2) and math.hypot(*table.ravel().tolist()) < _FITS_FLOAT32:
            return table.astype(np.float32)
    except (LookupError, *_NOT_NUMBERS):
        pass
    if not isinstance(actions, Mapping):
        raise RaceError(f"step needs a dict with an action for each of {agents}, not {actions!r}.")
    for agent in agents:
        if agent not in actions:
            raise RaceError(f"There is no action for {agent}. Every car in env.agents needs one.")
    return np.array([read_action(actions[agent], agent) for agent in agents], np.float32)


def read_slot_actions(actions: Any, races: int, driven: int) -> np.ndarray:
    """A new table by race, driven car and control, from an array with a row for each slot."""
    shape = (races * driven, 2)
    try:
        table = np.asarray(actions)
        if table.dtype != np.float32:
            table = table.astype(float, copy=False).clip(-1, 1)
    except _NOT_NUMBERS as error:
        raise RaceError(f"actions must be an array of numbers with shape {shape}: {error}") from error
    if table.shape != shape:
        raise RaceError(f"actions must have shape {shape}, steering and pedal for each slot, not {table.shape}.")
    if math.isnan(table.item(table.argmin())):  # argmin finds the first NaN, and is quicker than min
        slot = int(table.argmin()) // 2
        race, car = divmod(slot, driven)
        raise RaceError(f"The action for slot {slot} (car_{car} of race {race}) is NaN.")
    return table.astype(np.float32, order="C").reshape(races, driven, 2)
