"""The racing line: the path of least curvature between the track's edges, weighted to where it costs time.

A first pass minimises squared curvature everywhere alike. A second counts it only as far as a typical racing car
would be using its grip there, so the line stops straightening kinks that are flat out and opens up the corners.
"""

import weakref
from typing import NamedTuple

import numpy as np

from gt_race_env.track.ribbon import Track
from gt_race_env.track.ring import BandSolver, Floats, Plan, ahead, blur, gentle_below, turns

LENGTH_WEIGHT = 3e-6  # 1/m²: a metre of path costs as much as a metre of bend with this squared curvature
TYPICAL_GRIP = 15.0  # m/s²
TYPICAL_ACCELERATION = 3.0  # m/s²; how fast speed is taken to rise with the distance from a corner
TYPICAL_TOP_SPEED = 80.0  # m/s
STRAIGHT_WEIGHT = 0.05  # what curvature costs where no grip is in use, relative to where all of it is
WEIGHT_BLUR = 8  # stations either way
CURVATURE_BLUR = 2  # stations either way
LEAST_ROOM = 1e-3  # m between the two bounds, where the margin leaves none
FIRST_BARRIER, LAST_BARRIER, BARRIER_DECAY = 1e-4, 1e-11, 0.4
SETTLED = 0.01  # m; the search ends when no point moves further than this
MAX_ITERATIONS = 100
BOUNDARY_SHARE = 0.99  # of the way to a bound that one step may go
LEAST_FORCE_SHARE = 0.1  # of a bound's force that is left after one step
INWARD = np.array([[1.0], [-1.0]])  # from the right bound and from the left


class RacingLine(NamedTuple):
    """One value per station."""

    offset: Floats  # m left of the centre line
    heading: Floats  # rad from the centre line's direction
    curvature: Floats  # 1/m seen from above; positive turns left
    step: Floats  # m along the line, in 3D, to the next station


_lines: weakref.WeakKeyDictionary[Track, dict[float, RacingLine]] = weakref.WeakKeyDictionary()


def racing_line(track: Track, margin: float) -> RacingLine:
    """Return the line that stays `margin` metres inside the edges of a `track`. It is cached and read-only."""
    lines = _lines.setdefault(track, {})
    if margin not in lines:
        draft = _describe(track, _best_offset(track, margin, np.ones(len(track.stations))))
        lines[margin] = refined_line(track, margin, draft)
    return lines[margin]


def refined_line(track: Track, margin: float, draft: RacingLine) -> RacingLine:
    """The second pass alone: the line for this `margin`, weighted by the grip that `draft` takes."""
    return _describe(track, _best_offset(track, margin, _curvature_weight(draft)))


def _bends(points: Plan) -> tuple[Plan, Floats, Floats, Floats]:
    """Each chord's direction and length, and the curvature at each point with the length that it holds for."""
    chord = ahead(points) - points
    length = np.abs(chord)
    share = (length + ahead(length, -1)) / 2
    return chord / length, length, turns(chord) / share, share


def _describe(track: Track, offset: Floats) -> RacingLine:
    direction, length, curvature, _ = _bends(track.centre + offset * track.leftward)
    z = track.stations["z"] + offset * track.stations["bank"]
    heading = np.angle(1j * (direction + ahead(direction, -1)) / track.leftward)
    line = RacingLine(offset, heading, blur(curvature, CURVATURE_BLUR), np.hypot(length, ahead(z) - z))
    for values in line:
        values.flags.writeable = False
    return line


def _curvature_weight(line: RacingLine) -> Floats:
    """The share of its grip that a typical car uses for cornering at each station."""
    cornering_limit = TYPICAL_GRIP / np.maximum(np.abs(line.curvature), 1e-9)  # (m/s)²
    speed_squared = gentle_below(
        np.minimum(cornering_limit, TYPICAL_TOP_SPEED**2), 2 * TYPICAL_ACCELERATION * line.step
    )
    return blur(STRAIGHT_WEIGHT + speed_squared / cornering_limit, WEIGHT_BLUR)


def _linearise(points: Plan, leftward: Plan, weight: Floats) -> tuple[Floats, list[Floats]]:
    """The gradient of ∫(weight × curvature² + LENGTH_WEIGHT) ds over the offsets, and its Hessian's convex part."""
    direction, length, curvature, share = _bends(points)
    # Moving a chord's tail or head stretches it (the real part) and swings it (the imaginary part).
    tail, head = -leftward * direction.conj(), ahead(leftward) * direction.conj()
    tail_swing, head_swing = tail.imag / length, head.imag / length
    # How the turn and the length at a point change with the point behind, itself and the point ahead.
    turn = (-ahead(tail_swing, -1), tail_swing - ahead(head_swing, -1), head_swing)
    stretch = (ahead(tail.real, -1) / 2, (tail.real + ahead(head.real, -1)) / 2, head.real / 2)

    pull = [
        weight * curvature * (2 * t - curvature * s) + LENGTH_WEIGHT * s for t, s in zip(turn, stretch, strict=True)
    ]
    scale = np.sqrt(2 * weight / share)
    back, own, front = (scale * (t - curvature * s) for t, s in zip(turn, stretch, strict=True))
    tension = LENGTH_WEIGHT * length
    return ahead(pull[0]) + pull[1] + ahead(pull[2], -1), [
        ahead(back**2) + own**2 + tension * tail_swing**2 + ahead(front**2 + tension * head_swing**2, -1),
        own * front + ahead(back * own) + tension * tail_swing * head_swing,
        ahead(back * front),
    ]


def _longest_step(values: Floats, change: Floats) -> float:
    """The share of `change`, up to all of it, that keeps `values` positive."""
    return BOUNDARY_SHARE / max(BOUNDARY_SHARE, float((-change / values).max()))


def _best_offset(track: Track, margin: float, weight: Floats) -> Floats:
    """A primal-dual interior-point search that linearises the curvature afresh at every step."""
    centre, leftward = track.centre, track.leftward
    bounds = np.stack([margin - track.stations["right_width"], track.stations["left_width"] - margin])
    bounds -= INWARD * np.maximum(LEAST_ROOM - (bounds[1] - bounds[0]), 0.0) / 2
    solver = BandSolver(len(centre), reach=2)
    offset = bounds.mean(axis=0)
    barrier = FIRST_BARRIER
    force = barrier / (INWARD * (offset - bounds))
    for _ in range(MAX_ITERATIONS):
        slack = INWARD * (offset - bounds)
        gradient, hessian = _linearise(centre + offset * leftward, leftward, weight)
        hessian[0] += (force / slack).sum(axis=0)
        move = solver.solve(hessian, (INWARD * barrier / slack).sum(axis=0) - gradient)
        force_change = (barrier - force * INWARD * move) / slack - force
        offset = offset + _longest_step(slack, INWARD * move) * move
        # Each force is limited on its own, or one hairpin would hold back the whole lap's.
        force = np.maximum(force + force_change, LEAST_FORCE_SHARE * force)
        if barrier == LAST_BARRIER and np.abs(move).max() < SETTLED:
            break
        barrier = max(LAST_BARRIER, BARRIER_DECAY * float((force * INWARD * (offset - bounds)).mean()))
    return offset
