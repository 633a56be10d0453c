"""Finding a circuit's corners, naming them and laying their kerbs."""

import re
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gt_race_env.track.ring import Floats, ahead, blur

WIDEST_CORNER = 700.0  # m of radius; anything gentler is a straight
LEAST_TURN = np.radians(12.0)
CURVATURE_BLUR = 14.0  # m either way, so that a wobble does not split a corner
APEX_SHARE = 0.9  # the apex is the middle of the part that has this share of the peak curvature
NAME_REACH = 100.0  # m from a corner within which a name belongs to it
KERB_LEAD = 30.0  # m by which the outside kerbs reach beyond the corner
KERB_TAPER = 6.0  # m either way


class Corner(NamedTuple):
    """Positions are in s. `end` is less than `start` if the corner spans the start line."""

    name: str
    start: float
    apex: float
    end: float
    curvature: float  # 1/m at its tightest; positive turns left


def find_corners(curvature: Floats, spacing: float, names: list[tuple[str, float]]) -> tuple[Corner, ...]:
    """The corners in lap order. `names` pairs a name with the s near which it applies."""
    count = len(curvature)
    smooth = blur(curvature, CURVATURE_BLUR / spacing)
    hand = np.sign(smooth) * (np.abs(smooth) > 1 / WIDEST_CORNER)
    starts = np.flatnonzero(hand != ahead(hand, -1))
    bounds = np.append(starts, starts[0] + count) if len(starts) else np.array([0, count])
    corners = []
    for start, end in pairwise(bounds):
        run = np.arange(start, end) % count
        bend = smooth[run] * hand[start]
        if bend.sum() * spacing >= LEAST_TURN:
            tightest = np.flatnonzero(bend >= APEX_SHARE * bend.max())
            first, apex, last = (spacing * run[[0, tightest[len(tightest) // 2], -1]]).tolist()
            corners.append(Corner("", first, apex, last, float(curvature[run][np.abs(curvature[run]).argmax()])))
    return _named(sorted(corners, key=lambda corner: corner.apex), names, count * spacing)


def _named(corners: list[Corner], names: list[tuple[str, float]], length: float) -> tuple[Corner, ...]:
    starts, ends = np.array([(corner.start, corner.end) for corner in corners]).reshape(-1, 2).T
    given: dict[int, str] = {}
    for name, s in names if corners else []:
        inside = (s - starts) % length <= (ends - starts) % length
        gap = np.where(inside, 0.0, np.minimum((starts - s) % length, (s - ends) % length))
        if gap.min() <= NAME_REACH:
            given.setdefault(int(gap.argmin()), name)
    return tuple(corner._replace(name=given.get(index, f"Turn {index + 1}")) for index, corner in enumerate(corners))


def reversed_corners(corners: tuple[Corner, ...], length: float) -> tuple[Corner, ...]:
    """The corners as they are met the other way round. Names stay, and numbers are given afresh."""
    met = [
        Corner(name, -end % length, -apex % length, -start % length, -bend) for name, start, apex, end, bend in corners
    ]
    return tuple(
        corner._replace(name=re.sub(r"^Turn \d+$", f"Turn {index + 1}", corner.name))
        for index, corner in enumerate(sorted(met, key=lambda corner: corner.apex))
    )


def kerb_cover(corners: tuple[Corner, ...], count: int, spacing: float, side: int) -> Floats:
    """From 0 to 1 along one side (1 left, -1 right): kerbs line each corner's inside, turn-in and exit."""
    cover, length = np.zeros(count), count * spacing
    for corner in corners:
        apex, end = (corner.start + (s - corner.start) % length for s in (corner.apex, corner.end))
        inside = corner.curvature * side > 0
        turn_in = (corner.start - KERB_LEAD, corner.start + KERB_TAPER)
        for first, last in [(corner.start, end)] if inside else [turn_in, (apex, end + KERB_LEAD)]:
            cover[np.arange(round(first / spacing), round(last / spacing) + 1) % count] = 1.0
    return blur(cover, KERB_TAPER / spacing)
