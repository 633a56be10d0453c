"""The `lidar` group: ranges to walls and cars, seen from above.

The beams are followed together from one cross-section of the track to the next. Those that fit through a
cross-section are always a run of neighbours, so each wall segment only has to take beams off that run's two ends.
A beam therefore never leaves the car's own stretch, even where another crosses it.
"""

import functools
import math
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta

from gt_race_env.kernels.jit import Record, entry, inline
from gt_race_env.kernels.lanes import Quad, Vec, clamp, maximum, minimum, quad, sqrt, vec
from gt_race_env.kernels.maths import dot
from gt_race_env.kernels.packs import load
from gt_race_env.race.state import World, gap_to, heat_of, is_solid, model_of
from gt_race_env.task.groups.base import FeatureGroup, level_forward
from gt_race_env.track.locate import Ribbon, blend, following

FULL_CIRCLE = 360.0  # degrees
_OVERHANG = 5.0  # car radii of centre line that a car's body can span, inside the tightest bend


class Fan(NamedTuple):
    """The beams' directions in the car frame, from right to left."""

    x: np.ndarray
    y: np.ndarray
    first_angle: float  # rad
    angle_step: float  # rad


class Sensor(NamedTuple):
    """Where the beams start, and the car's level axes."""

    origin: Vec
    forward: Vec
    left: Vec
    reach: float  # m


class LidarGroup(FeatureGroup, frozen=True):
    lidar_beams: Annotated[int, Meta(ge=1, le=4096)] = 72
    lidar_fov_degrees: Annotated[float, Meta(ge=10, le=FULL_CIRCLE)] = 216.0
    lidar_range: Annotated[float, Meta(ge=1, le=1000)] = 100.0  # m

    def features(self) -> dict[str, int]:
        return {"lidar": self.lidar_beams}

    def write(self, world: World, observers: np.ndarray, out: np.ndarray, column: int) -> None:
        _write(world, observers, out, column, self.lidar_range, *_fan(self.lidar_beams, self.lidar_fov_degrees))


@functools.lru_cache(maxsize=16)
def _fan(beams: int, degrees: float) -> Fan:
    gaps = beams if degrees == FULL_CIRCLE else max(beams - 1, 1)  # a circle's two ends would be one beam
    step = math.radians(degrees) / gaps
    angles = step * (np.arange(beams) - (beams - 1) / 2)
    return Fan(np.cos(angles), np.sin(angles), float(angles[0]), step)


@inline
def _gate(sensor: Sensor, station: Record, way: int) -> Quad:
    """A cross-section's ends in the car frame, as x, y on the left and x, y on the right of a beam going `way`."""
    left, right = station.left_wall, -station.right_wall
    offsets = quad(left, left, right, right) if way > 0 else quad(right, right, left, left)
    x = station.x - sensor.origin.x - offsets * station.tangent_y
    y = station.y - sensor.origin.y + offsets * station.tangent_x
    forward, leftward = sensor.forward, sensor.left
    return x * quad(forward.x, leftward.x, forward.x, leftward.x) + y * quad(
        forward.y, leftward.y, forward.y, leftward.y
    )


@inline
def _range_to_line(fan: Fan, beam: np.uintp, x: float, y: float, run_x: float, run_y: float) -> float:
    """Metres along a beam to the line that runs through a point."""
    return (x * run_y - y * run_x) / (fan.x[beam] * run_y - fan.y[beam] * run_x)


@inline
def _scan_walls(
    sensor: Sensor, fan: Fan, ribbon: Ribbon, start: int, way: int, low: int, high: int, ranges: np.ndarray
) -> float:
    """Follow beams `low` up to `high` along the track (`way` 1) or against it (-1). Returns the metres passed."""
    count, per_metre = len(ribbon.stations), 1.0 / sensor.reach
    index = start if way > 0 else following(ribbon, start)
    gate, passed = _gate(sensor, ribbon.stations[index], way), 0
    while low < high and passed < count:
        passed += 1
        index = following(ribbon, index) if way > 0 else (index if index > 0 else count) - 1
        station = ribbon.stations[np.uintp(index)]
        previous, gate = gate, _gate(sensor, station, way)
        run = gate - previous
        while low < high and fan.x[np.uintp(high - 1)] * gate.y < fan.y[np.uintp(high - 1)] * gate.x:
            high -= 1
            metres = _range_to_line(fan, np.uintp(high), gate.x, gate.y, run.x, run.y)
            ranges[np.uintp(high)] = clamp(metres * per_metre, 0.0, 1.0)
        while low < high and fan.x[np.uintp(low)] * gate.w > fan.y[np.uintp(low)] * gate.z:
            metres = _range_to_line(fan, np.uintp(low), gate.z, gate.w, run.z, run.w)
            ranges[np.uintp(low)] = clamp(metres * per_metre, 0.0, 1.0)
            low += 1
        beyond = (station.x - sensor.origin.x) * station.tangent_x + (station.y - sensor.origin.y) * station.tangent_y
        if way * beyond > sensor.reach:
            break
    for beam in range(low, high):
        ranges[np.uintp(beam)] = 1.0
    return passed * ribbon.spacing


