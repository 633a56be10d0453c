"""Assembling the chosen groups into one observation."""

from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np
from gymnasium import spaces

from gt_race_env import checks
from gt_race_env.errors import RaceError
from gt_race_env.race.state import World
from gt_race_env.task.custom import CUSTOM_PREFIX, CustomGroup, evaluate, name_of
from gt_race_env.task.groups import GROUPS
from gt_race_env.task.groups.base import BOUND, FeatureGroup, Group, ImageGroup
from gt_race_env.task.noise import add_noise, normal_quantiles

FLAT = "state"  # the flat part's key, beside the images

Observations = dict[str, np.ndarray]  # each part by race and observer


class Observer:
    """Observes some cars of every race."""

    def __init__(
        self, groups: Any, options: Mapping[str, Any] | None, cars: np.ndarray, sample: World, noisy: bool = False
    ) -> None:
        """`sample` is a started race, on which users' functions are tried to learn their sizes."""
        self._cars, self.noisy = cars, noisy
        self._features: list[tuple[FeatureGroup, int]] = []
        self._images: dict[str, ImageGroup] = {}
        self.groups = _build_groups(checks.as_list(groups), options or {}, sample)
        self.layout: dict[str, slice] = {}
        self.size = 0
        for name, group in self.groups.items():
            if isinstance(group, ImageGroup):
                self._images[name] = group
            elif isinstance(group, FeatureGroup):
                self._features.append((group, self.size))
                for feature, size in group.features().items():
                    if feature in self.layout:
                        raise RaceError(f"Two observation features are named {feature!r}. Rename your function.")
                    self.layout[feature] = slice(self.size, self.size + size)
                    self.size += size
        self._parts = {name: (group.shape(), np.uint8) for name, group in self._images.items()}
        if self.size:
            self._parts[FLAT] = ((self.size,), np.float32)  # type: ignore[assignment]

    @property
    def has_images(self) -> bool:
        return bool(self._images)

    def space(self) -> spaces.Space:
        parts: dict[str, spaces.Space] = {
            name: spaces.Box(0, 255, group.shape(), np.uint8) for name, group in self._images.items()
        }
        if self.size:
            parts[FLAT] = spaces.Box(-BOUND, BOUND, (self.size,), np.float32)
        return spaces.Dict(parts) if self._images else parts[FLAT]

    def options(self) -> dict[str, Any]:
        """Every option of the chosen groups, defaults included."""
        built_in = [group for group in self.groups.values() if not isinstance(group, CustomGroup)]
        return {name: value for group in built_in for name, value in msgspec.to_builtins(group).items()}

    def allocate(self, races: int) -> Observations:
        return {name: np.empty((races, len(self._cars), *shape), kind) for name, (shape, kind) in self._parts.items()}

    def write(self, world: World, out: Observations) -> None:
        for group, column in self._features:
            group.write(world, self._cars, out[FLAT], column)
        if self.noisy and self.size:
            add_noise(world, self._cars, out[FLAT], normal_quantiles())
        for name, image in self._images.items():
            image.draw(world, self._cars, out[name])

    def observe(self, world: World) -> Observations:
        out = self.allocate(len(world.races))
        self.write(world, out)
        return out


def _build_groups(wanted: list[Any], options: Mapping[str, Any], sample: World) -> dict[str, Group]:
    owners = {option: name for name, kind in GROUPS.items() for option in kind.__struct_fields__}
    checks.mapping("observation_options", options, owners)
    if not wanted:
        raise RaceError(f"observation names no group. Choose from: {', '.join(map(repr, GROUPS))}.")
    try:
        plain = {key: np.asarray(value).tolist() for key, value in options.items()}
    except ValueError as error:  # numpy's, for ragged lists
        raise RaceError(f"Each of observation_options must be a number, a bool or a point: {options!r}.") from error
    groups: dict[str, Group] = {}
    for group in wanted:
        if isinstance(group, str) and group.startswith(CUSTOM_PREFIX):
            raise RaceError(f"{group!r} stands for a function, which no file holds. Put that function in observation.")
        name = name_of(group) if callable(group) else checks.choice("observation group", group, GROUPS)
        if name in groups:
            raise RaceError(f"observation names {name!r} twice.")
        if callable(group):
            groups[name] = CustomGroup(group, evaluate(group, sample).shape[-1])
            continue
        try:
            groups[name] = msgspec.convert(plain, GROUPS[name])
        except msgspec.ValidationError as error:
            raise RaceError(f"Bad observation_options for the {name!r} group: {error}.") from error
    for option in options:
        if owners[option] not in groups:
            raise RaceError(f"observation_options sets {option!r}, but observation has no {owners[option]!r} group.")
    return groups
