"""Circuits drawn as a road designer would: a polygon whose points are rounded off with a radius."""

from dataclasses import dataclass, replace
from typing import Annotated, Self

import msgspec
import numpy as np

from gt_race_env.errors import RaceError
from gt_race_env.track.ring import Floats, Plan, ahead, blur, distances, turns
from gt_race_env.track.road import (
    DEFAULT_KERB,
    DEFAULT_RUNOFF,
    DEFAULT_WIDTH,
    SAMPLE_SPACING,
    WIDEST_ROAD,
    Labels,
    Road,
    check_length,
)

TRANSITION = 16.0  # m either way over which a straight eases into a bend
HEIGHT_BLUR = 130.0  # m either way over which one gradient eases into the next
SECTION_BLUR = 60.0  # m either way, for banking, width and run-off
SECTION_REACH = 110.0  # m from a bend at which its banking, width and run-off give way to the circuit's own
OVERLAP_TOLERANCE = 0.5  # m by which rounded coordinates may make two bends overlap
SHARPEST_KINK = np.radians(3.0)  # the most that the road may turn at a waypoint without a radius

Coordinate = Annotated[float, msgspec.Meta(ge=-1e8, le=1e8)]
Width = Annotated[float, msgspec.Meta(gt=0, le=WIDEST_ROAD)]
Margin = Annotated[float, msgspec.Meta(ge=0, le=100)]
Degrees = Annotated[float, msgspec.Meta(ge=-45, le=45)]


