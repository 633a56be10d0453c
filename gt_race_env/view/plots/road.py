"""What the sheets share: the road from above, and its corners along a distance axis."""

from typing import Any

import numpy as np

from gt_race_env.extras import require
from gt_race_env.track.ribbon import SIDES, Track

RUNOFF, WALL, KERB, ASPHALT, INK = "#dde8d2", "#8b9585", "#d9453a", "#55595f", "#22262b"
MOST_LABELS = 60
NUMBER_SHARE = 0.013  # of the lap that a corner's number takes up above the profiles
ARROW_SHARE = 0.06  # of the map's extent


def _draw_polygon(axes: Any, outline: np.ndarray, **style: Any) -> None:
    """Not `axes.fill`, which visits each edge in Python."""
    points = np.column_stack([outline.real, outline.imag])
    axes.add_collection(require("matplotlib.collections", "view").PolyCollection([points], **style))


def _draw_band(axes: Any, track: Track, left: np.ndarray, right: np.ndarray, **style: Any) -> None:
    """Fill between two offsets from the centre line."""
    inner, outer = (track.centre + offset * track.leftward for offset in (left, right))
    _draw_polygon(axes, np.concatenate([inner, inner[:1], outer[:1], outer[::-1]]), linewidth=0, **style)


def draw_road(axes: Any, track: Track, asphalt: str = ASPHALT, kerb: str = KERB) -> None:
    """Draw the run-off, walls, kerbs and asphalt from above, with the start line and the direction of travel."""
    stations = track.stations
    _draw_band(axes, track, stations["left_wall"], -stations["right_wall"], color=RUNOFF)
    for side, name in SIDES.items():
        wall = track.centre + side * stations[f"{name}_wall"] * track.leftward
        _draw_polygon(axes, wall, facecolor="none", edgecolor=WALL, linewidth=0.5)
        edge = stations[f"{name}_width"]
        _draw_band(axes, track, side * edge, side * (edge + stations[f"{name}_kerb"]), color=kerb, zorder=2)
    _draw_band(axes, track, stations["left_width"], -stations["right_width"], color=asphalt, zorder=2)

    start, left = track.centre[0], track.leftward[0]
    arrow = ARROW_SHARE * max(np.ptp(stations["x"]), np.ptp(stations["y"]))
    infield = np.sign(stations["curvature"].sum()) or 1.0
    tail = start - infield * left * (max(stations["left_wall"][0], stations["right_wall"][0]) + arrow / 4)
    flag = np.array([start + infield * left * stations["left_width"][0], tail, tail - 1j * left * arrow])
    axes.plot(flag.real, flag.imag, color=INK, linewidth=1.2, zorder=4)
    axes.plot(flag[-1].real, flag[-1].imag, color=INK, marker=(3, 0, np.angle(left, deg=True) + 180), markersize=8)
    axes.set_aspect("equal", adjustable="datalim")
    axes.margins(0.08)


def mark_corners(panels: list[Any], apexes: list[float], labels: list[str], **style: Any) -> None:
    """Rule a line through the panels at each apex, and label those that have room above the first panel."""
    for axes in panels:
        axes.vlines(apexes, 0, 1, transform=axes.get_xaxis_transform(), color=WALL, linewidth=0.4)
    clear = np.flatnonzero(np.diff(apexes, prepend=-np.inf) > NUMBER_SHARE * np.ptp(panels[0].get_xlim()))
    top = panels[0].secondary_xaxis("top")
    top.set_xticks(np.take(apexes, clear), [labels[index] for index in clear], parse_math=False, **style)
