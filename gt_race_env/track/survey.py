"""Circuits given as points along the centre line, and the checks that they make one closed lap."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gt_race_env.errors import RaceError
from gt_race_env.track.laps import HEADING_BASE, one_lap, open_path
from gt_race_env.track.ring import Floats, Plan, ahead, turns
from gt_race_env.track.road import (
    DEFAULT_KERB,
    DEFAULT_RUNOFF,
    DEFAULT_WIDTH,
    LONGEST_LAP,
    WIDEST_ROAD,
    Labels,
    Road,
    check_length,
    describe_place,
)
from gt_race_env.track.smoothing import smooth_road, thin

MOST_POINTS = 2_000_000
FEWEST_POINTS = 4
SAME_POINT = 1e-6  # m
DEGREES_EXTENT = 0.5  # a circuit no larger than this, within ±180 and ±90, is in degrees
FAR_ORIGIN = 20_000.0  # m; a circuit that starts further out is moved to the origin
CLOSING_GAP = 25.0  # m that may always lie between the last point and the first
CLOSING_KINK = np.radians(10.0)  # a longer gap must carry straight on at both ends, to within this
CLOSING_SHARE = 0.2  # and be no more than this share of the lap
RETURN_REACH = 5.0  # m to the side of the first point within which the road has come back to it
REVERSAL = np.radians(150.0)
STEEPEST_BANK = 45.0  # degrees

# The columns, in metres, and what stands in for a missing one. Banking is in degrees; positive raises the left.
DEFAULTS = {
    "z": 0.0,
    "left_width": DEFAULT_WIDTH / 2,
    "right_width": DEFAULT_WIDTH / 2,
    "banking": 0.0,
    "kerb": DEFAULT_KERB,
    "left_runoff": DEFAULT_RUNOFF,
    "right_runoff": DEFAULT_RUNOFF,
}
SCALED = ("x", "y", "z", "left_width", "right_width")
ACROSS = ("left_width", "right_width", "kerb", "left_runoff", "right_runoff")


@dataclass(frozen=True)
class Survey:
    """A measured circuit: the columns `x` and `y`, and any of DEFAULTS."""

    columns: dict[str, Floats]
    labels: Labels
    tidy: bool = False  # the points come from one of our own files, and are taken as they stand
    directed: bool = True  # the order of the points is the driving direction
    implied_scale: float = 1.0  # what the file's own distances say that its points must be multiplied by

    def resized(self, width: float | None, scale: float) -> Self:
        """Scaled, and then given one `width` throughout. Kerbs and run-off are sized for the cars, so they stay."""
        columns = {name: values * scale if name in SCALED else values for name, values in self.columns.items()}
        if width:
            columns["left_width"] = columns["right_width"] = np.full(len(columns["x"]), width / 2)
        return replace(self, columns=columns, labels=self.labels.scaled(scale))

    @property
    def points(self) -> Plan:
        return self.columns["x"] + 1j * self.columns["y"]

    @property
    def closed(self) -> bool:
        """Whether the last point repeats the first."""
        return bool(abs(np.diff(self.points[[0, -1]])[0]) <= SAME_POINT)

    def lap(self) -> Road:
        """The points of one lap, no denser than is useful. Raises RaceError if they make none."""
        road = _without_repeats(self._points())
        check_not_degrees(road.centre)
        if np.hypot(np.ptp(road.centre.real), np.ptp(road.centre.imag)) > LONGEST_LAP:
            check_length(float(np.abs(road.chords()).sum()))
        lap = one_lap(road.centre, RETURN_REACH)
        road = _without_repeats(thin(road.map(lambda values: values[lap])))
        _check_lap(road, self.closed)
        return road

    def rows(self, kept: np.ndarray | slice) -> Self:
        return replace(self, columns={name: values[kept] for name, values in self.columns.items()})

    def through(self, road: Road) -> Self:
        """The survey with a road's points in place of its own."""
        road = road.map(lambda values: np.append(values, values[0]))
        values = vars(road) | {
            "x": road.centre.real,
            "y": road.centre.imag,
            "banking": np.degrees(np.arctan(road.bank)),
        }
        values |= {name: values[name].clip(0.0) for name in ACROSS}  # interpolation can undershoot
        return replace(self, columns={name: values[name] for name in self.columns})

    def trace(self) -> tuple[Road, Labels]:
        road = self.lap()
        if abs(road.centre[0]) > FAR_ORIGIN:
            road = replace(road, centre=road.centre - road.centre[0])
        return smooth_road(road), self.labels

    def _points(self) -> Road:
        centre = self.points
        columns = {name: self.columns.get(name, np.full(len(centre), usual)) for name, usual in DEFAULTS.items()}
        ranges = dict.fromkeys(ACROSS, (0.0, WIDEST_ROAD)) | {"banking": (-STEEPEST_BANK, STEEPEST_BANK)}
        for name, (low, high) in ranges.items():
            for index in np.flatnonzero((columns[name] < low) | (columns[name] > high)):
                raise RaceError(
                    f"{name} is {columns[name][index]:g} {'degrees' if name == 'banking' else 'm'} at point "
                    f"{index + 1}, and must be from {low:g} to {high:g}. Check that column's values and unit."
                )
        return Road(centre=centre, bank=np.tan(np.radians(columns.pop("banking"))), **columns)


def check_point_count(count: int) -> None:
    if count > MOST_POINTS:
        raise RaceError(f"There are more than {MOST_POINTS:,} points, which is the limit. One every metre is plenty.")


def check_not_degrees(points: Plan) -> None:
    east, north = np.ptp(points.real), np.ptp(points.imag)
    if max(east, north) < DEGREES_EXTENT and np.abs(points).max() < np.hypot(180, 90):
        raise RaceError(
            f"The circuit spans only {east:.2g} by {north:.2g}, which looks like degrees where "
            'metres are expected. Name the columns "longitude" and "latitude", or pass a scale.'
        )


def _without_repeats(road: Road) -> Road:
    keep = np.abs(road.chords()) > SAME_POINT
    if keep.sum() < FEWEST_POINTS:
        raise RaceError(f"A circuit needs at least {FEWEST_POINTS} different points, and this has {keep.sum()}.")
    return road.map(lambda values: values[keep])


def _check_lap(road: Road, closed: bool) -> None:
    chords = road.chords()
    lengths, turn = np.abs(chords), np.abs(turns(chords))
    gap = lengths[-1]
    carries_on = max(turn[0], turn[-1]) < CLOSING_KINK and gap < CLOSING_SHARE * lengths.sum()
    if gap > max(CLOSING_GAP, 2 * lengths[:-1].max()) and not (closed or carries_on):
        raise open_path(gap)
    check_length(float(lengths.sum()))
    for index in np.flatnonzero((turn > REVERSAL) & (np.maximum(lengths, ahead(lengths, -1)) > HEADING_BASE)):
        raise RaceError(
            f"The path doubles back on itself at {describe_place(road.centre[index])}. Look for a stray point there, "
            "and check that the points are in driving order."
        )