@inline
def _scan_car(sensor: Sensor, fan: Fan, other: Record, model: Record, ranges: np.ndarray) -> None:
    """Shorten the beams that meet another car's outline."""
    apart = load(other.position) - sensor.origin
    x, y = dot(apart, sensor.forward), dot(apart, sensor.left)
    if x * x + y * y > (sensor.reach + model.radius) ** 2:
        return
    nose = level_forward(other)
    cosine, sine = dot(nose, sensor.forward), dot(nose, sensor.left)
    along, across = x * cosine + y * sine, y * cosine - x * sine
    half_length, half_width = model.half_size[0], model.half_size[1]
    sides = quad(along - half_length, along + half_length, across - half_width, across + half_width) / sensor.reach
    # Only beams that pass through the circle round the car are tried.
    spread = minimum(model.radius / sqrt(maximum(x * x + y * y - model.radius**2, 1e-9)), math.pi)
    bearing, per_angle = math.atan2(y, x) - fan.first_angle, 1.0 / fan.angle_step
    for turn in (-math.tau, 0.0, math.tau):
        low, high = math.ceil((bearing + turn - spread) * per_angle), math.floor((bearing + turn + spread) * per_angle)
        for index in range(max(low, 0), min(high + 1, len(ranges))):
            beam = np.uintp(index)
            lengthways, sideways = fan.x[beam] * cosine + fan.y[beam] * sine, fan.y[beam] * cosine - fan.x[beam] * sine
            meets = sides / quad(lengthways, lengthways, sideways, sideways)
            enters = maximum(minimum(meets.x, meets.y), minimum(meets.z, meets.w))
            leaves = minimum(maximum(meets.x, meets.y), maximum(meets.z, meets.w))
            # A ghost looks out of a car that it is inside.
            ranges[beam] = minimum(enters if 0.0 <= enters <= leaves else 1.0, ranges[beam])


@entry
def _write(
    world: World,
    observers: np.ndarray,
    out: np.ndarray,
    column: int,
    reach: float,
    beam_x: np.ndarray,
    beam_y: np.ndarray,
    first_angle: float,
    angle_step: float,
) -> None:
    fan, beams = Fan(beam_x, beam_y, first_angle, angle_step), len(beam_x)
    for race_index in range(len(world.races)):
        heat = heat_of(world, race_index)
        ribbon = heat.ribbon
        for slot in range(len(observers)):
            car, ranges = heat.cars[observers[slot]], out[race_index, slot, column : column + beams]
            forward = level_forward(car)
            sensor = Sensor(load(car.position), forward, vec(-forward.y, forward.x, 0.0), reach)
            a, b = ribbon.stations[car.station], ribbon.stations[following(ribbon, car.station)]
            road = vec(
                blend(a.tangent_x, b.tangent_x, car.fraction), blend(a.tangent_y, b.tangent_y, car.fraction), 0.0
            )
            road_x, road_y = dot(road, sensor.forward), dot(road, sensor.left)

            ahead = behind = 0.0  # m of centre line that beams reach
            low = 0
            while low < beams:
                onward, high = beam_x[low] * road_x + beam_y[low] * road_y > 0.0, low + 1
                while (
                    high < beams and (beam_x[np.uintp(high)] * road_x + beam_y[np.uintp(high)] * road_y > 0.0) == onward
                ):
                    high += 1
                passed = _scan_walls(sensor, fan, ribbon, car.station, 1 if onward else -1, low, high, ranges)
                ahead, behind = (maximum(ahead, passed), behind) if onward else (ahead, maximum(behind, passed))
                low = high

            for index in range(heat.race.size):
                other, model = heat.cars[index], model_of(heat, index)
                gap, overhang = gap_to(heat, car, other), _OVERHANG * model.radius
                if -behind - overhang < gap < ahead + overhang and index != observers[slot] and is_solid(other):
                    _scan_car(sensor, fan, other, model, ranges)
