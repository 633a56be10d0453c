"""The `opponents` group: the nearest cars ahead and behind."""

import numpy as np

from gt_race_env.kernels.jit import entry
from gt_race_env.kernels.lanes import quad
from gt_race_env.kernels.packs import load
from gt_race_env.race.state import LISTED_OPPONENTS, World
from gt_race_env.task.groups.base import FeatureGroup, frame_of, put, put_vector, seen_from
from gt_race_env.task.groups.car import ACCELERATION_SCALE

AHEAD_SCALE = 25.0  # m
SIDEWAYS_SCALE = 10.0  # m, also upwards
RELATIVE_SPEED_SCALE = 20.0  # m/s
ENTRY_SIZE = 10  # presence, position, velocity, acceleration


class OpponentsGroup(FeatureGroup, frozen=True):
    def features(self) -> dict[str, int]:
        listed = LISTED_OPPONENTS * ENTRY_SIZE
        return {"car_contact": 1, "slipstream": 1, "opponents_ahead": listed, "opponents_behind": listed}

    def write(self, world: World, observers: np.ndarray, out: np.ndarray, column: int) -> None:
        _write(world, observers, out, column)


@entry
def _write(world: World, observers: np.ndarray, out: np.ndarray, first_column: int) -> None:
    position_scale = quad(1.0 / AHEAD_SCALE, 1.0 / SIDEWAYS_SCALE, 1.0 / SIDEWAYS_SCALE, 0.0)
    for race_index in range(len(world.races)):
        cars = world.cars[race_index]
        for slot in range(len(observers)):
            car, row = cars[observers[slot]], out[race_index, slot]
            frame = frame_of(car)
            start = put(row, put(row, first_column, car.cars_hit != 0), car.slipstream)
            lists = row[start:]
            for index in range(2 * LISTED_OPPONENTS * ENTRY_SIZE):
                lists[index] = 0.0
            for which, listed in enumerate((car.ahead, car.behind)):
                column = which * LISTED_OPPONENTS * ENTRY_SIZE
                for rank in range(LISTED_OPPONENTS):
                    if listed[rank] < 0:
                        break
                    other = cars[listed[rank]]
                    position = seen_from(frame, load(other.position) - load(car.position))
                    velocity = seen_from(frame, load(other.velocity) - load(car.velocity))
                    acceleration = seen_from(frame, load(other.acceleration) - load(car.acceleration))
                    column = put_vector(lists, put(lists, column, 1.0), position * position_scale)
                    column = put_vector(lists, column, velocity * (1.0 / RELATIVE_SPEED_SCALE))
                    column = put_vector(lists, column, acceleration * (1.0 / ACCELERATION_SCALE))
