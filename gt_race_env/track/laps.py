"""Checks that a file's points are one whole lap: no part missing, and no part twice."""

import numpy as np

from gt_race_env.errors import RaceError
from gt_race_env.track.ring import Plan, ahead, distances, turns
from gt_race_env.track.road import describe_place

CLOSING_GAP = 50.0  # m that may always lie between the last point and the first
HEADING_BASE = 10.0  # m over which the direction at the start is measured
RETURN_ANGLE = np.radians(30.0)
OVERRUN_SHARE = 0.25  # of a lap; points that run on past the start by less are dropped
LEAST_HOLE = 100.0  # m
HOLE_RATIO = 5.0  # a hole is this much longer than any ordinary step
HOLE_SHARE = 0.25  # of the lap; long steps that make up more of it are straights
HOLE_MISS = 3.0  # m by which the road, carried straight on, misses the far side of a hole
ALONGSIDE = 0.04  # of a lap; lines that stay this close follow the same road
PASS_SAMPLES = 300
ONE_LAP_ADVICE = (
    "Keep one lap, with its points in driving order. If they list one edge and then the other, put the edges side by "
    "side in the columns left_x, left_y, right_x and right_y."
)


def spread_along(line: Plan, count: int) -> Plan:
    """Evenly spaced points on a line, from its first point to its last."""
    along = distances(np.abs(np.diff(line)))
    return np.interp(np.linspace(0.0, along[-1], count), along, line)


def alongside(one: Plan, other: Plan) -> bool:
    """Whether two lines follow the same road, in either direction."""
    gaps = np.abs(spread_along(one, PASS_SAMPLES)[:, None] - spread_along(other, PASS_SAMPLES))
    return all(np.quantile(gaps.min(axis), 0.95) < ALONGSIDE * np.abs(np.diff(one)).sum() for axis in (0, 1))


def same_way(one: Plan, other: Plan) -> bool:
    """Whether two lines that follow one road do so in the same direction."""
    one, other = spread_along(one, PASS_SAMPLES), spread_along(other, PASS_SAMPLES)
    nearest = np.abs(one[:, None] - other).argmin(axis=1)
    return bool((np.gradient(one) * np.gradient(other)[nearest].conj()).real.sum() >= 0)


def one_lap(points: Plan, reach: float) -> slice:
    """The points before the path passes within `reach` of its start. A logged lap runs on a little further."""
    from_start = points - points[0]
    away = np.abs(from_start) > HEADING_BASE
    if not away.any():
        return slice(None)
    local = from_start / np.exp(1j * np.angle(from_start[away.argmax()]))
    set_off = int((np.abs(from_start) > min(5 * HEADING_BASE, np.abs(from_start).max() / 2)).argmax())
    crossings = set_off + np.flatnonzero((local[set_off:-1].real < 0) & (local[set_off + 1 :].real >= 0))
    before, after = local[crossings], local[crossings + 1]
    beside = before.imag - before.real * (after - before).imag / (after - before).real
    last_away = np.maximum.accumulate(np.where(away, np.arange(len(away)), 0))
    arrival = np.angle(after - local[last_away[crossings]])
    returns = crossings[(np.abs(beside) < reach) & (np.abs(arrival) < RETURN_ANGLE)]
    if not len(returns):
        return slice(None)
    along = distances(np.abs(np.diff(local)))
    laps = along[-1] / along[returns[0] + 1]
    if laps > 1 + OVERRUN_SHARE:
        raise RaceError(f"The points go round {laps:.1f} times. {ONE_LAP_ADVICE}")
    return slice(returns[0] + 1)


def check_once_round(points: Plan) -> None:
    """Refuse points that come back to the start part of the way through, and then follow the same road again."""
    for passes in (2, 3):
        path = spread_along(points, passes * PASS_SAMPLES)
        earliest, latest = round(0.75 * PASS_SAMPLES), round(1.25 * PASS_SAMPLES)
        away = np.abs(path[earliest:latest] - path[0])
        split = earliest + int(away.argmin())
        if away.min() < ALONGSIDE * np.abs(np.diff(path[:split])).sum() and alongside(path[:split], path[split:]):
            raise RaceError(f"The points go round {passes} times. {ONE_LAP_ADVICE}")


def check_whole(points: Plan, closed: bool) -> None:
    """Refuse a lap with a stretch missing, at its end or anywhere else. `closed` says that the file joins the ends."""
    chords = ahead(points) - points
    lengths, turn = np.abs(chords), np.abs(turns(chords))
    longest_first = np.sort(lengths)[::-1]
    jumps = (longest_first[:-1] > np.maximum(LEAST_HOLE, HOLE_RATIO * longest_first[1:])) & (
        np.cumsum(longest_first[:-1]) < HOLE_SHARE * lengths.sum()
    )
    outsize = lengths >= longest_first[:-1][jumps].min(initial=np.inf)
    if not closed and (outsize[-1] or lengths[-1] > max(CLOSING_GAP, 2 * lengths[:-1].max())):
        raise open_path(lengths[-1])
    # A straight that is given by its two ends meets the road with no more of a turn than the points beside it have.
    kink = np.maximum(turn - ahead(turn, -1), ahead(turn) - ahead(turn, 2))
    for index in np.flatnonzero((outsize & (kink * lengths > HOLE_MISS))[:-1]):
        raise RaceError(
            f"The path is open: {lengths[index]:,.0f} m have no points, after {describe_place(points[index])}. "
            "Add the missing points or, if the road is straight there, a few along it."
        )


def open_path(gap: float) -> RaceError:
    return RaceError(
        f"The path is open: its last point is {gap:,.0f} m from its first. A track must be a closed loop. Add the "
        "missing points or, if a straight joins the ends, repeat the first point at the end."
    )
