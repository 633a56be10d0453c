"""Circuits from a seed that are as tight, narrow and uneven as real ones.

They grow as generated circuits do, from more kinds of feature. Each first draws how tight its slowest corner is and
how wide its road, from the spread of 25 real circuits.
"""

import cmath
import math
from random import Random

import numpy as np

from gt_race_env.track.generator import (
    FAST,
    GRID_STRAIGHT,
    MEDIUM,
    SLOW,
    Bend,
    Recipe,
    bend,
    draw_heights,
    draw_plot,
    draw_radius,
    esses,
    spur,
)
from gt_race_env.track.layout import SECTION_REACH, Layout, Plot, Section, Waypoint
from gt_race_env.track.ring import ahead
from gt_race_env.track.road import Labels
from gt_race_env.track.walls import OVERHANG, TIGHTEST_FOLD

# Lengths are in metres. These three are given at each of the PERCENTILES.
PERCENTILES = (0, 10, 50, 90, 100)
TIGHTEST_ARC = (7.0, 7.6, 9.4, 20.5, 24.0)  # as drawn; the transitions into it change the radius a little
LEAST_WIDTH = (7.2, 7.6, 9.0, 11.3, 12.5)
WIDTH_RANGE = (2.5, 3.8, 7.7, 10.9, 12.0)

KINK, KINK_TURN = (250.0, 700.0), math.radians(25.0)  # its radii, and the most that it turns
HAIRPIN_DEGREES = 130.0  # the least that one turns
SHORT_LINK = 20.0  # of straight, at most, between the two bends of a chicane or a hairpin
FLOWING_ARC = 12.0  # a circuit with none tighter need not have a chicane
CORNER_WIDENING = 0.45  # of the range of widths, at most
RUNOFF = (5.0, 12.0)
BANKED_SHARE, BANKED_ARC, BANKING = 0.2, 80.0, (1.5, 5.0)


def _tight(random: Random, recipe: Recipe) -> float:
    """A radius close to the circuit's tightest."""
    return recipe.tightest_radius * (1.02 + random.random() ** 4)


def _kink(random: Random, length: float, recipe: Recipe) -> list[Bend]:
    point = length * complex(random.uniform(0.3, 0.7), random.uniform(0.025, 0.09))
    return [Bend(point, draw_radius(random, KINK))]


def _hairpin(random: Random, length: float, recipe: Recipe) -> list[Bend]:
    """Far out and back again, round one sharp apex or a half circle."""
    outward, depth = cmath.rect(1.0, random.uniform(0.6, math.pi - 0.6)), random.uniform(200.0, 650.0)
    root, radius = length * random.uniform(0.3, 0.7), _tight(random, recipe)
    if random.random() < 0.4:
        turn, spread = [Bend(root + depth * outward, radius)], random.uniform(0.23, 0.4)
    else:
        across = 1j * outward * max(1.1 * radius, recipe.clearance / 2)
        turn = [Bend(root + depth * outward + side * across, 2 * abs(across)) for side in (1, -1)]  # they shrink to fit
        spread = random.uniform(0.1, 0.25)
    mouth = depth * spread / outward.imag
    entry, leave = (Bend(root + side * mouth, draw_radius(random, MEDIUM, FAST)) for side in (-1, 1))
    return [entry] * (root - mouth > 120.0) + turn + [leave] * (root + mouth < length - 120.0)


def _double_apex(random: Random, length: float, recipe: Recipe) -> list[Bend]:
    """A corner that tightens or opens."""
    middle = length * complex(random.uniform(0.3, 0.7), random.uniform(0.2, 0.55))
    half = cmath.rect(random.uniform(25.0, 70.0), random.uniform(-0.35, 0.35))
    return [Bend(middle + side * half, draw_radius(random, recipe.slow, MEDIUM, FAST)) for side in (-1, 1)]


def _chicane(random: Random, length: float, recipe: Recipe) -> list[Bend]:
    """One way and at once the other."""
    entry, turn = length * random.uniform(0.3, 0.75), math.radians(random.uniform(50.0, 100.0))
    first, second = _tight(random, recipe), _tight(random, recipe)
    link = (first + second) * math.tan(turn / 2) + random.uniform(1.5, 8.0)
    return [Bend(entry, first), Bend(entry + cmath.rect(link, turn), second)]


