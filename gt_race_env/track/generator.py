"""Circuits from a seed.

A circuit starts as a few long straights. Features (a bend, a spur, esses, a chicane) are then cut into them one at a
time, and each stays only if the corners still fit and the road keeps clear of itself.
"""

import cmath
import math
from collections.abc import Callable, Sequence
from random import Random  # unlike numpy's generators, its stream is promised to stay the same in every release
from typing import NamedTuple

import numpy as np

from gt_race_env.track.layout import Layout, Plot, Section, Waypoint
from gt_race_env.track.ring import Floats, Plan, ahead
from gt_race_env.track.road import Labels
from gt_race_env.track.walls import separate_stretches

# Lengths are in metres, and pairs are the ranges that values are drawn from.
SLOW, MEDIUM, FAST = (19.0, 40.0), (45.0, 105.0), (120.0, 330.0)  # corner radii
SHARPEST_TURN = math.radians(155.0)
GRID_STRAIGHT = 250.0  # before the start line
RUN_TO_FIRST_CORNER = 150.0
SECOND_STRAIGHT = 350.0
CLEARANCE_STEP = 12.0
FEATURE_TRIES = 70
GRADIENT = (0.025, 0.085)  # the steepest on the lap
SHARPEST_CREST = 0.085  # the most that the gradient may fall within CREST_LENGTH
CREST_LENGTH = 200.0
HILL_WAVELENGTHS = (2600.0, 1300.0, 650.0)
STREET_SHARE = 0.2  # of circuits have close walls
BANKED_SHARE = 0.2  # of long corners are banked
BANKED_ARC = 80.0  # the least length of such a corner


class Bend(NamedTuple):
    point: complex
    radius: float  # as wished for; it shrinks if the neighbours leave too little room


type Range = tuple[float, float]
# Draws bends for a straight from 0 to a length along the real axis. They may be mirrored afterwards.
type Feature = Callable[[Random, float, Recipe], list[Bend]]


class Recipe(NamedTuple):
    """What one family of circuits is made of."""

    features: Sequence[tuple[Feature, float]]  # each with the shortest straight that it is cut into
    slow: Range  # the radii of slow corners
    tightest_radius: float
    gentlest_turn: float  # rad
    lap: Range
    outline: Range  # the length of the polygon that the features are cut into
    bends: Range
    main_straight: float
    clearance: float  # between the centre lines of different stretches


def draw_radius(random: Random, *kinds: Range) -> float:
    low, high = kinds[int(random.random() * len(kinds))]
    return low * (high / low) ** random.random()


def bend(random: Random, length: float, recipe: Recipe) -> list[Bend]:
    point = length * complex(random.uniform(0.25, 0.75), random.uniform(0.1, 0.55))
    return [Bend(point, draw_radius(random, recipe.slow, MEDIUM, FAST, FAST))]


def spur(random: Random, length: float, recipe: Recipe) -> list[Bend]:
    """Out to a hairpin or a long constant corner, and back."""
    radius = draw_radius(random, recipe.slow, recipe.slow, MEDIUM)
    outward = cmath.rect(1.0, random.uniform(0.6, math.pi - 0.6))
    root, mouth = length * random.uniform(0.3, 0.7), (radius + random.uniform(10.0, 110.0)) / outward.imag
    tip, across = root + outward * (2 * radius + random.uniform(130.0, 430.0)), 1j * outward * radius
    entry, leave = (
        Bend(root + side * mouth, draw_radius(random, recipe.slow, MEDIUM, MEDIUM, FAST)) for side in (-1, 1)
    )
    turn = [Bend(tip + side * across, 1.3 * radius) for side in (1, -1)]  # oversized, so that they shrink into one arc
    return [entry] * (root - mouth > 120.0) + turn + [leave] * (root + mouth < length - 120.0)


