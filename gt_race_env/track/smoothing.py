"""Turning surveyed points, which may be sparse, uneven or noisy, into a smooth road that lies where they do."""

from dataclasses import replace

import numpy as np

from gt_race_env.track.ring import (
    BandSolver,
    Floats,
    Plan,
    ahead,
    blur,
    derivative,
    distances,
    even_indices,
    interpolate,
    turns,
)
from gt_race_env.track.road import SAMPLE_SPACING, Road

SCATTER_TURN = np.radians(20.0)  # close points that typically turn by more are scattered, and are averaged
SCATTER_CHORD = 12.0  # m; what counts as close for that
LEAST_NOISE = 0.006  # as a share of the distance between points; even a clean file is trusted no further
NOISE_PRODUCT = 6.0  # minus the median product of neighbouring third differences, for noise of unit variance
NOISE_BASE = 8.0  # m
NOISE_CAUTION = 2.0  # too little smoothing leaves phantom corners, which is worse than a little too much
SMOOTHING_LENGTHS = (1.5, 25.0)  # m, in the busiest corners and on straights
BEND_LENGTH = 10.0  # m over which a real road changes its curvature
MOST_BUSYNESS = 3e-5  # 1/m⁴, the squared rate of change of curvature in a tight chicane
FIT_ROUNDS = 6
THIRD_DIFFERENCE = (-1.0, 3.0, -3.0, 1.0)
HEIGHT_LENGTH, BANK_LENGTH = 10.0, 15.0  # m, the least smoothing
LONGER = 1.4 ** np.arange(9)  # the multiples of that which are tried in turn
HEIGHT_RIPPLE = 5e-5  # 1/m of vertical curvature that counts as smooth: 0.3 m/s² at 80 m/s
RIPPLE_BASE = 20.0  # m either way; curvature that changes over less is ripple
RIPPLE_SHARE = 0.8  # of the lap must be free of it
PLAN_RIPPLE = 2e-4  # 1/m of ripple that counts as smooth: 1.3 m/s² at 80 m/s
RIPPLE_RATIO = 4.0  # times the ripple that the heaviest smoothing leaves, which is the circuit's own
HARMLESS_NOISE = 0.01  # m³; a few centimetres, which the racing line passes over
CORNER_CAUTION = 8.0  # tight corners, which are too few to count, need this much more noise than the rest
HEAVY_NOISES = 0.12 * 4.0 ** np.arange(5)  # m³, tried in turn
SECTION_BLUR = 14.0  # m either way, for widths and run-off


def thin(road: Road) -> Road:
    """Average neighbours while the points are needlessly dense, or scattered by as much as they advance."""
    while True:
        chords = road.chords()
        typical = float(np.median(np.abs(chords)))
        scattered = typical < SCATTER_CHORD and np.median(np.abs(turns(chords))) > SCATTER_TURN
        short = np.abs(chords) < 4 * typical
        crowded = short & ahead(short, -1)
        keep = ~crowded | (np.arange(len(chords)) % 2 == 0)
        if (typical > SAMPLE_SPACING / 2 and not scattered) or keep.mean() > 0.9 or len(chords) < 64:
            return road

        def merge(values: np.ndarray, crowded: np.ndarray = crowded, keep: np.ndarray = keep) -> np.ndarray:
            return np.where(crowded, (ahead(values, -1) + 2 * values + ahead(values)) / 4, values)[keep]

        road = road.map(merge)


def _fill_in(road: Road) -> Road:
    """Evenly spaced samples on a curve through the points."""
    chords = road.chords()
    lengths = np.abs(chords)
    index = even_indices(distances(lengths), SAMPLE_SPACING)
    chord = index.astype(np.intp)
    t = index - chord
    # Whoever traces a road leaves long gaps only where it is straight, so the shorter chord takes more of a turn.
    turn = turns(chords)
    leaving = turn * ahead(lengths, -1) / (lengths + ahead(lengths, -1))
    arriving = ahead(turn - leaving)
    bulge = t * (1 - t) * ((1 - t) * (np.exp(-1j * leaving) - 1)[chord] - t * (np.exp(1j * arriving) - 1)[chord])
    filled = road.map(lambda values: values[chord] + t * (ahead(values) - values)[chord])
    return replace(filled, centre=filled.centre + bulge * chords[chord])


def _noise_density(points: Plan, spacing: float) -> float:
    """The sideways variance of the points times their spacing, in m³. Noise zigzags, and real bends do not."""
    density = (LEAST_NOISE * spacing) ** 2 * spacing
    stride = 1
    # Close points often share their errors, which only show over a longer base.
    while stride == 1 or stride * spacing <= NOISE_BASE:
        chords = ahead(points, stride) - points
        lengths = np.abs(chords)
        swerve = turns(chords, stride) * np.minimum(lengths, ahead(lengths, -stride))
        jerk = ahead(swerve, stride) - swerve
        variance = -float(np.median(jerk * ahead(jerk, stride))) / NOISE_PRODUCT
        density = max(density, NOISE_CAUTION * variance * stride * spacing)
        stride *= 2
    return density


