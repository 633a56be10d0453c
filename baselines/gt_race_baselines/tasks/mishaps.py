"""Starts just after a mishap, to learn and to measure how a car rejoins."""

import math

import numpy as np

from gt_race_env import Track

_BODY = 2.8  # m from the centre of any car to its furthest corner, and a little more
_WALL_STATIONS = 3  # either way, over which the nearest wall is taken
_OFF_COURSE = 2.0  # m beyond the kerb, where all four tyres are off
_LANE = 0.6  # of the way to an edge, at most
_SPUN_SPEED = 5.0  # m/s, at most
_RUNNING_WIDE_SPEED, _RUNNING_WIDE_ANGLE = 25.0, 0.3  # m/s and radians, at most
_FIRST_GAP, _GAP = (70.0, 200.0), (30.0, 120.0)  # m back to the next car, which has room to react
_CORNERING, _TOP_SPEED, _STATIONS_AHEAD = 9.0, 35.0, 50  # m/s², m/s; these settle a speed that is safe to start at


def stranded(track: Track, count: int, random: np.random.Generator) -> list[dict[str, float]]:
    """Put the first car off course or on the road, nearly still and at any angle. The others come up behind it."""
    s = random.uniform(0, track.length)
    own = {"s": s, "offset": _offset(track, s, random, off_course=random.random() < 0.5)}
    own |= {"heading": random.uniform(-math.pi, math.pi), "speed": random.uniform(0, _SPUN_SPEED)}
    return [own, *_followers(track, s, count - 1, random)]


def after_a_mishap(track: Track, count: int, random: np.random.Generator) -> list[dict[str, float]]:
    """Start as `stranded` does or, one time in three, still moving along the verge."""
    own, *others = stranded(track, count, random)
    if random.random() < 1 / 3:
        own["offset"] = _offset(track, own["s"], random, off_course=True)
        own["heading"] = random.uniform(-_RUNNING_WIDE_ANGLE, _RUNNING_WIDE_ANGLE)
        own["speed"] = random.uniform(0, min(_RUNNING_WIDE_SPEED, _safe_speed(track, own["s"])))
    return [own, *others]


def _offset(track: Track, s: float, random: np.random.Generator, off_course: bool) -> float:
    """Where a wall leaves no room off course, this is as near to it as a car fits."""
    side, sign = ("left", 1) if random.random() < 0.5 else ("right", -1)
    near = _stations(track, s, -_WALL_STATIONS, _WALL_STATIONS + 1)
    width, kerb = near[f"{side}_width"].max(), near[f"{side}_kerb"].max()
    furthest = max(near[f"{side}_wall"].min() - _BODY, 0.0)
    if not off_course:
        return sign * random.uniform(0, min(_LANE * width, furthest))
    return sign * random.uniform(min(width + kerb + _OFF_COURSE, furthest), furthest)


def _followers(track: Track, s: float, count: int, random: np.random.Generator) -> list[dict[str, float]]:
    gaps = [random.uniform(*(_GAP if number else _FIRST_GAP)) for number in range(count)]
    behind = np.cumsum(gaps) * min(track.length / 2 / max(sum(gaps), 1.0), 1.0)
    return [{"s": each, "speed": _safe_speed(track, each)} for each in ((s - behind) % track.length).tolist()]


def _safe_speed(track: Track, s: float) -> float:
    curvature = np.abs(_stations(track, s, 0, _STATIONS_AHEAD)["curvature"]).max()
    return min(math.sqrt(_CORNERING / max(curvature, 1e-9)), _TOP_SPEED)


def _stations(track: Track, s: float, first: int, end: int) -> np.ndarray:
    here = int(s / track.spacing)
    return track.stations.take(np.arange(here + first, here + end), mode="wrap")