def esses(random: Random, length: float, recipe: Recipe) -> list[Bend]:
    count, pitch = 3 + int(2 * random.random()), random.uniform(95.0, 170.0)
    first = (length - (count - 1) * pitch) * random.uniform(0.3, 0.7)
    swings = [(-1) ** index * pitch * random.uniform(0.18, 0.4) for index in range(count)]
    return [
        Bend(complex(first + index * pitch, swing), draw_radius(random, MEDIUM, FAST))
        for index, swing in enumerate(swings)
    ]


def chicane(random: Random, length: float, recipe: Recipe) -> list[Bend]:
    entry, step = length * random.uniform(0.55, 0.8), complex(random.uniform(20.0, 45.0), random.uniform(35.0, 60.0))
    return [Bend(entry, draw_radius(random, recipe.slow)), Bend(entry + step, draw_radius(random, recipe.slow))]


GENERATED = Recipe(
    features=3 * [(bend, 240.0)] + 3 * [(spur, 380.0)] + 2 * [(esses, 520.0)] + [(chicane, 480.0)],
    slow=SLOW,
    tightest_radius=18.0,
    gentlest_turn=math.radians(14.0),
    lap=(2800.0, 6800.0),
    outline=(2000.0, 4300.0),
    bends=(12, 23),
    main_straight=GRID_STRAIGHT + RUN_TO_FIRST_CORNER,
    clearance=35.0,
)


def _fit(bends: list[Bend], recipe: Recipe) -> Plot | None:
    """The bends with their radii shrunk to fit, or None if they do not make a sound circuit."""
    points, radius = np.array([bend.point for bend in bends]), np.array([bend.radius for bend in bends])
    wish = Plot(points, radius)
    # One metre is kept spare, so that the bends still fit after rounding.
    room = (np.abs(ahead(points) - points) - 1.0) / (wish.setback + ahead(wish.setback))
    plot = Plot(points, radius * np.minimum(1.0, np.minimum(room, ahead(room, -1))))
    if (
        plot.radius.min() < recipe.tightest_radius
        or not recipe.gentlest_turn < np.abs(plot.turn).min() <= np.abs(plot.turn).max() < SHARPEST_TURN
        or plot.straight[-1] < recipe.main_straight
        or plot.length > recipe.lap[1]
    ):
        return None
    samples = plot.at(np.arange(0.0, plot.length, CLEARANCE_STEP))
    return None if len(separate_stretches(samples, CLEARANCE_STEP, recipe.clearance)[0]) else plot


def _outline(random: Random, recipe: Recipe) -> list[Bend]:
    """Three to five corners round a stretched oval. The straight from the last to the first is the main one."""
    gaps = np.array([random.uniform(0.5, 1.5) for _ in range(3 + int(3 * random.random()))])
    angles = 2 * np.pi * (np.cumsum(gaps) / gaps.sum() + random.random())
    points = random.uniform(1.1, 2.6) * np.cos(angles) + 1j * np.sin(angles)
    legs = np.abs(ahead(points) - points)
    points *= random.uniform(*recipe.outline) / legs.sum()
    main = int(np.abs(legs / legs.sum() * recipe.outline[1] - 1100.0).argmin())
    points = ahead(points, main + 1)
    points = (points - points[-1]) / np.exp(1j * np.angle(points[0] - points[-1]))
    points = points.conj() if random.random() < 0.5 else points
    first = Bend(points[0], draw_radius(random, recipe.slow, recipe.slow, MEDIUM))  # somewhere to out-brake a rival
    return [first] + [Bend(point, draw_radius(random, recipe.slow, MEDIUM, FAST)) for point in points[1:]]