def _third_difference(values: Plan) -> Plan:
    return ahead(values, 3) - 3 * ahead(values, 2) + 3 * ahead(values) - values


def _fit_curve(points: Plan, stiffness: Floats) -> Plan:
    """The curve that minimises its squared distance from the points plus stiffness × (third difference)²."""
    diagonals = [
        np.sum([THIRD_DIFFERENCE[k] * THIRD_DIFFERENCE[k + gap] * ahead(stiffness, -k) for k in range(4 - gap)], axis=0)
        for gap in range(4)
    ]
    diagonals[0] += 1.0
    # Solving for the small correction rather than for the curve keeps the digits.
    pull = ahead(_third_difference(stiffness * _third_difference(points)), -3)
    correction = BandSolver(len(points), reach=3).solve(diagonals, np.stack([pull.real, pull.imag], axis=1))
    return points + correction[:, 0] + 1j * correction[:, 1]


def _smooth_plan(road: Road, noise: float) -> Road:
    """Smooth hard where the curvature is steady and lightly where it changes, finding out which as it goes."""
    busyness = np.full(len(road.centre), MOST_BUSYNESS)
    limits = (np.array(SMOOTHING_LENGTHS) / SAMPLE_SPACING) ** 6
    for _ in range(FIT_ROUNDS):
        curve = _fit_curve(road.centre, np.clip(noise / (BEND_LENGTH * busyness.clip(1e-30, MOST_BUSYNESS)), *limits))
        # Noise lengthens a path, so the points are spaced afresh along the curve.
        index = even_indices(distances(np.abs(ahead(curve) - curve)), SAMPLE_SPACING)
        road, curve = road.resampled(index), interpolate(curve, index)
        busyness = blur(np.abs(_third_difference(curve)) ** 2, 2 * BEND_LENGTH / SAMPLE_SPACING)
    return replace(road, centre=curve)


def _smooth_height(height: Floats, least_length: float) -> Floats:
    """The lightest low-pass filter that leaves most of the lap without a ripple that a car would feel."""
    if np.ptp(height) == 0:
        return height
    spectrum = np.fft.rfft(height)
    wavenumber = 2 * np.pi * np.fft.rfftfreq(len(height), SAMPLE_SPACING)
    smooth = height
    for index, length in enumerate(least_length * LONGER):
        smoother = np.fft.irfft(spectrum / (1 + (wavenumber * length) ** 6), len(height))
        if index and np.median(np.abs(derivative(derivative(smooth - smoother)))) < HEIGHT_RIPPLE:
            break
        smooth = smoother
    return smooth


def _ripple(road: Road) -> float:
    chords = road.chords()
    curvature = turns(chords) / np.abs(chords)
    return float(np.quantile(np.abs(curvature - blur(curvature, RIPPLE_BASE / SAMPLE_SPACING)), RIPPLE_SHARE))


def without_ripple(points: Road) -> Road | None:
    """A smooth road for points whose noise `smooth_road` would underrate, or None for any others.

    A logger that fills in between its fixes draws a polygon. Most of its points are in line with their neighbours, so
    they look exact, and each fix would become a corner.
    """
    filled, noise = _fill_in(points), _noise_density(points.centre, float(np.median(np.abs(points.chords()))))
    ripple = _ripple(_smooth_plan(filled, max(noise, HARMLESS_NOISE)))
    if ripple < PLAN_RIPPLE:
        return None
    allowed = PLAN_RIPPLE + RIPPLE_RATIO * _ripple(_smooth_plan(filled, HEAVY_NOISES[-1]))
    if ripple < allowed:
        return None
    enough = next(heavy for heavy in HEAVY_NOISES if _ripple(_smooth_plan(filled, heavy)) < allowed)
    return smooth_road(points, CORNER_CAUTION * enough)


def smooth_road(points: Road, least_noise: float = 0.0) -> Road:
    """The smooth road, sampled about every metre, that the points describe."""
    spacing = float(np.median(np.abs(points.chords())))
    road = _smooth_plan(_fill_in(points), max(least_noise, _noise_density(points.centre, spacing)))
    half_width = float(np.mean(road.left_width + road.right_width)) / 2
    return replace(
        road.map(lambda values: blur(values, SECTION_BLUR / SAMPLE_SPACING)),
        centre=road.centre,
        z=_smooth_height(road.z, max(HEIGHT_LENGTH, spacing / 2)),
        bank=_smooth_height(road.bank * half_width, max(BANK_LENGTH, spacing / 2)) / half_width,
    )