def _bus_stop(random: Random, length: float, recipe: Recipe) -> list[Bend]:
    """Off the straight, round one apex and back on."""
    middle, half = length * random.uniform(0.35, 0.65), random.uniform(25.0, 55.0)
    points = (middle - half, complex(middle, half * random.uniform(0.5, 1.1)), middle + half)
    return [Bend(point, _tight(random, recipe) * random.uniform(1.0, 3.0)) for point in points]


FEATURES = (
    3 * [(bend, 240.0), (_hairpin, 350.0), (spur, 380.0), (_kink, 280.0)]
    + 2 * [(_double_apex, 300.0), (esses, 520.0), (_chicane, 350.0)]
    + [(_bus_stop, 450.0)]
)


def _recipe(tightest: float) -> Recipe:
    return Recipe(
        FEATURES,
        slow=(max(tightest, SLOW[0]), SLOW[1]),
        tightest_radius=tightest,
        gentlest_turn=math.radians(5.0),
        lap=(3200.0, 7000.0),
        outline=(2200.0, 4400.0),
        bends=(14, 30),
        main_straight=2 * GRID_STRAIGHT,  # for a grid either way round
        clearance=26.0,
    )


def _draw(random: Random, spread: tuple[float, ...]) -> float:
    return float(np.interp(100 * random.random(), PERCENTILES, spread))


def _has_character(plot: Plot, tightest: float) -> bool:
    """Whether it has a hairpin, a kink and, unless it is one of the flowing circuits, a chicane."""
    slow_turn = np.degrees(plot.turn) * (plot.radius < SLOW[1])
    next_turn = ahead(slow_turn) * (plot.straight < SHORT_LINK)
    hairpin = np.abs(slow_turn + next_turn).max() > HAIRPIN_DEGREES
    kink = ((plot.radius > KINK[0]) & (np.abs(plot.turn) < KINK_TURN)).any()
    return bool(hairpin and kink and (tightest > FLOWING_ARC or (slow_turn * next_turn < 0).any()))


def _draw_plot(random: Random, tightest: float) -> Plot:
    """A plot whose slowest sharp corner has the `tightest` radius."""
    plot = None
    while plot is None or not _has_character(plot, tightest):
        plot = draw_plot(random, _recipe(tightest))
    radius = plot.radius.copy()
    radius[np.where(np.abs(plot.turn) > math.radians(70.0), radius, np.inf).argmin()] = tightest
    return Plot(plot.points, radius)


def realistic_layout(seed: int) -> Layout:
    """The circuit "realistic:SEED"."""
    name = f"realistic:{seed}"
    random = Random(name)
    tightest, least_width, width_range = (_draw(random, spread) for spread in (TIGHTEST_ARC, LEAST_WIDTH, WIDTH_RANGE))
    plot = _draw_plot(random, tightest)

    run_to_first_corner = random.uniform(GRID_STRAIGHT, plot.straight[-1] - GRID_STRAIGHT)
    along = np.append(-run_to_first_corner, plot.apex)
    places = plot.at(along)
    z = draw_heights(random, places, along, plot.length)
    section = Section(width=round(least_width, 1), runoff=round(random.uniform(*RUNOFF), 1))
    corners = []
    for index, point in enumerate((plot.points - places[0]).tolist()):
        radius = float(plot.radius[index])
        corner = Waypoint(round(point.real, 1), round(point.imag, 1), round(radius, 1), round(float(z[index + 1]), 1))
        widest = 2 * (TIGHTEST_FOLD * radius - OVERHANG)  # that leaves a wall its verge inside the bend
        widened = least_width + width_range * random.random() ** 2 * (1.0 if radius < SLOW[1] else CORNER_WIDENING)
        corner.width = round(max(min(widened, widest), least_width), 1)
        if plot.arc[index] > BANKED_ARC and random.random() < BANKED_SHARE:
            corner.bank = round(random.uniform(*BANKING), 1)
        outside = "right_runoff" if plot.turn[index] > 0 else "left_runoff"
        setattr(corner, outside, round(section.runoff * random.uniform(1.0, 2.2), 1))
        corners.append(corner)
    # The road is at its widest along the main straight, which takes a waypoint every so often to keep it so.
    pit_width = round(least_width + width_range, 1)
    after, before = (
        [
            Waypoint(way * x, 0.0, width=pit_width)
            for x in np.arange(SECTION_REACH, run - SECTION_REACH, SECTION_REACH).tolist()
        ]
        for way, run in ((1, run_to_first_corner), (-1, plot.straight[-1] - run_to_first_corner))
    )
    return Layout([Waypoint(0.0, 0.0, z=0.0, width=pit_width), *after, *corners, *before[::-1]], section, Labels(name))
