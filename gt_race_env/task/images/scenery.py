"""What both images show: a stretch of road with its kerbs, walls and cars.

A stretch is given in steps, which count stations from the observer's.
"""

import math
from typing import NamedTuple

import numpy as np

from gt_race_env.kernels.jit import Record, inline, kernel
from gt_race_env.kernels.lanes import Quad, Vec, maximum, vec
from gt_race_env.kernels.maths import norm
from gt_race_env.physics.proximity import Box, box_of
from gt_race_env.race.state import Heat, is_solid, model_of
from gt_race_env.task.images import palette
from gt_race_env.task.images.raster import View, fill_face, metres_outside, project, project_direction
from gt_race_env.track.locate import Ribbon

WALL_HEIGHT = 1.0  # m
PANEL_STATIONS = 8  # in each light or dark panel of a wall
_EMBANKMENT = 60.0  # m of ground below a wall, so that a road on a hill does not hang in the sky
_LONGEST_STRIDE = 4  # stations drawn as one piece
_PIXEL_PER_STRIDE = 1.3  # m; where a pixel covers more than this for each station, the stride doubles
_APPROACH = 1.5  # m that a wall can come nearer to the picture for each metre of centre line


class Style(NamedTuple):
    """How a view draws the scenery."""

    from_above: bool  # walls are their tops, and cars have one shade
    wall_thickness: float  # m
    pixel: float  # m that a pixel covers; in perspective, at a distance of one metre


class Side(NamedTuple):
    """One side of a cross-section, projected."""

    edge: Quad
    kerb: Quad
    wall: Quad
    behind_wall: Quad


@inline
def centre_of(station: Record) -> Vec:
    return vec(station.x, station.y, station.z)


@inline
def station_index(ribbon: Ribbon, car: Record, step: int) -> int:
    index, count = car.station + step, len(ribbon.stations)
    return index + count if index < 0 else index - count if index >= count else index


