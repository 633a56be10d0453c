"""The `car` group: what a driver feels of their own car."""

import math

import numpy as np

from gt_race_env.kernels.jit import entry
from gt_race_env.kernels.lanes import quad, sqrt
from gt_race_env.kernels.maths import arctan, dot
from gt_race_env.kernels.memory import CACHE_LINE, prefetch
from gt_race_env.kernels.packs import load
from gt_race_env.race.state import World, heat_of
from gt_race_env.task.groups.base import FeatureGroup, fetch_later_car, frame_of, put, put_vector, put_wheels, seen_from
from gt_race_env.track.locate import section_at

FORWARD_SPEED_SCALE = 50.0  # m/s
SIDEWAYS_SPEED_SCALE = 10.0  # m/s, also upwards
ACCELERATION_SCALE = 20.0  # m/s²
TYRE_LOAD_SCALE = 5000.0  # N
SLIP_ANGLE_SCALE = 0.2  # rad
INCLINATION_SCALE = 0.2  # rise per metre


class CarGroup(FeatureGroup, frozen=True):
    def features(self) -> dict[str, int]:
        return {
            "velocity": 3,
            "acceleration": 3,
            "angular_velocity": 3,
            "tyre_load": 4,
            "slip_angle": 4,
            "lap_progress": 2,
            "inclination": 2,
            "heading": 2,
            "wall_contact": 1,
            "off_course": 1,
            "steering": 1,
            "throttle": 1,
            "brake": 1,
        }

    def write(self, world: World, observers: np.ndarray, out: np.ndarray, column: int) -> None:
        _write(world, observers, out, column)


@entry
def _write(world: World, observers: np.ndarray, out: np.ndarray, first_column: int) -> None:
    speed_scale = quad(FORWARD_SPEED_SCALE, SIDEWAYS_SPEED_SCALE, SIDEWAYS_SPEED_SCALE, 1.0)
    for race_index in range(len(world.races)):
        heat = heat_of(world, race_index)
        for slot in range(len(observers)):
            car, row = heat.cars[observers[slot]], out[race_index, slot]
            fetch_later_car(car)
            for line in range(3):
                prefetch(row, 2 * out.strides[1] + line * CACHE_LINE)
            frame, road = frame_of(car), section_at(heat.ribbon, car.station, car.fraction)
            lap_angle = math.tau * car.s / heat.ribbon.length
            along, across = dot(frame.forward, road.tangent), dot(frame.forward, road.left)
            level = sqrt(along * along + across * across) + 1e-12

            column = put_vector(row, first_column, seen_from(frame, load(car.velocity)) / speed_scale)
            column = put_vector(row, column, seen_from(frame, load(car.acceleration)) / ACCELERATION_SCALE)
            column = put_vector(row, column, seen_from(frame, load(car.angular_velocity)))
            column = put_wheels(row, column, load(car.tyre_load) / TYRE_LOAD_SCALE)
            column = put_wheels(row, column, arctan(load(car.lateral_slip)) / SLIP_ANGLE_SCALE)
            for value in (
                math.sin(lap_angle),
                math.cos(lap_angle),
                road.slope / INCLINATION_SCALE,
                road.bank / INCLINATION_SCALE,
                across / level,
                along / level,
                1.0 if car.wall_time > 0.0 else 0.0,
                1.0 if car.went_off else 0.0,
                car.steering,
                car.throttle,
                car.brake,
            ):
                column = put(row, column, value)
