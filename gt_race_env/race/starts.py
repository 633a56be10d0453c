"""The formations in which cars start, and the starts and scenarios that users name."""

import math
from typing import NamedTuple

import numpy as np

from gt_race_env.kernels.jit import Record, Records, inline, kernel
from gt_race_env.kernels.lanes import minimum
from gt_race_env.race.draws import below, uniform
from gt_race_env.race.placements import safe_speed
from gt_race_env.race.state import Heat

LEAST_LAP_PER_CAR = 16.0  # m; every formation fits in this
_POLE = 6.0  # m behind the line
_GRID_GAP = 8.0  # m from one slot to the next, on alternate sides
_ROLLING_GAP = 12.0
_ROLLING_SPEED = 25.0  # m/s
_GRID_LANE = 0.45  # of the room to the edge
_GRID_SCATTER = 0.08  # m along the road, each way
_GRID_LANE_SCATTER = 0.04
RUN_UP = (5.0, 40.0)  # m from the first car to the line, for a flying lap
_FLYING_PACE = (0.9, 1.0)  # of the safe speed
_FLYING_LANE = 0.5
_SPREAD_GAP = 40.0  # m, where the lap has room for it
_SPREAD_PACE = (0.6, 0.9)  # of the safe speed
PACK_GAP = (12.0, 35.0)  # m between consecutive cars
PACK_LANE = 0.7
PACK_PACE = (0.7, 0.95)
_PACE_SCATTER = 0.05
_TOW_GAP = (12.0, 25.0)
_TOW_LANE = 0.35
_CORNER_APPROACH = (120.0, 220.0)  # m from the front of the pack to the apex
_STRAIGHT_RUN_UP = 30.0  # m from the corner that begins the straight to the last car

GRID, ROLLING, SHUFFLED_GRID, FLYING, SPREAD, PACK, CHASE, SLIPSTREAM, CHICANE, RESTART, GIVEN = range(11)
STARTS = {
    "grid": GRID,
    "rolling": ROLLING,
    "spread": SPREAD,
    "shuffled_grid": SHUFFLED_GRID,
    "flying_lap": FLYING,
    "pack": PACK,
    "chase": CHASE,
}


class Scenario(NamedTuple):
    formation: int
    bots: int | None  # None takes all of the env's bots


SCENARIOS = {
    "alone": Scenario(SPREAD, 0),
    "traffic_1": Scenario(PACK, 1),
    "traffic_2": Scenario(PACK, 2),
    "traffic_3": Scenario(PACK, 3),
    "traffic_7": Scenario(PACK, 7),
    "grid": Scenario(SHUFFLED_GRID, None),
    "slipstream": Scenario(SLIPSTREAM, 1),
    "chicane": Scenario(CHICANE, 3),
    "restart": Scenario(RESTART, None),
}


@inline
def _two_columns(heat: Heat, spots: Records, rolling: bool) -> None:
    race, speed = heat.race, _ROLLING_SPEED if rolling else 0.0
    for slot in range(race.size):
        spot = spots[slot]
        spot.s = uniform(race, -_GRID_SCATTER, _GRID_SCATTER) - _POLE - slot * (_ROLLING_GAP if rolling else _GRID_GAP)
        spot.lane = uniform(race, -_GRID_LANE_SCATTER, _GRID_LANE_SCATTER) + _GRID_LANE * (1 - 2 * (slot % 2))
        speed = minimum(speed, safe_speed(heat, spot.s))
    for slot in range(race.size):
        spots[slot].speed = speed


@inline
def _flying(heat: Heat, spots: Records) -> None:
    race = heat.race
    front, pace = -uniform(race, *RUN_UP), uniform(race, *_FLYING_PACE)
    for slot in range(race.size):
        spot = spots[slot]
        spot.s, spot.lane, spot.pace = front - slot * _ROLLING_GAP, uniform(race, -_FLYING_LANE, _FLYING_LANE), pace


@inline
def _spread(heat: Heat, spots: Records) -> None:
    """The gaps are exponential, as those between uniform points are, with a least size."""
    race, length, total = heat.race, heat.ribbon.length, 0.0
    for slot in range(race.size):
        total += 1e-9 - math.log(1.0 - uniform(race, 0.0, 1.0))
        spots[slot].s = total
    gap, shift = minimum(_SPREAD_GAP, length / race.size), uniform(race, 0.0, length)
    for slot in range(race.size):
        spot = spots[slot]
        spot.s = (spot.s / total * (length - gap * race.size) + gap * slot + shift) % length
        spot.lane, spot.pace = uniform(race, -PACK_LANE, PACK_LANE), uniform(race, *_SPREAD_PACE)


@inline
def _pack(heat: Heat, spots: Records, formation: int, circuit: Record) -> None:
    """Cars at much the same pace, with the first spot at the back."""
    race, length, in_line = heat.race, heat.ribbon.length, formation == SLIPSTREAM
    least_gap, most_gap = _TOW_GAP if in_line else PACK_GAP
    pace, tow_lane, span = uniform(race, *PACK_PACE), uniform(race, -_TOW_LANE, _TOW_LANE), 0.0
    for slot in range(race.size):
        spot = spots[slot]
        span += minimum(uniform(race, least_gap, most_gap), length / race.size) if slot else 0.0
        spot.s, spot.pace = span, pace - uniform(race, 0.0, _PACE_SCATTER)
        spot.lane = tow_lane if in_line else uniform(race, -PACK_LANE, PACK_LANE)
    front = uniform(race, 0.0, length)
    if in_line:
        front = circuit.straight_start + _STRAIGHT_RUN_UP + span
    elif formation == CHICANE:
        front = circuit.chicane_entry - uniform(race, *_CORNER_APPROACH)
    for slot in range(race.size):
        spots[slot].s += front % length - span  # a pack that spans the line stays on one lap


@kernel
def form_up(heat: Heat, formation: int, circuit: Record, spots: Records, slots: np.ndarray) -> None:
    """Fill zeroed `spots`. `slots` has each car's spot, and is shuffled if the formation has any order."""
    if formation <= SHUFFLED_GRID:
        _two_columns(heat, spots, formation == ROLLING)
    elif formation == FLYING:
        _flying(heat, spots)
    elif formation == SPREAD:
        _spread(heat, spots)
    else:
        _pack(heat, spots, formation, circuit)
    if formation in (GRID, ROLLING, FLYING, SLIPSTREAM):
        return
    shuffled = heat.race.driven if formation == CHASE else heat.race.size
    for last in range(1, shuffled):
        other = below(heat.race, last + 1)
        slots[last], slots[other] = slots[other], slots[last]
