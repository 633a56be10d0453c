"""The `course` group: points on the edges and centre line of the road ahead."""

from typing import Annotated

import numpy as np
from msgspec import Meta

from gt_race_env.kernels.jit import entry, inline
from gt_race_env.kernels.lanes import maximum, vec
from gt_race_env.kernels.maths import norm
from gt_race_env.kernels.memory import prefetch
from gt_race_env.kernels.packs import load
from gt_race_env.kernels.trios import bounded, coordinates, load_trio, store_trio, store_trio_and_gaps
from gt_race_env.race.state import EDGES, World
from gt_race_env.task.groups.base import BOUND, FeatureGroup, fetch_later_car, frame_of

LOOK_AHEAD = 6.0  # s
LEAST_SPAN = 60.0  # m
NEAR_SCALE = 4.0  # m; a point is divided by this plus a share of its distance, so that near ones keep their detail
SCALE_PER_METRE = 0.35
_STATION_BYTES, _POINT_BYTES = EDGES.itemsize, 9 * 4  # of the edges, and of the observation
_FRACTION_BITS = np.uintp(32)
_PER_UNIT = np.float32(2.0**-32)


class CourseGroup(FeatureGroup, frozen=True):
    course_points: Annotated[int, Meta(ge=2, le=1000)] = 60

    def features(self) -> dict[str, int]:
        return dict.fromkeys(("course_left", "course_centre", "course_right"), 3 * self.course_points)

    def write(self, world: World, observers: np.ndarray, out: np.ndarray, column: int) -> None:
        _write(world, observers, out, column, self.course_points)


@inline
def _fixed(stations: float) -> np.uintp:
    """In fixed point, a step along the road is one addition."""
    return np.uintp(stations * 2.0**_FRACTION_BITS)


@entry
def _write(world: World, observers: np.ndarray, out: np.ndarray, column: int, points: int) -> None:
    for race_index in range(len(world.races)):
        race = world.races[race_index]
        edges, count = world.edges[race.first_station :], np.uintp(race.station_count)
        next_race = min(race_index + 1, len(world.races) - 1)
        for slot in range(len(observers)):
            car, row = world.cars[race_index, observers[slot]], out[race_index, slot, column:]
            fetch_later_car(car)
            to_next_race = world.races[next_race].first_station - race.first_station
            to_next_race += world.cars[next_race, observers[slot]].station - car.station
            (forward, left, up), position = frame_of(car), load(car.position)
            per_x, per_y, per_z = (
                vec(forward.x, left.x, up.x),
                vec(forward.y, left.y, up.y),
                vec(forward.z, left.z, up.z),
            )
            gap = maximum(LOOK_AHEAD * norm(load(car.velocity)), LEAST_SPAN) / (points - 1)
            place, stride = _fixed(car.station + car.fraction), _fixed(gap / race.spacing)
            divisor, growth = np.float32(NEAR_SCALE), np.float32(SCALE_PER_METRE * gap)
            for point in range(points):
                while place >> _FRACTION_BITS >= count:
                    place -= count << _FRACTION_BITS
                index, fraction = place >> _FRACTION_BITS, np.float32(np.uint32(place)) * _PER_UNIT
                onward = index + np.uintp(1) if index + np.uintp(1) < count else np.uintp(0)
                a, b = load_trio(edges[index].points), load_trio(edges[onward].points)
                prefetch(edges[index], to_next_race * _STATION_BYTES)
                prefetch(row, out.strides[1] + point * _POINT_BYTES)
                x, y, z = coordinates((a - position + (b - a) * fraction) * (np.float32(1.0) / divisor))
                seen = bounded(x * per_x + y * per_y + z * per_z, BOUND)
                if point < points - 1:
                    store_trio_and_gaps(row, 3 * point, 3 * points, seen)
                else:
                    store_trio(row, 3 * point, 3 * points, seen)
                place, divisor = place + stride, divisor + growth