def _grow(random: Random, recipe: Recipe) -> Plot | None:
    bends, wanted = _outline(random, recipe), random.uniform(*recipe.bends)
    plot = _fit(bends, recipe)
    for _ in range(FEATURE_TRIES):
        if plot is None or len(bends) >= wanted:
            break
        lengths = np.abs(np.diff(plot.points))
        weights = np.cumsum(lengths**2)
        leg = int(np.searchsorted(weights, random.random() * weights[-1]))
        feature, shortest = recipe.features[int(random.random() * len(recipe.features))]
        if lengths[leg] >= shortest:
            mirrored = random.random() < 0.5
            added = [
                Bend(plot.points[leg] + plot.leaving[leg] * (point.conjugate() if mirrored else point), radius)
                for point, radius in feature(random, float(lengths[leg]), recipe)
            ]
            trial = bends[: leg + 1] + added + bends[leg + 1 :]
            fitted = _fit(trial, recipe)
            if fitted and fitted.straight[:-1].max() >= SECOND_STRAIGHT:
                bends, plot = trial, fitted
    return plot


def _has_character(plot: Plot, recipe: Recipe) -> bool:
    slow = (plot.radius < SLOW[1]) & (np.abs(plot.turn) > math.radians(70.0))
    fast = (plot.radius > FAST[0]) & (np.abs(plot.turn) > math.radians(30.0))
    big_enough = len(plot.points) >= recipe.bends[0] and plot.length >= recipe.lap[0]
    return bool(big_enough and slow.sum() >= 2 and fast.sum() >= 1)


def draw_plot(random: Random, recipe: Recipe) -> Plot:
    """A circuit's straights and arcs. The main straight runs along x, from the last bend to the first."""
    plot = None
    while plot is None or not _has_character(plot, recipe):
        plot = _grow(random, recipe)
    return plot


def draw_heights(random: Random, places: Plan, along: Floats, length: float) -> Floats:
    """Heights from one rolling landscape, so that neighbouring stretches lie at similar levels."""
    z = np.zeros(len(places))
    for wavelength in HILL_WAVELENGTHS:
        direction, phase = cmath.rect(1.0, random.uniform(0, math.tau)), random.uniform(0, math.tau)
        z += wavelength * random.uniform(0.4, 1.0) * np.sin(math.tau * (places / direction).real / wavelength + phase)
    steps = np.arange(0.0, length, CLEARANCE_STEP)
    gradient = np.diff(np.interp(steps, along, z, period=length)) / CLEARANCE_STEP
    crest = max((gradient - ahead(gradient, shift)).max() for shift in range(round(CREST_LENGTH / CLEARANCE_STEP)))
    return (z - z[0]) * min(random.uniform(*GRADIENT) / np.abs(gradient).max(), SHARPEST_CREST / crest)


def generate_layout(seed: int) -> Layout:
    """The circuit "generated:SEED"."""
    random = Random(seed)
    plot = draw_plot(random, GENERATED)
    spare = plot.straight[-1] - GRID_STRAIGHT - RUN_TO_FIRST_CORNER
    along = np.append(-RUN_TO_FIRST_CORNER - spare * random.uniform(0.3, 0.7), plot.apex)
    places = plot.at(along)
    z = draw_heights(random, places, along, plot.length)
    street = random.random() < STREET_SHARE
    section = Section(
        width=round(random.uniform(11.0, 14.0), 1),
        runoff=round(random.uniform(2.0, 4.0) if street else random.uniform(6.0, 12.0), 1),
    )
    waypoints = [Waypoint(0.0, 0.0, z=0.0)]
    for index, point in enumerate((plot.points - places[0]).tolist()):
        radius = float(plot.radius[index])
        waypoint = Waypoint(round(point.real, 1), round(point.imag, 1), round(radius, 1), round(float(z[index + 1]), 1))
        if radius < SLOW[1]:
            waypoint.width = round(section.width + random.uniform(0.0, 2.0), 1)
        if plot.arc[index] > BANKED_ARC and random.random() < BANKED_SHARE:
            waypoint.bank = round(random.uniform(2.0, 7.0), 1)
        outside = "right_runoff" if plot.turn[index] > 0 else "left_runoff"
        setattr(waypoint, outside, round(section.runoff * random.uniform(1.0, 2.2), 1))
        waypoints.append(waypoint)
    return Layout(waypoints, section, Labels(f"generated:{seed}"))
