"""The table through which kernels hand cars to PyBullet, and take them back.

Each row is one car. Consecutive rows form a group that is stepped together.
"""

from typing import NamedTuple

import numpy as np

from gt_race_env.kernels.jit import Record, Records, inline, kernel
from gt_race_env.kernels.lanes import Vec, quad, vec
from gt_race_env.kernels.maths import facing, total
from gt_race_env.kernels.packs import load, store
from gt_race_env.physics.proximity import Wall

WALL_HALF_SIZE = (3.0, 30.0, 10.0)  # m: thick enough that nothing tunnels, long enough that no end is in reach
WALL_BIT = 1 << 24  # in a mask whose low bits are the cars of a race

# Columns of `motion`. It is a plain table because one `tolist` call must turn it into PyBullet's arguments.
POSITION, ORIENTATION, VELOCITY, SPIN = 0, 3, 7, 10
WALLS, WALL_COLUMNS, MOTION_COLUMNS = 13, 7, 27  # up to two walls, each as a position and an orientation

# What PyBullet must be set up for. A group that has the same parts as the last needs only to be moved into place.
_PART = np.dtype(
    [
        ("kind", "i4"),  # its model's number
        ("braced", "i4"),  # 1 if it has the inertia of a contact
        ("rivals", "i4"),  # mask of the cars that it can collide with, counted from the group's first row
        ("walls", "i4"),  # how many
        ("substeps", "i4"),
    ]
)
ROW = np.dtype(
    [
        ("part", _PART),
        ("mass", "f8"),  # kg
        ("car", "i4"),  # index in its race
        ("group_size", "i4"),  # this and the next are on a group's first row
        ("bodies", "i4"),  # its cars and walls
    ],
    align=True,
)


class ContactQueue(NamedTuple):
    rows: Records
    motion: np.ndarray  # PyBullet's results replace the car's columns
    touched: np.ndarray  # its mask of what each car hit


def new_queue(capacity: int) -> ContactQueue:
    return ContactQueue(np.zeros(capacity, ROW), np.zeros((capacity, MOTION_COLUMNS)), np.zeros(capacity, np.int64))


@inline
def _put(motion: np.ndarray, column: int, value: Vec) -> None:
    motion[column], motion[column + 1], motion[column + 2] = value.x, value.y, value.z


@inline
def _get(motion: np.ndarray, column: int) -> Vec:
    return vec(motion[column], motion[column + 1], motion[column + 2])


@kernel
def _put_pose(motion: np.ndarray, column: int, position: Vec, orientation: Vec) -> None:
    _put(motion, column, position)
    _put(motion, column + ORIENTATION, orientation)
    motion[column + ORIENTATION + 3] = orientation.w


@inline
def write_car(motion: np.ndarray, car: Record) -> None:
    _put_pose(motion, POSITION, load(car.position), load(car.orientation))
    _put(motion, VELOCITY, load(car.velocity))
    _put(motion, SPIN, load(car.angular_velocity))


@inline
def write_wall(motion: np.ndarray, row: Record, wall: Wall) -> None:
    column = WALLS + WALL_COLUMNS * row.part.walls
    row.part.walls += 1
    _put_pose(motion, column, wall.point - wall.inward * WALL_HALF_SIZE[0], facing(wall.inward, wall.up))


@kernel
def read_car(motion: np.ndarray, car: Record) -> None:
    axis = _get(motion, ORIENTATION)
    orientation = quad(axis.x, axis.y, axis.z, motion[ORIENTATION + 3])
    flipped = total(orientation * load(car.orientation)) < 0.0  # PyBullet may return either sign
    store(car.position, _get(motion, POSITION))
    store(car.orientation, -orientation if flipped else orientation)
    store(car.velocity, _get(motion, VELOCITY))
    store(car.angular_velocity, _get(motion, SPIN))
