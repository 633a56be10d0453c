"""Placing the walls: as far out as the run-off asks, and as near as bends and neighbouring stretches demand."""

import numpy as np

from gt_race_env.track.ring import Floats, Plan, ahead, blur, gentle_below, highest_nearby, lowest_nearby

FOLD_LIMIT = 0.78  # curvature × distance to the inside wall; at 1 the cross-sections would meet
TIGHTEST_FOLD = 0.9  # the same, where a wall would otherwise stand within OVERHANG of the kerb
VERGE = 0.4  # m, the least between a kerb and its wall
OVERHANG = 2.6  # m beyond the edge that a car with its two far wheels on the road can reach, inside a hairpin
RUNOFF_SLACK = 1.0  # m that smoothing a wall may take from the run-off that was asked for
WIDTH_REACH = 12.0  # m either way; a wall is too short inside a hairpin to follow the width any more closely
DRIVABLE_WIDTH = 6.0  # m; no road is made narrower than this for the sake of a verge
LEAST_INSIDE = 1.0  # m of road that stays on the inner side of the centre line
WALL_TAPER = 0.2  # m sideways per metre of wall
WALL_BLUR = 4  # stations either way
WALL_GAP = 1.5  # m between the walls of stretches that run side by side
NEIGHBOUR_STRIDE = 3  # stations between those that are compared with each other
DETOUR = 1.3  # two stations are on different stretches if the road between them is this much longer than the gap
CROSSING_REACH = 120.0  # m either side of a crossing within which the two levels ignore each other


def _near_pairs(points: Plan, reach: float) -> tuple[np.ndarray, np.ndarray]:
    """Index pairs, in both orders, that include all points within `reach`. Quicker than importing a k-d tree."""
    column, row = ((axis - axis.min()) // reach for axis in (points.real, points.imag))
    rows = row.max() + 3
    cell = column * rows + row
    order = np.argsort(cell, kind="stable")
    middles = (cell[:, None] + rows * np.array([-1, 0, 1])).ravel()
    first = np.searchsorted(cell[order], middles - 1, side="left")
    found = np.searchsorted(cell[order], middles + 1, side="right") - first
    within = np.arange(found.sum()) - np.repeat(np.cumsum(found) - found, found)
    return np.repeat(np.arange(len(middles)) // 3, found), order[np.repeat(first, found) + within]


def separate_stretches(points: Plan, spacing: float, reach: float) -> tuple[np.ndarray, np.ndarray]:
    """The pairs of points, `spacing` apart along the lap, that are within `reach` but on different stretches."""
    own, other = _near_pairs(points, reach)
    gap, steps = np.abs(points[other] - points[own]), np.abs(other - own)
    apart = (gap < reach) & (np.minimum(steps, len(points) - steps) * spacing > DETOUR * gap + 2 * spacing)
    return own[apart], other[apart]


def room_beside(
    centre: Plan, tangent: Plan, widths: dict[int, Floats], reach: float, spacing: float
) -> dict[int, Floats]:
    """How far each side's wall (1 left, -1 right) can stand before it takes more than half of a shared gap."""
    points, forward = centre[::NEIGHBOUR_STRIDE], tangent[::NEIGHBOUR_STRIDE]
    left, right = widths[1][::NEIGHBOUR_STRIDE], widths[-1][::NEIGHBOUR_STRIDE]
    step = spacing * NEIGHBOUR_STRIDE
    own, other = separate_stretches(points, step, 2 * reach + WALL_GAP)

    clear = np.ones(len(points))
    clear[own[np.abs(points[other] - points[own]) < step]] = 0.0
    clear = lowest_nearby(clear, round(CROSSING_REACH / step))
    level = clear[own] + clear[other] > 0
    own, other = own[level], other[level]

    gap = points[other] - points[own]
    across = (gap / forward[own]).imag
    facing = np.where((gap / forward[other]).imag < 0, left[other], right[other])
    extra = facing - np.where(across > 0, left[own], right[own]) + WALL_GAP
    # The point on the cross-section that is as far from the other stretch's asphalt as from its own.
    halfway = (np.abs(gap) ** 2 - extra**2) / (2 * np.maximum(np.abs(across) + extra, 1e-9))
    room = {}
    for side in widths:
        nearest = np.full(len(points), reach)
        np.minimum.at(nearest, own[across * side > 0], halfway[across * side > 0])
        room[side] = np.repeat(np.minimum(nearest, ahead(nearest)), NEIGHBOUR_STRIDE)[: len(centre)]
    return room


def verge_for(runoff: Floats, kerb: Floats) -> Floats:
    """The space to keep between road and wall. It is under OVERHANG only where the source asks for a close wall."""
    return np.clip(runoff - kerb - RUNOFF_SLACK, VERGE, OVERHANG)


def place_wall(
    wanted: Floats, room: Floats, width: Floats, kerb: Floats, verge: Floats, inward_curvature: Floats, spacing: float
) -> Floats:
    """One side's distance to the wall: smooth, within `wanted` and `room`, and a `verge` from the road if it can be."""
    # For its verge a road may take more than its half of a shared gap, up to the other stretch's asphalt.
    needed = width + np.clip(2 * (room - width) + WALL_GAP, VERGE, verge)
    bend = np.maximum(inward_curvature, 1e-9)
    fold = np.clip(highest_nearby(needed + kerb, round(WIDTH_REACH / spacing)), FOLD_LIMIT / bend, TIGHTEST_FOLD / bend)
    least = highest_nearby(needed, WALL_BLUR)
    wall = np.maximum(lowest_nearby(np.minimum(wanted, room), WALL_BLUR), least)
    wall = np.minimum(wall, lowest_nearby(fold, WALL_BLUR))
    # Inside a bend the wall is shorter than the centre line, so it has less room to taper.
    wall_step = spacing * lowest_nearby(np.minimum(1.0, 1.0 - inward_curvature * wall), WALL_BLUR // 2)
    taper = WALL_TAPER * wall_step
    wall = np.maximum(gentle_below(wall, taper), -gentle_below(-least, taper))
    return blur(np.minimum(wall, gentle_below(lowest_nearby(fold, WALL_BLUR), taper)), WALL_BLUR)


def width_within(wall: Floats, verge: Floats, width: Floats, other_width: Floats) -> Floats:
    """One side's width. Where the wall could not stand back, the asphalt gives way while the road stays drivable."""
    narrowest = np.maximum(DRIVABLE_WIDTH - other_width, LEAST_INSIDE)
    return np.minimum(width, np.clip(narrowest, wall - verge, wall - VERGE))
