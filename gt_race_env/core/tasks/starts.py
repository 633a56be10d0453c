"""The starts that only the named tasks use. Each is a `start` function, as a user would write one."""

import numpy as np

from gt_race_env.race.starts import RUN_UP
from gt_race_env.track.ribbon import Track

Placements = list[dict[str, float]]

_CLOSE_LANE = 0.5  # of the room to the edge
_CLOSE_GAP = (7.0, 15.0)  # m from one car to the next
_CLOSE_PACE = (0.75, 0.85)  # of the safe speed
_GRID_LANE = (0.4, 0.6)
_GRID_GAP, _ROLLING_GAP = 8.0, 12.0  # m from one slot to the next, on alternate sides
_ROLLING_SPEED = 25.0  # m/s
_SLOW_CORNER = 30.0  # m of radius
_CORNER_APPROACH = (120.0, 220.0)  # m from pole to its apex


def line_astern(track: Track, count: int, random: np.random.Generator) -> Placements:
    """Nose to tail anywhere on the lap, with the first car in front."""
    places = random.uniform(0, track.length) - np.cumsum(random.uniform(*_CLOSE_GAP, count))
    lanes, pace = random.uniform(-_CLOSE_LANE, _CLOSE_LANE, count), random.uniform(*_CLOSE_PACE)
    return [{"s": s, "lane": lane, "pace": pace} for s, lane in zip(places, lanes, strict=True)]


def close_pack(track: Track, count: int, random: np.random.Generator) -> Placements:
    """The same, in any order."""
    placements = line_astern(track, count, random)
    return [placements[slot] for slot in random.permutation(count)]


def before_a_slow_corner(track: Track, count: int, random: np.random.Generator) -> Placements:
    """A standing grid in any order, before any of the circuit's slow corners."""
    slow = [corner for corner in track.corners if abs(corner.curvature) > 1 / _SLOW_CORNER]
    apex = random.choice([corner.apex for corner in slow or track.corners] or [0.0])
    return _shuffled_grid(count, random, apex - random.uniform(*_CORNER_APPROACH), _GRID_GAP, 0.0)


def rolling_grid(track: Track, count: int, random: np.random.Generator) -> Placements:
    """Two columns in any order, rolling up to the line."""
    return _shuffled_grid(count, random, -random.uniform(*RUN_UP), _ROLLING_GAP, _ROLLING_SPEED)


def _shuffled_grid(count: int, random: np.random.Generator, pole: float, gap: float, speed: float) -> Placements:
    slots = random.permutation(count)
    lanes = (1 - 2 * ((slots + random.integers(2)) % 2)) * random.uniform(*_GRID_LANE, count)
    return [{"s": pole - gap * slot, "lane": lane, "speed": speed} for slot, lane in zip(slots, lanes, strict=True)]
