"""Gathering cars of one kind, from any races, into packs."""

from typing import NamedTuple

import numpy as np

from gt_race_env.kernels.jit import inline
from gt_race_env.kernels.lanes import WIDTH
from gt_race_env.kernels.packs import Pack, pack_of
from gt_race_env.race.state import MAX_CARS, World, ribbons_of
from gt_race_env.track.locate import Ribbon

_TILE_CARS = 32  # about as many as the fastest cache holds


class Roster(NamedTuple):
    """Room to list the cars of one tile: the races that are worked on together."""

    cars: np.ndarray  # counted through the whole batch
    races: np.ndarray


def new_roster() -> Roster:
    return Roster(*np.zeros((2, _TILE_CARS + MAX_CARS + WIDTH), np.intp))


@inline
def races_per_tile(world: World) -> int:
    return -(-_TILE_CARS // world.cars.shape[1])


@inline
def enlist(world: World, roster: Roster, count: int, race_index: int, index: int) -> int:
    roster.cars[np.uintp(count)] = race_index * world.cars.shape[1] + index
    roster.races[np.uintp(count)] = race_index
    return count + 1


@inline
def pad(roster: Roster, count: int) -> None:
    """Fill the last pack with its last car."""
    for place in range(count, count + -count % WIDTH):
        roster.cars[place], roster.races[place] = roster.cars[count - 1], roster.races[count - 1]


@inline
def pack_at(world: World, roster: Roster, first: int) -> tuple[Pack, Ribbon]:
    """The listed cars from `first` on, and their circuits."""
    return pack_of(world.cars, roster.cars, first), ribbons_of(world, pack_of(world.races, roster.races, first))