class Waypoint(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    """Where two straights would meet. What it leaves out, it takes from the circuit."""

    x: Coordinate
    y: Coordinate
    radius: Annotated[float, msgspec.Meta(ge=0, le=1e6)] = 0.0
    z: Coordinate | None = None
    name: str | None = None
    bank: Degrees | None = None  # positive raises the outside
    width: Width | None = None
    kerb: Margin | None = None
    left_runoff: Margin | None = None
    right_runoff: Margin | None = None


class Section(msgspec.Struct, frozen=True):
    """The circuit's cross-section wherever no waypoint says otherwise."""

    width: float = DEFAULT_WIDTH
    kerb: float = DEFAULT_KERB
    runoff: float = DEFAULT_RUNOFF
    bank: float = 0.0  # degrees


class Plot:
    """The straights and arcs that a list of waypoints describes. Each waypoint has an arc, then a straight."""

    def __init__(self, points: Plan, radius: Floats) -> None:
        legs = ahead(points) - points
        self.points, self.radius = points, radius
        self.leaving = np.exp(1j * np.angle(legs))
        self.turn = turns(self.leaving)
        self.setback = radius * np.tan(np.abs(self.turn) / 2)
        self.straight = np.abs(legs) - self.setback - ahead(self.setback)
        self.arc = radius * np.abs(self.turn)
        along = distances(self.arc + np.maximum(self.straight, 0.0))
        self.entry, self.length = along[:-1], float(along[-1])
        self.apex = self.entry + self.arc / 2

    def at(self, along: Floats) -> Plan:
        """The positions at these distances from the start of the first arc."""
        index = np.searchsorted(self.entry, along % self.length, side="right") - 1
        past_exit = along % self.length - self.entry[index] - self.arc[index]
        in_arc = np.minimum(past_exit, 0.0)
        half_turn = np.sign(self.turn[index]) * in_arc / np.maximum(2 * self.radius[index], 1e-9)
        chord = in_arc * np.sinc(half_turn / np.pi) * np.exp(1j * half_turn)
        return self.points[index] + self.leaving[index] * (self.setback[index] + np.maximum(past_exit, 0.0) + chord)


def _checked_plot(waypoints: list[Waypoint]) -> Plot:
    """Raises RaceError if the bends do not fit."""
    points = np.array([complex(point.x, point.y) for point in waypoints])
    plot = Plot(points, np.array([point.radius for point in waypoints]))

    def label(index: int | np.integer) -> str:
        point = waypoints[index % len(waypoints)]
        return f"waypoint {index % len(waypoints) + 1} ({point.name or f'x = {point.x:g}, y = {point.y:g}'})"

    for index in np.flatnonzero(points == ahead(points)):
        raise RaceError(f"{label(index + 1)} repeats {label(index)}. Remove one: the lap closes by itself.")
    for index in np.flatnonzero((plot.radius == 0) & (np.abs(plot.turn) > SHARPEST_KINK)):
        raise RaceError(f"The road turns {np.degrees(abs(plot.turn[index])):.0f}° at {label(index)}. Give it a radius.")
    for index in np.flatnonzero(plot.straight < -OVERLAP_TOLERANCE):
        raise RaceError(
            f"The bends at {label(index)} and {label(index + 1)} overlap by {-plot.straight[index]:.1f} m. "
            "Reduce a radius or move them apart."
        )
    check_length(plot.length)
    return plot


def _lay_road(plot: Plot, waypoints: list[Waypoint], usual: Section) -> Road:
    """The smooth road along `plot`, starting at the first waypoint."""
    along = plot.apex[0] + np.linspace(0.0, plot.length, round(plot.length / SAMPLE_SPACING), endpoint=False)
    exits = plot.entry + plot.arc
    long = plot.straight > 2 * SECTION_REACH
    plain = np.concatenate([(exits + SECTION_REACH)[long], (exits + plot.straight - SECTION_REACH)[long]])
    circuit_hand = 1.0 if plot.turn.sum() >= 0 else -1.0
    hand = np.where(plot.radius > 0, np.sign(plot.turn), circuit_hand)

    def section(name: str, default: float, sign: Floats | float = 1.0, plain_sign: float = 1.0) -> Floats:
        given = [getattr(point, name) for point in waypoints]
        held = sign * np.array([default if value is None else value for value in given])
        values = np.concatenate([held, held, np.full(len(plain), plain_sign * default)])
        knots = np.concatenate([plot.entry, exits, plain])
        return blur(np.interp(along, knots, values, period=plot.length), SECTION_BLUR / SAMPLE_SPACING)

    heights = [(apex, point.z) for apex, point in zip(plot.apex, waypoints, strict=True) if point.z is not None]
    knots, z = np.array(heights or [(0.0, 0.0)]).T
    half_width = section("width", usual.width) / 2
    return Road(
        centre=blur(plot.at(along), TRANSITION / SAMPLE_SPACING),
        z=blur(np.interp(along, knots, z, period=plot.length), HEIGHT_BLUR / SAMPLE_SPACING),
        bank=np.tan(np.radians(section("bank", usual.bank, -hand, -circuit_hand))),
        left_width=half_width,
        right_width=half_width,
        kerb=section("kerb", usual.kerb),
        left_runoff=section("left_runoff", usual.runoff),
        right_runoff=section("right_runoff", usual.runoff),
    )


@dataclass(frozen=True)
class Layout:
    """A designed circuit. Its waypoints carry the corners' names."""

    waypoints: list[Waypoint]
    section: Section
    labels: Labels

    def resized(self, width: float | None, scale: float) -> Self:
        """Scaled, and then given one `width` throughout. Kerbs and run-off are sized for the cars, so they stay."""
        waypoints = [
            msgspec.structs.replace(
                point,
                x=point.x * scale,
                y=point.y * scale,
                z=point.z and point.z * scale,
                radius=point.radius * scale,
                width=None if width else point.width and point.width * scale,
            )
            for point in self.waypoints
        ]
        section = msgspec.structs.replace(self.section, width=width or self.section.width * scale)
        return replace(self, waypoints=waypoints, section=section, labels=self.labels.scaled(scale))

    def trace(self) -> tuple[Road, Labels]:
        plot = _checked_plot(self.waypoints)
        road = _lay_road(plot, self.waypoints, self.section)
        along = distances(np.hypot(np.abs(road.chords()), ahead(road.z) - road.z))
        apexes = np.interp(plot.apex - plot.apex[0], np.linspace(0.0, plot.length, len(along)), along)
        names = [(point.name, s) for point, s in zip(self.waypoints, apexes, strict=True) if point.name]
        return road, replace(self.labels, corners=self.labels.corners + names)
