"""One picture of a circuit: its map with the racing line, and its height and speed along the lap."""

import itertools
import math
import os
from pathlib import Path
from typing import Any

import numpy as np

from gt_race_env.errors import RaceError
from gt_race_env.extras import require
from gt_race_env.files import atomic_path
from gt_race_env.physics.car import Car
from gt_race_env.physics.par import ReferenceLap, reference_lap
from gt_race_env.track.ribbon import SIDES, Track
from gt_race_env.view.plots.road import INK, MOST_LABELS, RUNOFF, WALL, draw_road, mark_corners
from gt_race_env.view.recording.frames import KMH

SHEET_SIZE = (13.0, 12.0)  # inches
SHEET_DPI = 130
LABEL_GAPS = (4.0, 16.0, 28.0, 40.0, 52.0)  # points between a wall and its corner's name, the best first
LABEL_ROOM = 5.0  # points more than that to any other stretch, so that the name is not taken for that one's
OWN_STRETCH = 150.0  # m either way from an apex
MOST_SEGMENTS = 6000  # of the racing line, each then about a pixel long
LEAST_HEIGHT_RANGE = 10.0  # m, so that a flat circuit looks flat


def _move_label(label: Any, track: Track, index: int, side: int, gap: float) -> Any:
    """Stand a label `gap` points beyond one wall of a station, and return its box in pixels."""
    outward = side * track.leftward[index]
    wall = track.centre[index] + outward * track.stations[f"{SIDES[side]}_wall"][index]
    label.xy = wall.real, wall.imag
    label.set(
        position=(gap * outward.real, gap * outward.imag),
        ha=("right", "center", "left")[round(outward.real) + 1],
        va=("top", "center", "bottom")[round(outward.imag) + 1],
    )
    return label.get_window_extent()


def _label_corners(axes: Any, track: Track) -> None:
    """Name each corner at the nearest place, outside if it can, that is clear of other names and other stretches."""
    axes.figure.draw_without_rendering()
    road, count = axes.transData.transform(np.column_stack([track.centre.real, track.centre.imag])), len(track.stations)
    taken: list[Any] = []
    for number, corner in enumerate(track.corners[:MOST_LABELS], start=1):
        index, outside = round(corner.apex / track.spacing) % count, -1 if corner.curvature > 0 else 1
        own_stretch = round(OWN_STRETCH / track.spacing)
        others = np.roll(road, -index, axis=0)[own_stretch : count - own_stretch]
        text = str(number) if corner.name == f"Turn {number}" else f"{number} {corner.name}"
        style = {"color": INK, "fontsize": 9, "parse_math": False, "in_layout": False, "zorder": 5}
        label = axes.annotate(text, (0, 0), (0, 0), textcoords="offset points", **style)
        faults = {}
        for gap, side in itertools.product(LABEL_GAPS, (outside, -outside)):
            box = _move_label(label, track, index, side, gap)
            near_others = box.padded((gap + LABEL_ROOM) * axes.figure.dpi / 72).count_contains(others) > 0
            faults[side, gap] = box.count_overlaps(taken), box.count_contains(road) > 0, near_others
            if not any(faults[side, gap]):
                break
        taken.append(_move_label(label, track, index, *min(faults, key=faults.__getitem__)))


def _draw_line(axes: Any, track: Track, lap: ReferenceLap) -> None:
    stride = math.ceil(len(track.stations) / MOST_SEGMENTS)
    line = (track.centre + lap.line.offset * track.leftward)[::stride]
    points = np.stack([line.real, line.imag], axis=1)
    segments = require("matplotlib.collections", "view").LineCollection(
        np.stack([points, np.roll(points, -1, axis=0)], axis=1),
        array=KMH * lap.speed[::stride],
        cmap="turbo",
        linewidth=1.6,
        capstyle="round",
        zorder=3,
    )
    axes.add_collection(segments)
    axes.figure.colorbar(
        segments, cax=axes.inset_axes((1.01, 0.25, 0.012, 0.5)), label="Speed on the racing line (km/h)"
    )


def _draw_profiles(height_axes: Any, speed_axes: Any, track: Track, lap: ReferenceLap) -> None:
    s, z = np.arange(len(track.stations)) * track.spacing, track.stations["z"]
    spare = max(LEAST_HEIGHT_RANGE, float(np.ptp(z))) / 10
    height_axes.fill_between(s, z, z.min() - spare, facecolor=RUNOFF, edgecolor=WALL)
    height_axes.set(ylabel="Height (m)", ylim=(z.min() - spare, z.min() + 11 * spare), xlim=(0, track.length))
    speed_axes.plot(s, KMH * lap.speed, color=INK, linewidth=1.2)
    speed_axes.set(ylabel="Speed (km/h)", xlabel="s (m)", ylim=(0, 1.1 * KMH * lap.speed.max()), xlim=(0, track.length))
    apexes = [corner.apex for corner in track.corners[:MOST_LABELS]]
    mark_corners([height_axes, speed_axes], apexes, [str(index + 1) for index in range(len(apexes))], fontsize=7)


def save_track_sheet(track: Track, car: Car, path: str | os.PathLike[str]) -> None:
    """Write a picture of a circuit.

    Args:
        track: The circuit.
        car: The car whose racing line and speeds are shown.
        path: The file to write, in the format that its suffix names.
    """
    figure = require("matplotlib.figure", "view").Figure(figsize=SHEET_SIZE, layout="constrained")
    if Path(path).suffix.lower().lstrip(".") not in figure.canvas.get_supported_filetypes():
        raise RaceError(f"Cannot write a picture to {os.fspath(path)!r}. Use a name that ends in .png, .svg or .pdf.")
    lap = reference_lap(track, car)
    map_axes, height_axes, speed_axes = figure.subplots(3, height_ratios=(6, 1, 1.3))
    draw_road(map_axes, track)
    _draw_line(map_axes, track, lap)
    _draw_profiles(height_axes, speed_axes, track, lap)
    title = (
        f"{track.name}: {track.length / 1000:.3f} km, {len(track.corners)} corners, par {lap.time:.1f} s ({car.name})"
    )
    map_axes.set_title(title, loc="left", fontsize=14, parse_math=False)
    map_axes.set(xlabel="x (m)", ylabel="y (m)")
    _label_corners(map_axes, track)
    with atomic_path(path) as scratch:
        figure.savefig(scratch, dpi=SHEET_DPI)
