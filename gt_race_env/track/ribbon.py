"""The track that cars drive on: a smooth road cut into stations, with its kerbs, walls and corners."""

import hashlib
import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from gt_race_env.track.corners import Corner, find_corners, kerb_cover, reversed_corners
from gt_race_env.track.ring import Plan, ahead, derivative, distances, even_indices, turns
from gt_race_env.track.road import DEFAULT_PRESET, Labels, Road, reversed_name
from gt_race_env.track.stations import STATION, STATION_SPACING
from gt_race_env.track.walls import VERGE, place_wall, room_beside, verge_for, width_within

SIDES = {1: "left", -1: "right"}
DIGEST_STEP = 1e-3  # m; the digest ignores the last bits, which differ between machines
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]+")


@dataclass(frozen=True, eq=False)
class Track:
    """A closed circuit. Station i lies at s = i × spacing, and s = 0 is the start line."""

    name: str
    length: float  # m along the 3D centre line
    stations: np.ndarray = field(repr=False)  # of STATION, read-only
    corners: tuple[Corner, ...] = field(default=(), repr=False)
    reward_preset: str = DEFAULT_PRESET

    def __post_init__(self) -> None:
        self.stations.flags.writeable = False
        for label in ("name", "reward_preset"):  # these come from files, and a terminal would obey their escape codes
            object.__setattr__(self, label, _CONTROL.sub(" ", getattr(self, label)).strip())

    def __reduce__(self) -> tuple[Any, ...]:
        # Through the constructor, so that a copy's stations are read-only too.
        return Track, (self.name, self.length, self.stations, self.corners, self.reward_preset)

    @property
    def spacing(self) -> float:
        """Metres from one station to the next."""
        return self.length / len(self.stations)

    @property
    def centre(self) -> Plan:
        """The stations seen from above, as x + iy."""
        return self.stations["x"] + 1j * self.stations["y"]

    @property
    def leftward(self) -> Plan:
        """The horizontal unit vector to each station's left, as x + iy."""
        return 1j * self.stations["tangent_x"] - self.stations["tangent_y"]

    @property
    def direction(self) -> str:
        """Which way the lap goes, seen from above: "clockwise", "anticlockwise" or "figure of eight"."""
        turn = turns(self.leftward).sum()
        return "figure of eight" if abs(turn) < np.pi else "anticlockwise" if turn > 0 else "clockwise"

    def reversed(self) -> Track:
        """Return the same road, walls and start line, driven the other way round."""
        met = self.stations[-np.arange(len(self.stations))]
        stations = met.copy()
        for name in ("tangent_x", "tangent_y", "curvature", "slope", "bank"):
            stations[name] = -met[name]
        for part in ("width", "kerb", "wall"):
            stations[f"left_{part}"], stations[f"right_{part}"] = met[f"right_{part}"], met[f"left_{part}"]
        corners = reversed_corners(self.corners, self.length)
        return Track(reversed_name(self.name), self.length, stations, corners, self.reward_preset)

    @cached_property
    def digest(self) -> str:
        """A hash of the geometry."""
        steps = np.round(self.stations.view(np.float64) / DIGEST_STEP).astype("<i8")
        return hashlib.sha256(steps.tobytes()).hexdigest()[:16]


def _evenly_spaced(road: Road, spacing: float) -> tuple[Road, float]:
    """A smooth road resampled at about `spacing` along its 3D centre line, and that line's length."""
    speed = np.hypot(np.abs(derivative(road.centre)), derivative(road.z))
    along = distances((speed + ahead(speed)) / 2)
    return road.resampled(even_indices(along, spacing)), float(along[-1])


def build_track(road: Road, labels: Labels) -> Track:
    """Cut a smooth, finely sampled road into stations."""
    road, length = _evenly_spaced(road, STATION_SPACING)
    stations = np.zeros(len(road.centre), STATION)
    spacing = length / len(stations)

    velocity = derivative(road.centre)
    step = np.abs(velocity)
    tangent = velocity / step
    curvature = np.angle(ahead(tangent) / ahead(tangent, -1)) / (2 * step)
    stations["x"], stations["y"], stations["z"] = road.centre.real, road.centre.imag, road.z
    stations["tangent_x"], stations["tangent_y"], stations["curvature"] = tangent.real, tangent.imag, curvature
    stations["slope"] = derivative(road.z) / step
    stations["slope_rate"] = derivative(stations["slope"]) / step
    stations["bank"], stations["bank_rate"] = road.bank, derivative(road.bank) / step

    corners = find_corners(curvature, spacing, labels.corners)
    widths = {1: road.left_width, -1: road.right_width}
    runoffs = {1: road.left_runoff, -1: road.right_runoff}
    kerbs = {side: np.maximum(road.kerb, 0.0) * kerb_cover(corners, len(stations), spacing, side) for side in SIDES}
    wanted = {side: widths[side] + np.maximum(runoffs[side], road.kerb + VERGE) for side in SIDES}
    room = room_beside(road.centre, tangent, widths, max(wall.max() for wall in wanted.values()), spacing)
    for side, name in SIDES.items():
        verge = verge_for(runoffs[side], road.kerb)
        wall = place_wall(wanted[side], room[side], widths[side], road.kerb, verge, side * curvature, spacing)
        width = widths[side] = width_within(wall, verge, widths[side], widths[-side])
        stations[f"{name}_wall"], stations[f"{name}_width"] = wall, width
        stations[f"{name}_kerb"] = np.clip(wall - verge - width, 0.0, kerbs[side])
    return Track(labels.name, length, stations, corners, labels.reward_preset)
