"""A road as its source describes it, before it is cut into stations."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from typing import Self

import numpy as np

from gt_race_env.errors import RaceError
from gt_race_env.track.ring import Floats, Plan, ahead, interpolate

DEFAULT_WIDTH = 12.0  # m
DEFAULT_KERB = 1.0  # m
DEFAULT_RUNOFF = 8.0  # m
DEFAULT_PRESET = "maggiore"
REVERSED = ":reversed"  # ends the name of a circuit that is driven the other way round
SAMPLE_SPACING = 1.0  # m between the points of a smooth road
SHORTEST_LAP, LONGEST_LAP = 100.0, 250_000.0  # m
NARROWEST_ROAD, WIDEST_ROAD = 3.0, 100.0  # m
RESIZE_ADVICE = (
    "If the file is a scale model or is not in metres, pass a scale or the lap's real length, and a width: "
    "load_track(path, scale=10, width=12) or load_track(path, length=5793, width=12). "
    "gt-race track import has --scale, --length and --width."
)


@dataclass(frozen=True)
class Road:
    """Points in driving order round a closed lap, from the start line. All in metres."""

    centre: Plan
    z: Floats
    bank: Floats  # rise per horizontal metre to the left
    left_width: Floats
    right_width: Floats
    kerb: Floats  # how wide a kerb is here, if a corner calls for one
    left_runoff: Floats  # from the edge of the asphalt to the wall
    right_runoff: Floats

    def map(self, change: Callable[[np.ndarray], np.ndarray]) -> Self:
        """The road with `change` applied to each of its arrays."""
        return replace(self, **{column.name: change(getattr(self, column.name)) for column in fields(self)})

    def resampled(self, index: Floats) -> Self:
        """A smooth road at these fractional indices."""
        return self.map(lambda values: interpolate(values, index))

    def chords(self) -> Plan:
        """From each point to the next."""
        return ahead(self.centre) - self.centre


@dataclass(frozen=True)
class Labels:
    """What a source says about a circuit besides its shape."""

    name: str
    reward_preset: str = DEFAULT_PRESET
    corners: list[tuple[str, float]] = field(default_factory=list)  # a name, and the s near which it applies
    reverse: bool = False  # whether the lap runs against the order of the points

    def scaled(self, scale: float) -> Self:
        return replace(self, corners=[(name, s * scale) for name, s in self.corners])


def reversed_name(name: str) -> str:
    """Return the name of the circuit `name`, driven the other way round."""
    return name[: -len(REVERSED)] if name.lower().endswith(REVERSED) else name + REVERSED


def check_length(length: float) -> None:
    if not SHORTEST_LAP <= length <= LONGEST_LAP:
        raise RaceError(
            f"The lap is {length:,.1f} m long, and the limits are {SHORTEST_LAP:.0f} m and "
            f"{LONGEST_LAP / 1000:.0f} km. Check that the points are in driving order. {RESIZE_ADVICE}"
        )


def describe_place(point: complex) -> str:
    return f"x = {point.real:z.1f}, y = {point.imag:z.1f}"
