"""What is done once to another program's points: checking them, and mending what a data logger does to a lap.

Our own files hold the result, so a change here never moves a circuit that a user has saved.
"""

from dataclasses import replace

import numpy as np

from gt_race_env.track.laps import check_once_round, check_whole, one_lap
from gt_race_env.track.ring import Floats, Plan, ahead, distances, turns
from gt_race_env.track.road import Road
from gt_race_env.track.smoothing import without_ripple
from gt_race_env.track.survey import Survey

DENSE = 25.0  # m; nothing is mended across a longer step
STRAY_DETOURS = (1.0, 100.0)  # m that one bad fix adds to the path; a larger one is refused
STRAY_RATIO = 10.0  # times the detour that nine points in ten stay under
STRAY_ZIGZAG = np.radians(60.0)  # of turning that is undone at once
SEAM_STEPS = (1.0, 10.0)  # m, sideways or up, by which a logged lap's end may miss its start
SEAM_BASE = 30.0  # m either side of the seam over which the road's direction is measured
SEAM_TURN = np.radians(10.0)  # on a tighter bend the miss cannot be measured
KEPT_SPACING = 2  # samples of a smoothed road between those that are kept


def tidied(survey: Survey) -> Survey:
    """The survey, unchanged if its points are sound. Raises RaceError unless they are one whole lap."""
    survey = survey.rows(~_strays(survey.points))
    if not survey.closed:
        survey = survey.rows(one_lap(survey.points, SEAM_STEPS[1]))
    check_once_round(survey.points)
    lap = survey.lap()
    check_whole(lap.centre, survey.closed)
    joined = _without_seam(lap)
    if (smooth := without_ripple(joined)) is not None:
        return survey.through(smooth.map(lambda values: values[::KEPT_SPACING]))
    return survey if joined is lap else survey.through(joined)


def _strays(points: Plan) -> np.ndarray:
    """The single fixes that jump off the road and straight back."""
    chords = ahead(points) - points
    turn, span = turns(chords), np.abs(chords + ahead(chords, -1))
    detour = np.abs(chords) + np.abs(ahead(chords, -1)) - span
    nearby = np.array([ahead(turn, shift) for shift in (-1, 0, 1)])
    zigzag = np.abs(nearby).sum(axis=0) - np.abs(np.angle(np.exp(1j * nearby.sum(axis=0))))
    least = max(STRAY_DETOURS[0], STRAY_RATIO * float(np.quantile(detour, 0.9)))
    worst = (detour >= ahead(detour)) & (detour > ahead(detour, -1))
    strays = worst & (least < detour) & (detour < STRAY_DETOURS[1]) & (span < DENSE) & (zigzag > STRAY_ZIGZAG)
    strays[[0, -1]] = False  # where the ends overlap, the path zigzags too
    return strays


def _without_seam(lap: Road) -> Road:
    """Spread round the whole lap the step that a drifting sensor, or another line, leaves between end and start."""
    steps = np.abs(lap.chords())
    along = distances(steps)[:-1]

    def across_seam(values: np.ndarray) -> tuple[complex, complex, complex]:
        """The change per metre before the seam and after it, and the step that those do not account for."""
        before = (values[-1] - np.interp(along[-1] - SEAM_BASE, along, values)) / SEAM_BASE
        after = (np.interp(SEAM_BASE, along, values) - values[0]) / SEAM_BASE
        return before, after, values[0] - values[-1] - steps[-1] * (before + after) / 2

    def ramp(step: float) -> Floats:
        return along / along[-1] * step * (SEAM_STEPS[0] < abs(step) < SEAM_STEPS[1])

    before, after, miss = across_seam(lap.centre)
    leftward = 1j * np.exp(1j * np.angle(before + after))
    sideways = ramp((miss / leftward).real * (abs(np.angle(after * before.conjugate())) < SEAM_TURN))
    rise = ramp(across_seam(lap.z)[2].real)
    if steps[-1] > DENSE or not (sideways.any() or rise.any()):
        return lap
    return replace(lap, centre=lap.centre + sideways * leftward, z=lap.z + rise)
