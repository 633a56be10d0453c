"""Reward terms and observations that users write over telemetry."""

import functools
import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from gt_race_env.errors import RaceError
from gt_race_env.race.state import World
from gt_race_env.race.telemetry import Telemetry
from gt_race_env.task.groups.base import BOUND, FeatureGroup

TelemetryFunction = Callable[[Mapping[str, np.ndarray]], Any]
CUSTOM_PREFIX = "custom:"


def name_of(function: TelemetryFunction) -> str:
    """As an identifier, since it becomes a key in infos."""
    while isinstance(function, functools.partial):
        function = function.func
    return re.sub(r"\W", "_", str(getattr(function, "__name__", type(function).__name__)).strip("<>"))


def stored_name(function: TelemetryFunction) -> str:
    """Return what a file calls an observation function, which no built-in group can be mistaken for."""
    if not callable(function):
        raise RaceError(f"observation_spec holds {function!r}, which cannot be stored. Pass env.observation_spec.")
    return CUSTOM_PREFIX + name_of(function)


def evaluate(function: TelemetryFunction, world: World, wanted: np.ndarray | None = None) -> np.ndarray:
    """The function's values by race, car and column. They are 0 outside `wanted`: by default, the cars that started."""
    returned = function(Telemetry(world))
    try:
        values = np.asarray(returned, dtype=float)
    except (TypeError, ValueError) as error:
        raise RaceError(f"{name_of(function)} must return an array of numbers: {error}") from error
    if values.ndim not in (1, 2) or len(values) != world.cars.size or not values.size:
        raise RaceError(
            f"{name_of(function)} returned shape {values.shape}, but must give a value or a row for each of the "
            f"{world.cars.size} cars in its telemetry."
        )
    if wanted is None:
        wanted = np.arange(world.cars.shape[1]) < world.races["size"][:, None]
    values = np.where(wanted[..., None], values.reshape(*world.cars.shape, -1), 0.0)
    if not np.isfinite(values).all():
        raise RaceError(f"{name_of(function)} returned NaN or infinity.")
    return values


class CustomGroup(FeatureGroup, frozen=True):
    function: TelemetryFunction
    size: int

    def features(self) -> dict[str, int]:
        return {name_of(self.function): self.size}

    def write(self, world: World, observers: np.ndarray, out: np.ndarray, column: int) -> None:
        values = evaluate(self.function, world)
        if values.shape[-1] != self.size:
            raise RaceError(f"{name_of(self.function)} gave each car {self.size} values, then {values.shape[-1]}.")
        out[..., column : column + self.size] = values[:, observers].clip(-BOUND, BOUND)
