"""The `traffic` group: the nearest cars in the track's frame, where a bend does not hide who is in whose way."""

from typing import Annotated

import numpy as np
from msgspec import Meta

from gt_race_env.kernels.jit import Record, Records, entry, inline
from gt_race_env.kernels.lanes import clamp, maximum, minimum, sqrt
from gt_race_env.kernels.masks import has_member
from gt_race_env.kernels.packs import load
from gt_race_env.race.state import MAX_CARS, Heat, World, gap_to, heat_of, model_of
from gt_race_env.task.groups.base import FeatureGroup, frame_of, put
from gt_race_env.track.locate import blend, following

SIGHT_AHEAD = 150.0  # m along the centre line: about what a gt3 needs to stop from top speed
SIGHT_BEHIND = 50.0  # m, the length of a wake
GAP_SCALE = 50.0  # m
HALF_NEAR = 4.0  # m between bumpers, at which nearness is a half
OFFSET_SCALE = 4.0  # m
ALONG_SCALE = 10.0  # m/s
ACROSS_SCALE = 5.0  # m/s
OVERLAP_MARGIN = 1.0  # m of clear road between two lanes, over which their overlap falls to 0
BRAKING_SCALE = 10.0  # m/s²
MOST_BRAKING = 30.0  # m/s², beyond any car
LEAST_ROOM = 0.5  # m in which to brake
ENTRY_SIZE = 14

Count = Annotated[int, Meta(ge=0, le=MAX_CARS - 1)]

# A car in the frame of the road abreast of it.
_POSE = np.dtype(
    [
        ("tangent_x", "f8"),
        ("tangent_y", "f8"),
        ("along", "f8"),  # m/s
        ("across", "f8"),  # m/s to the left
        ("sine", "f8"),  # this and the next: of its heading to the left
        ("cosine", "f8"),
        ("half_along", "f8"),  # m; this and the next are how far its body reaches from its centre
        ("half_across", "f8"),
    ]
)


class TrafficGroup(FeatureGroup, frozen=True):
    traffic_ahead: Count = 4
    traffic_behind: Count = 2

    def features(self) -> dict[str, int]:
        return {
            "traffic_contact": 1,
            "traffic_slipstream": 1,
            "traffic_ahead": self.traffic_ahead * ENTRY_SIZE,
            "traffic_behind": self.traffic_behind * ENTRY_SIZE,
        }

    def write(self, world: World, observers: np.ndarray, out: np.ndarray, column: int) -> None:
        _write(world, observers, out, column, self.traffic_ahead, self.traffic_behind, np.empty(MAX_CARS, _POSE))


@inline
def _find_pose(heat: Heat, index: int, pose: Record) -> None:
    car, size = heat.cars[index], model_of(heat, index).half_size
    a, b = heat.ribbon.stations[car.station], heat.ribbon.stations[following(heat.ribbon, car.station)]
    x, y = blend(a.tangent_x, b.tangent_x, car.fraction), blend(a.tangent_y, b.tangent_y, car.fraction)
    per_length = 1.0 / sqrt(x * x + y * y)
    x, y = x * per_length, y * per_length
    velocity, nose = load(car.velocity), frame_of(car).forward
    per_level = 1.0 / (sqrt(nose.x * nose.x + nose.y * nose.y) + 1e-12)
    pose.tangent_x, pose.tangent_y = x, y
    pose.along, pose.across = velocity.x * x + velocity.y * y, velocity.y * x - velocity.x * y
    pose.cosine, pose.sine = (nose.x * x + nose.y * y) * per_level, (nose.y * x - nose.x * y) * per_level
    pose.half_along = size[0] * abs(pose.cosine) + size[1] * abs(pose.sine)
    pose.half_across = size[0] * abs(pose.sine) + size[1] * abs(pose.cosine)


@inline
def _put_car(row: np.ndarray, column: int, car: Record, other: Record, poses: Records, gap: float, way: float) -> int:
    """`gap` is along the centre line, and `way` is 1 for a car ahead and -1 for one behind."""
    own, theirs = poses[car.number], poses[other.number]
    # The inside of a bend is shorter than the centre line, by the offset times the angle that the road turns through.
    turned = own.tangent_x * theirs.tangent_y - own.tangent_y * theirs.tangent_x
    gap -= 0.5 * (car.offset + other.offset) * turned
    room = maximum(abs(gap) - own.half_along - theirs.half_along, 0.0)
    beside = abs(other.offset - car.offset) - own.half_across - theirs.half_across
    closing = maximum(way * (own.along - theirs.along), 0.0)
    for value in (
        1.0,
        gap * (1.0 / GAP_SCALE),
        HALF_NEAR / (HALF_NEAR + room),
        (other.offset - car.offset) * (1.0 / OFFSET_SCALE),
        (theirs.along - own.along) * (1.0 / ALONG_SCALE),
        (theirs.across - own.across) * (1.0 / ACROSS_SCALE),
        clamp(1.0 - beside * (1.0 / OVERLAP_MARGIN), 0.0, 1.0),
        minimum(0.5 * closing * closing / maximum(room, LEAST_ROOM), MOST_BRAKING) * (1.0 / BRAKING_SCALE),
        theirs.sine,
        theirs.cosine,
        1.0 if other.team == car.team else 0.0,
        other.steering,
        other.throttle,
        other.brake,
    ):
        column = put(row, column, value)
    return column


@entry
def _write(
    world: World, observers: np.ndarray, out: np.ndarray, first_column: int, ahead: int, behind: int, poses: Records
) -> None:
    for race_index in range(len(world.races)):
        heat = heat_of(world, race_index)
        for index in range(heat.race.size if heat.race.size > 1 else 0):
            _find_pose(heat, index, poses[index])
        for slot in range(len(observers)):
            car, row = heat.cars[observers[slot]], out[race_index, slot]
            start = put(row, put(row, first_column, car.cars_hit != 0), car.slipstream)
            listed = 1 << car.number
            for way, count, sight in ((1.0, ahead, SIGHT_AHEAD), (-1.0, behind, SIGHT_BEHIND)):
                entries, column, other = row[start : start + count * ENTRY_SIZE], 0, car
                for index in range(len(entries)):
                    entries[index] = 0.0
                while column < len(entries):
                    other = heat.cars[other.next_ahead if way > 0.0 else other.next_behind]
                    gap = gap_to(heat, car, other)
                    if has_member(listed, other.number) or not 0.0 <= way * gap <= sight:
                        break
                    listed |= 1 << other.number
                    column = _put_car(entries, column, car, other, poses, gap, way)
                start += len(entries)
