"""The `walls` group: how far the walls are from the car, and from the road ahead."""

from typing import Annotated

import numpy as np
from msgspec import Meta

from gt_race_env.kernels.jit import entry, inline
from gt_race_env.kernels.lanes import maximum
from gt_race_env.kernels.maths import norm
from gt_race_env.kernels.memory import prefetch_span
from gt_race_env.kernels.packs import load
from gt_race_env.race.state import EDGES, World, heat_of
from gt_race_env.task.groups.base import FeatureGroup, put
from gt_race_env.track.locate import blend, following

LOOK_AHEAD = 3.0  # s
LEAST_SPAN = 60.0  # m
DISTANCE_SCALE = 10.0  # m
_LEFT_RUN_OFF, _RIGHT_RUN_OFF = 3, 11  # among a station's EDGES
_FETCHED_BYTES = 32 * EDGES.itemsize


class WallsGroup(FeatureGroup, frozen=True):
    walls_stretches: Annotated[int, Meta(ge=1, le=100)] = 6

    def features(self) -> dict[str, int]:
        return {"wall_distance": 2, "runoff_left": self.walls_stretches, "runoff_right": self.walls_stretches}

    def write(self, world: World, observers: np.ndarray, out: np.ndarray, column: int) -> None:
        _write(world, observers, out, column, self.walls_stretches)


@inline
def _fetch_road(world: World, race_index: int, index: int) -> None:
    station = world.races[race_index].first_station + world.cars[race_index, index].station
    prefetch_span(world.edges[station], 0, _FETCHED_BYTES)
    prefetch_span(world.stations[station], 0, 2 * world.stations.itemsize)


@entry
def _write(world: World, observers: np.ndarray, out: np.ndarray, first_column: int, stretches: int) -> None:
    for race_index in range(len(world.races)):
        heat = heat_of(world, race_index)
        ribbon, edges = heat.ribbon, world.edges[heat.race.first_station :]
        _fetch_road(world, min(race_index + 1, len(world.races) - 1), observers[0])
        for slot in range(len(observers)):
            car, row = heat.cars[observers[slot]], out[race_index, slot]
            a, b = ribbon.stations[car.station], ribbon.stations[following(ribbon, car.station)]
            column = put(
                row, first_column, (blend(a.left_wall, b.left_wall, car.fraction) - car.offset) / DISTANCE_SCALE
            )
            column = put(row, column, (blend(a.right_wall, b.right_wall, car.fraction) + car.offset) / DISTANCE_SCALE)

            # Each stretch gives its least run-off, since points would step over the short pinch at an apex.
            stride = maximum(LOOK_AHEAD * norm(load(car.velocity)), LEAST_SPAN) / (stretches * ribbon.spacing)
            index, passed = int(car.station), 0
            for stretch in range(stretches):
                points = edges[np.uintp(index)].points
                left, right = points[_LEFT_RUN_OFF], points[_RIGHT_RUN_OFF]
                reached = int(car.fraction + (stretch + 1) * stride)
                for _ in range(reached - passed):
                    index = following(ribbon, index)
                    points = edges[np.uintp(index)].points
                    left, right = min(left, points[_LEFT_RUN_OFF]), min(right, points[_RIGHT_RUN_OFF])
                passed = reached
                put(row, column + stretch, left / DISTANCE_SCALE)
                put(row, column + stretches + stretch, right / DISTANCE_SCALE)
