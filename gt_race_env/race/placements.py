"""Placements, which say where a car starts, and putting a car at one."""

import math
from typing import Any

import numpy as np

from gt_race_env import checks
from gt_race_env.errors import RaceError
from gt_race_env.kernels.jit import Record, inline, kernel
from gt_race_env.kernels.lanes import maximum, minimum, vec
from gt_race_env.physics.chassis import place
from gt_race_env.physics.constants import TICK
from gt_race_env.physics.proximity import LEFT, RIGHT, box_of, least_gap, wall_beside, wall_gap
from gt_race_env.race.state import RUNNING, SAME_STRETCH, Heat, gap_to, model_of, plan_at
from gt_race_env.race.stewards.conduct import clear_record, is_off_course
from gt_race_env.track.locate import station_at

MAX_PLACED_SPEED = 120.0  # m/s
_HALF_CAR = 1.3  # m, half the widest car

PLACEMENT = np.dtype(
    [
        ("s", "f8"),  # m
        ("offset", "f8"),  # m
        ("speed", "f8"),  # m/s
        ("heading", "f8"),  # rad
        ("lane", "f8"),  # adds this share of the room to the left edge (negative: right) to the offset
        ("pace", "f8"),  # adds this share of the safe speed to the speed
    ]
)
PLACEMENT_KEYS = ("s", "offset", "speed", "heading")  # those that describe a car where it is
_LIMITS = {"speed": MAX_PLACED_SPEED, "heading": math.tau, "lane": 10.0, "pace": 1.5}
_KEYS = PLACEMENT.names or ()


def read_placements(cars: Any, names: list[str]) -> np.ndarray:
    """Placements from the caller's list of dicts, one for each of the named cars."""
    if not checks.is_list(cars):
        raise RaceError(f'"cars" must be a list with a dict for each car, such as {{"s": 120.0}}, not {cars!r}.')
    placements = np.zeros(len(names), PLACEMENT)
    for index, (name, given) in enumerate(zip(names, checks.one_each('"cars"', cars, len(names), "cars"), strict=True)):
        checks.mapping(f"the placement of {name}", given, _KEYS)
        if "s" not in given:
            raise RaceError(f'The placement of {name} needs "s", its metres along the centre line.')
        if {"speed", "pace"} <= given.keys():
            raise RaceError(f'The placement of {name} takes "speed" or "pace", not both.')
        for key, value in given.items():
            what, most = f"{key} of {name}" + ", in radians," * (key == "heading"), _LIMITS.get(key)
            placements[key][index] = checks.number(what, value, -most, most) if most else checks.finite(what, value)
    return placements


@kernel
def safe_speed(heat: Heat, s: float) -> float:
    """The speed that every car in the race can carry there, off the racing line."""
    station, speed = station_at(heat.ribbon, s)[0], math.inf
    for index in range(heat.race.size):
        car = heat.cars[index]
        speed = minimum(speed, plan_at(heat, car, station).crowded_speed * math.sqrt(car.grip))
    return speed


@inline
def lane_offset(heat: Heat, s: float, lane: float) -> float:
    station = heat.ribbon.stations[station_at(heat.ribbon, s)[0]]
    return lane * maximum((station.left_width if lane > 0.0 else station.right_width) - _HALF_CAR, 0.0)


@kernel
def put_car(heat: Heat, index: int, progress: float, offset: float, speed: float, heading: float) -> None:
    """Begin a car's episode at this many metres past the start line."""
    car, race, length = heat.cars[index], heat.race, heat.ribbon.length
    place(car, model_of(heat, index), heat.ribbon, progress, offset, speed, heading)
    car.status, car.first_step = RUNNING, race.step
    car.line_crossings = round((progress - car.s) / length)
    car.progress = car.progress_before = car.furthest = car.line_crossings * length + car.s
    car.laps = car.laps_before = max(car.line_crossings, 0)
    car.furthest_tick, car.lap_start = race.tick, race.tick * TICK
    car.lap_valid = progress <= 0.0 and race.tick == 0  # a lap begun part of the way round sets no time
    car.went_off = is_off_course(car)
    clear_record(heat, car)


@inline
def note_obstruction(heat: Heat, order: Record) -> None:
    """Note in `order` a car that is inside something, and the car that it is inside or -1 for a wall."""
    for index in range(heat.race.size - 1, -1, -1):
        car, model = heat.cars[index], model_of(heat, index)
        station, box = heat.ribbon.stations[car.station], box_of(car, model)
        for other_index in range(index):
            other = heat.cars[other_index]
            gap = least_gap(box, box_of(other, model_of(heat, other_index)), vec(0.0, 0.0, 0.0))
            if gap < 0.0 and abs(gap_to(heat, car, other)) < SAME_STRETCH:
                order.blocked, order.blocker = index, other_index
        in_wall = not -station.right_wall < car.offset < station.left_wall
        for side in (LEFT, RIGHT):
            in_wall |= wall_gap(box, wall_beside(car, model, heat.ribbon, side)) < 0.0
        if in_wall:
            order.blocked, order.blocker = index, -1
