"""Making sure that a smooth road can be raced on: easing its tightest bends, and refusing what cannot be."""

from dataclasses import replace

import numpy as np

from gt_race_env.errors import RaceError
from gt_race_env.track.ring import Floats, Plan, ahead, blur, derivative, highest_nearby, lowest_nearby, turns
from gt_race_env.track.road import NARROWEST_ROAD, RESIZE_ADVICE, SAMPLE_SPACING, Road, check_length, describe_place
from gt_race_env.track.walls import FOLD_LIMIT, LEAST_INSIDE, TIGHTEST_FOLD, VERGE, WIDTH_REACH, verge_for

STEEPEST_SLOPE = 0.5
MOST_TIGHT_SHARE = 0.06  # of the lap may turn more tightly than its own width allows
EASING_ROUNDS = 40
EASING_REACH = 8  # samples either way
EDGE_SEARCH, EDGE_BLUR = 30, 4  # samples either way
EDGE_STEPS = 4


def _curvature(centre: Plan) -> Floats:
    chords = ahead(centre) - centre
    return turns(chords) / np.abs(chords)


def _fold(road: Road) -> tuple[Floats, Floats]:
    """Curvature × the distance to the nearest possible inside wall, and the inside's width."""
    curvature = _curvature(road.centre)
    inside = np.where(curvature > 0, road.left_width, road.right_width)
    return np.abs(curvature) * (inside + VERGE), inside


def _can_gain_verge(road: Road, eased: Plan) -> np.ndarray:
    """Where a bend is too tight for a verge inside it, and the `eased` line is gentler. A half circle only shrinks."""
    curvature = _curvature(road.centre)
    left, right = (
        highest_nearby(width + verge_for(runoff, road.kerb), round(WIDTH_REACH / SAMPLE_SPACING))
        for width, runoff in ((road.left_width, road.left_runoff), (road.right_width, road.right_runoff))
    )
    now, after = (highest_nearby(np.abs(values), 2 * EASING_REACH) for values in (curvature, _curvature(eased)))
    return (np.maximum(curvature * left, -curvature * right) > TIGHTEST_FOLD) & (after < now)


def _to_edge(centre: Plan, width: Floats, index: np.ndarray, start: Plan, outward: Plan) -> Floats:
    """How far it is from `start`, along `outward`, to the edge that lies `width` from `centre` near `index`."""
    window = (index[:, None] + np.arange(-EDGE_SEARCH, EDGE_SEARCH + 1)) % len(centre)
    nearby, widths = centre[window], width[window]
    reach = np.maximum(width[index] - ((start - centre[index]) / outward).real, 0.0)
    for _ in range(EDGE_STEPS):
        reach += (widths - np.abs((start + reach * outward)[:, None] - nearby)).max(axis=1)
    return reach


def _ease_tight_bends(original: Road) -> Road:
    """Move the centre line towards the inside where a bend leaves its wall no room. The edges stay in place."""
    road = original
    for _ in range(EASING_ROUNDS):
        fold, inside = _fold(road)
        eased = blur(road.centre, EASING_REACH)
        loose = ((fold < FOLD_LIMIT) & ~_can_gain_verge(road, eased)) | (inside < LEAST_INSIDE)
        if loose.all():
            break
        share = blur(1.0 - lowest_nearby(loose.astype(float), EASING_REACH), EASING_REACH)
        centre = road.centre + share * (eased - road.centre)
        moved = np.flatnonzero(share)
        leftward = 1j * np.exp(1j * np.angle(derivative(centre)[moved]))
        left, right = road.left_width.copy(), road.right_width.copy()
        left[moved] = _to_edge(original.centre, original.left_width, moved, centre[moved], leftward)
        right[moved] = _to_edge(original.centre, original.right_width, moved, centre[moved], -leftward)
        road = replace(road, centre=centre, left_width=left, right_width=right)
    if road is original:
        return road
    left, right = blur(road.left_width, EDGE_BLUR), blur(road.right_width, EDGE_BLUR)
    return replace(road, left_width=left, right_width=right)


def raceable(road: Road) -> Road:
    """The road, ready to be cut into stations. Raises RaceError if no car could drive it."""
    steps, width = np.abs(road.chords()), road.left_width + road.right_width
    check_length(float(steps.sum()))
    if width.min() < NARROWEST_ROAD - 1e-6:
        raise RaceError(
            f"The road is only {width.min():.1f} m wide at {describe_place(road.centre[width.argmin()])}, which is "
            f"too narrow for a car: the least is {NARROWEST_ROAD:g} m. {RESIZE_ADVICE}"
        )
    slope = np.abs(derivative(road.z)) / steps
    if slope.max() > STEEPEST_SLOPE:
        raise RaceError(
            f"The gradient reaches {slope.max():.0%} at {describe_place(road.centre[slope.argmax()])}, and the limit "
            f"is {STEEPEST_SLOPE:.0%}. Check that heights are in metres, and that the lap ends at the height it starts."
        )
    fold, _ = _fold(road)
    if np.mean(fold > FOLD_LIMIT) <= MOST_TIGHT_SHARE:
        road = _ease_tight_bends(road)
        fold, _ = _fold(road)
    if fold.max() > 1.0 or np.mean(fold > FOLD_LIMIT) > MOST_TIGHT_SHARE:
        raise RaceError(
            f"The bend at {describe_place(road.centre[fold.argmax()])} is too tight for a road "
            f"{np.median(width):.1f} m wide. Open it up or narrow the road. {RESIZE_ADVICE}"
        )
    return road