@kernel
def own_steps(ribbon: Ribbon, car: Record, way: int, metres: float) -> int:
    """How many stations the car's own stretch runs on (`way` 1) or back (-1).

    It ends after `metres`, or once its directions span half a turn: only after that could it cross itself.
    """
    most = min(int(metres / ribbon.spacing), len(ribbon.stations) // 2)
    turned = leftmost = rightmost = 0.0
    for step in range(most):
        turned += ribbon.stations[station_index(ribbon, car, way * step)].curvature * ribbon.spacing
        leftmost, rightmost = max(leftmost, turned), min(rightmost, turned)
        if leftmost - rightmost > math.pi:
            return step
    return most


@inline
def _sides(view: View, style: Style, station: Record) -> tuple[Side, Side]:
    centre = project(view, centre_of(station))
    across = project_direction(view, vec(-station.tangent_y, station.tangent_x, station.bank))
    left = _side(centre, across, station.left_width, station.left_kerb, station.left_wall, style)
    return left, _side(centre, -across, station.right_width, station.right_kerb, station.right_wall, style)


@inline
def _side(centre: Quad, outward: Quad, width: float, kerb: float, wall: float, style: Style) -> Side:
    return Side(
        centre + outward * width,
        centre + outward * (width + kerb),
        centre + outward * wall,
        centre + outward * (wall + style.wall_thickness),
    )


@inline
def _draw_side(canvas: np.ndarray, view: View, style: Style, a: Side, b: Side, kerb: int, wall: int) -> None:
    """The roadside that lies on the left when going from `a` to `b`. A negative `kerb` paint means none."""
    if kerb >= 0:
        fill_face(canvas, a.edge, b.edge, b.kerb, a.kerb, kerb)
    fill_face(canvas, a.kerb, b.kerb, b.wall, a.wall, palette.RUN_OFF)
    rise = view.per_z * WALL_HEIGHT
    top_a, top_b = a.wall + rise, b.wall + rise
    if style.from_above:
        fill_face(canvas, top_a, top_b, b.behind_wall + rise, a.behind_wall + rise, wall)
    else:
        drop = view.per_z * _EMBANKMENT
        fill_face(canvas, a.wall, b.wall, top_b, top_a, wall)
        fill_face(canvas, b.wall, a.wall, top_a, top_b, wall)
        fill_face(canvas, a.wall, b.wall, b.wall - drop, a.wall - drop, palette.GROUND)


@inline
def _stride(index: int, pixel: float) -> int:
    """Strides begin at multiples of themselves, so that the road keeps its shape as the view moves."""
    stride = 1
    while index > 0 and stride < _LONGEST_STRIDE and index & stride == 0 and pixel > _PIXEL_PER_STRIDE * stride:
        stride *= 2
    return stride


@inline
def _draw_road(canvas: np.ndarray, view: View, style: Style, ribbon: Ribbon, car: Record, step: int, last: int) -> None:
    while step < last:
        index = station_index(ribbon, car, step)
        near = ribbon.stations[index]
        reach = (maximum(near.left_wall, near.right_wall) + style.wall_thickness) * (1.0 + abs(near.bank)) + WALL_HEIGHT
        unseen = int((metres_outside(view, centre_of(near)) - reach) / (_APPROACH * ribbon.spacing))
        if unseen > 0:
            step += unseen
            continue
        pixel = style.pixel if style.from_above else style.pixel * norm(centre_of(near) - view.origin)
        stride = min(_stride(index, pixel), last - step, len(ribbon.stations) - index)
        step += stride
        far = ribbon.stations[station_index(ribbon, car, step)]
        (near_left, near_right), (far_left, far_right) = _sides(view, style, near), _sides(view, style, far)

        asphalt = palette.ASPHALT if index > 0 else palette.START_LINE
        kerb = palette.FAR_KERB if pixel > _PIXEL_PER_STRIDE else palette.RED_KERB + index % 2
        wall = palette.LIGHT_WALL + index // PANEL_STATIONS % 2
        left_kerb = kerb if near.left_kerb + far.left_kerb > 0.0 else -1
        right_kerb = kerb if near.right_kerb + far.right_kerb > 0.0 else -1
        fill_face(canvas, near_right.edge, far_right.edge, far_left.edge, near_left.edge, asphalt)
        _draw_side(canvas, view, style, near_left, far_left, left_kerb, wall)
        _draw_side(canvas, view, style, far_right, near_right, right_kerb, wall)


@inline
def _draw_box(canvas: np.ndarray, view: View, style: Style, box: Box, paint: int) -> None:
    centre, up = project(view, box.centre), project_direction(view, box.up)
    forward, left = project_direction(view, box.forward), project_direction(view, box.left)
    for outward, a, b, shade in (
        (up, forward, left, palette.ROOF),
        (forward, left, up, palette.END),
        (left, up, forward, palette.FLANK),
    ):
        for sign in (1.0, -1.0):
            middle, along = centre + outward * sign, a * sign
            face = paint if style.from_above else paint + shade
            fill_face(canvas, middle + along + b, middle - along + b, middle - along - b, middle + along - b, face)


@kernel
def draw_stretch(
    canvas: np.ndarray, view: View, style: Style, heat: Heat, observer: int, first: int, last: int
) -> None:
    """Draw the road from one step to another, and the cars on it. Only from above does the observer see itself."""
    car = heat.cars[observer]
    _draw_road(canvas, view, style, heat.ribbon, car, first, last)
    for index in range(heat.race.size):
        other, model = heat.cars[index], model_of(heat, index)
        shown = style.from_above if index == observer else is_solid(other)
        if shown and (other.station - car.station - first) % len(heat.ribbon.stations) < last - first:
            box = box_of(other, model)
            if metres_outside(view, box.centre) < model.radius:
                colour = (index - observer) % len(heat.cars)
                _draw_box(canvas, view, style, box, palette.FIRST_CAR + palette.SHADES_PER_CAR * colour)
