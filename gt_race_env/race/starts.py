"""Where cars start: the three kinds of start, and placements that the caller gives."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gt_race_env import checks
from gt_race_env.errors import RaceError
from gt_race_env.kernels.jit import Records, entry, inline
from gt_race_env.kernels.lanes import vec
from gt_race_env.physics.chassis import place
from gt_race_env.physics.proximity import LEFT, RIGHT, box_of, least_gap, wall_beside, wall_gap
from gt_race_env.race.neighbours import relink
from gt_race_env.race.state import RUNNING, SAME_STRETCH, Heat, World, gap_to, heat_of, model_of
from gt_race_env.race.stewards.conduct import clear_record, is_off_course
from gt_race_env.race.timing import update_order
from gt_race_env.track.ribbon import Track

MAX_PLACED_SPEED = 120.0  # m/s
LEAST_LAP_PER_CAR = 16.0  # m; every kind of start fits in this
_POLE = 6.0  # m behind the line
_GRID_GAP = 8.0  # m from one slot to the next, on alternate sides
_ROLLING_GAP = 12.0
_ROLLING_SPEED = 25.0  # m/s
_GRID_LANE = 0.45  # of the room to the edge
_SPREAD_GAP = 40.0  # m, where the lap has room for it
_SPREAD_LANE = 0.7
_SPREAD_PACE = (0.6, 0.9)  # of the built-in driver's speed off the racing line
_HALF_CAR = 1.3  # m, half the widest car

PLACEMENT = np.dtype([("s", "f8"), ("offset", "f8"), ("speed", "f8"), ("heading", "f8")])
PLACEMENT_KEYS = ("s", "offset", "speed", "heading")


class Venue(NamedTuple):
    """What a start needs to know about the track."""

    track: Track
    safe_speed: np.ndarray  # m/s by station, which every car in the field can carry off the racing line

    def placements(self, s: np.ndarray, lane: np.ndarray, pace: Any) -> np.ndarray:
        """Cars at `s`, a share `lane` of the way to the left edge (negative: right), at a share of the safe speed."""
        stations = self.track.stations
        index = np.floor(s / self.track.spacing).astype(np.intp) % len(stations)
        room = np.where(lane > 0, stations["left_width"][index], stations["right_width"][index]) - _HALF_CAR
        placements = np.zeros(len(s), PLACEMENT)
        placements["s"], placements["offset"] = s, lane * np.maximum(room, 0.0)
        placements["speed"] = pace * self.safe_speed[index]
        return placements


Start = Callable[[Venue, int, np.random.Generator], np.ndarray]


def _two_columns(venue: Venue, count: int, gap: float, pace: float) -> np.ndarray:
    slot = np.arange(count)
    return venue.placements(-_POLE - gap * slot, _GRID_LANE * (1 - 2 * (slot % 2)), pace)


def grid(venue: Venue, count: int, random: np.random.Generator) -> np.ndarray:
    return _two_columns(venue, count, _GRID_GAP, 0.0)


def rolling(venue: Venue, count: int, random: np.random.Generator) -> np.ndarray:
    placements = _two_columns(venue, count, _ROLLING_GAP, 1.0)
    placements["speed"] = min(placements["speed"].min(), _ROLLING_SPEED)
    return placements


def spread(venue: Venue, count: int, random: np.random.Generator) -> np.ndarray:
    length = venue.track.length
    gap = min(_SPREAD_GAP, length / count)
    where, lane, pace = random.random((3, count))
    s = where * (length - gap * count) + gap * where.argsort().argsort() + random.random() * length
    slowest, fastest = _SPREAD_PACE
    return venue.placements(s % length, _SPREAD_LANE * (2 * lane - 1), slowest + (fastest - slowest) * pace)


STARTS: dict[str, Start] = {"grid": grid, "rolling": rolling, "spread": spread}


def read_placements(cars: Any, names: list[str]) -> np.ndarray:
    """Placements from the caller's list of dicts, one for each of the named cars."""
    if not checks.is_list(cars):
        raise RaceError(f'"cars" must be a list with a dict for each car, such as {{"s": 120.0}}, not {cars!r}.')
    placements = np.zeros(len(names), PLACEMENT)
    for index, (name, given) in enumerate(zip(names, checks.one_each('"cars"', cars, len(names), "cars"), strict=True)):
        checks.mapping(f"the placement of {name}", given, PLACEMENT_KEYS)
        if "s" not in given:
            raise RaceError(f'The placement of {name} needs "s", its metres along the centre line.')
        placements[index] = tuple(checks.finite(f"{key} of {name}", given.get(key, 0.0)) for key in PLACEMENT_KEYS)
        checks.number(f"heading of {name}, in radians,", given.get("heading", 0.0), -math.tau, math.tau)
        checks.number(f"speed of {name}", given.get("speed", 0.0), -MAX_PLACED_SPEED, MAX_PLACED_SPEED)
    return placements


@inline
def _first_obstruction(heat: Heat) -> tuple[int, int]:
    for index in range(heat.race.size):
        car, model = heat.cars[index], model_of(heat, index)
        station, box = heat.ribbon.stations[car.station], box_of(car, model)
        if not -station.right_wall < car.offset < station.left_wall:
            return index, -1
        for side in (LEFT, RIGHT):
            if wall_gap(box, wall_beside(car, model, heat.ribbon, side)) < 0.0:
                return index, -1
        for other_index in range(index):
            other = heat.cars[other_index]
            gap = least_gap(box, box_of(other, model_of(heat, other_index)), vec(0.0, 0.0, 0.0))
            if gap < 0.0 and abs(gap_to(heat, car, other)) < SAME_STRETCH:
                return index, other_index
    return -1, -1


@entry
def line_up(world: World, placements: Records) -> tuple[int, int]:
    """Put zeroed cars at their places in the world's only race.

    Returns a car that is inside something, and the car that it is inside or -1 for a wall; or -1 twice.
    """
    heat = heat_of(world, 0)
    for index in range(heat.race.size):
        car, start = heat.cars[index], placements[index]
        model = model_of(heat, index)
        car.half_length, car.radius, car.queue_row = model.half_size[0], model.radius, -1
        heat.race.by_s[index] = heat.race.by_place[index] = index
        place(car, model, heat.ribbon, start.s, start.offset, start.speed, start.heading)
        car.number, car.status = index, RUNNING
        car.line_crossings = -1 if start.s < 0.0 else 0
        car.progress = car.progress_before = car.furthest = car.line_crossings * heat.ribbon.length + car.s
        car.lap_valid = start.s <= 0.0  # a lap begun part of the way round sets no time
        car.went_off = is_off_course(car)
        clear_record(heat, car)
    relink(heat)
    update_order(heat)
    return _first_obstruction(heat)


def within_one_lap(placements: np.ndarray, length: float) -> np.ndarray:
    """A copy whose `s` is less than a lap from the start line, on the side that it was given."""
    wrapped = placements.copy()
    wrapped["s"] = np.fmod(placements["s"], length)
    return wrapped
