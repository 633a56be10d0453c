"""What an observation group is, and the pieces that the groups' kernels share."""

from typing import Annotated, NamedTuple

import msgspec
import numpy as np

from gt_race_env.kernels.jit import Record, inline
from gt_race_env.kernels.lanes import Quad, Vec, clamp, vec
from gt_race_env.kernels.maths import axes_of, unit
from gt_race_env.kernels.memory import prefetch_span
from gt_race_env.kernels.packs import load
from gt_race_env.physics.chassis import to_body
from gt_race_env.physics.model import BODY_FIELDS
from gt_race_env.race.state import CAR, World

BOUND = 10.0  # every feature is clipped to ± this
_LATER_CAR, _BODY_BYTES = 3 * CAR.itemsize, np.dtype(BODY_FIELDS).itemsize  # bytes

Pixels = Annotated[int, msgspec.Meta(ge=8, le=1024)]  # along one side of an image


class Group(msgspec.Struct, frozen=True):
    """A group's fields are its options in `observation_options`, with their defaults and limits."""


class FeatureGroup(Group, frozen=True):
    """Numbers in the flat observation."""

    def features(self) -> dict[str, int]:
        """Each feature's name and size, in order."""
        raise NotImplementedError

    def write(self, world: World, observers: np.ndarray, out: np.ndarray, column: int) -> None:
        """Fill `out[race, i]` from `column` on, as seen by the car `observers[i]` of each race."""
        raise NotImplementedError


class ImageGroup(Group, frozen=True):
    """A uint8 image beside the flat observation."""

    def shape(self) -> tuple[int, int, int]:
        raise NotImplementedError

    def draw(self, world: World, observers: np.ndarray, out: np.ndarray) -> None:
        """Fill the image `out[race, i]`, as seen by the car `observers[i]` of each race."""
        raise NotImplementedError


class Frame(NamedTuple):
    """A car's axes in the world."""

    forward: Vec
    left: Vec
    up: Vec


@inline
def fetch_later_car(car: Record) -> None:
    """Start to fetch a car that a loop over the batch will soon come to."""
    prefetch_span(car, _LATER_CAR, _BODY_BYTES)


@inline
def frame_of(car: Record) -> Frame:
    forward, left, up = axes_of(load(car.orientation))
    return Frame(forward, left, up)


@inline
def level_forward(car: Record) -> Vec:
    """The way that a car faces, seen from above."""
    forward = frame_of(car).forward
    return unit(vec(forward.x + 1e-12, forward.y, 0.0))  # a car on its nose still faces some way


@inline
def seen_from(frame: Frame, vector: Vec) -> Vec:
    return to_body(frame.forward, frame.left, frame.up, vector)


# Each of these writes at a column of a row and returns the next column.


@inline
def put(row: np.ndarray, column: int, value: float) -> int:
    row[np.uintp(column)] = clamp(value, -BOUND, BOUND)
    return column + 1


@inline
def put_vector(row: np.ndarray, column: int, vector: Vec) -> int:
    bounded = clamp(vector, -BOUND, BOUND)
    row[np.uintp(column)], row[np.uintp(column + 1)], row[np.uintp(column + 2)] = bounded.x, bounded.y, bounded.z
    return column + 3


@inline
def put_wheels(row: np.ndarray, column: int, wheels: Quad) -> int:
    return put(row, put_vector(row, column, wheels), wheels.w)
