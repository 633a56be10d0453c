"""The rasteriser behind both images: flat-coloured faces, with a depth test.

A canvas is an int32 array. Each sample holds its nearness above a byte of paint, which is an index into a palette,
so the depth test is one `max`. Faces are filled in homogeneous coordinates (Olano and Greer, 1997), which needs no
clipping and treats perspective and plan views alike.
"""

import math
from typing import NamedTuple

import numpy as np

from gt_race_env.kernels.jit import inline, kernel
from gt_race_env.kernels.lanes import Quad, Vec, clamp, floor, maximum, minimum, quad, sqrt, where
from gt_race_env.kernels.maths import cross, dot
from gt_race_env.task.images.spans import PAINTS, RUN, paint_run

_ROWS = 4  # whose spans are found at once
_NEAREST = 2.0**31 - PAINTS  # the greatest nearness
_CLOSEST = 0.1  # m from the eye, at which a perspective view reaches it
_NEARNESS_PER_METRE = 200.0 * PAINTS  # of height, in a plan view
_TINY = 1e-9
_CHANNEL_BITS = 10  # in a packed colour, so that the sum of four fits


class View(NamedTuple):
    """A projection to (column × depth, row × depth, depth, nearness × depth). Sample centres are whole numbers."""

    origin: Vec
    per_x: Quad  # per metre from the origin
    per_y: Quad
    per_z: Quad
    at_origin: Quad
    outward_x: Quad  # this and the next three: the planes that bound the picture, one in each lane
    outward_y: Quad
    outward_z: Quad
    outside_at_origin: Quad


def new_canvas(height: int, width: int, antialias: bool) -> np.ndarray:
    samples = 2 if antialias else 1
    return np.empty((samples * height + _ROWS + 1, samples * width), np.int32)[: samples * height]  # runs overshoot


def pack_palette(colours: np.ndarray) -> np.ndarray:
    """Rows of red, green and blue, as `develop` takes them."""
    packed = (colours.astype(np.uint32) << _CHANNEL_BITS * np.arange(3)).sum(axis=1)
    return np.pad(packed, (0, PAINTS - len(packed))).astype(np.uint32)


@inline
def _as_weights(direction: Vec, constant: float) -> Quad:
    return quad(direction.x, direction.y, direction.z, constant)


@inline
def _transposed(a: Quad, b: Quad, c: Quad, d: Quad) -> tuple[Quad, Quad, Quad, Quad]:
    return quad(a.x, b.x, c.x, d.x), quad(a.y, b.y, c.y, d.y), quad(a.z, b.z, c.z, d.z), quad(a.w, b.w, c.w, d.w)


@inline
def _view(canvas: np.ndarray, origin: Vec, right: Vec, up: Vec, depth: Quad, nearness: Quad) -> View:
    """`right` and `up` are scaled so that the picture spans -1 to 1 along each, at a depth of one."""
    height, width = canvas.shape
    column = depth * (0.5 * (width - 1)) + _as_weights(right, 0.0) * (0.5 * width)
    row = depth * (0.5 * (height - 1)) - _as_weights(up, 0.0) * (0.5 * height)
    per_x, per_y, per_z, at_origin = _transposed(column, row, depth, nearness)
    x, y, z, outside = _transposed(-column, column - depth * (width - 1), -row, row - depth * (height - 1))
    size = sqrt(x * x + y * y + z * z)
    return View(origin, per_x, per_y, per_z, at_origin, x / size, y / size, z / size, outside / size)


@inline
def perspective_view(canvas: np.ndarray, eye: Vec, forward: Vec, right: Vec, up: Vec) -> View:
    return _view(canvas, eye, right, up, _as_weights(forward, 0.0), quad(0.0, 0.0, 0.0, _NEAREST * _CLOSEST))


@inline
def plan_view(canvas: np.ndarray, centre: Vec, right: Vec, up: Vec) -> View:
    nearness = quad(0.0, 0.0, _NEARNESS_PER_METRE, 0.5 * _NEAREST)
    return _view(canvas, centre, right, up, quad(0.0, 0.0, 0.0, 1.0), nearness)


@inline
def project_direction(view: View, direction: Vec) -> Quad:
    """What a step adds to a projected point. Alone, it is the point infinitely far that way."""
    return view.per_x * direction.x + view.per_y * direction.y + view.per_z * direction.z


@inline
def project(view: View, point: Vec) -> Quad:
    return project_direction(view, point - view.origin) + view.at_origin


@inline
def _least(lanes: Quad) -> float:
    return minimum(minimum(lanes.x, lanes.y), minimum(lanes.z, lanes.w))


@inline
def _greatest(lanes: Quad) -> float:
    return maximum(maximum(lanes.x, lanes.y), maximum(lanes.z, lanes.w))


@inline
def metres_outside(view: View, point: Vec) -> float:
    """A lower bound on the distance from a point to anything in the picture."""
    apart = point - view.origin
    return _greatest(
        view.outward_x * apart.x + view.outward_y * apart.y + view.outward_z * apart.z + view.outside_at_origin
    )


@inline
def clear(canvas: np.ndarray, paint: int) -> None:
    for row in range(canvas.shape[0]):
        samples = canvas[row]
        for column in range(len(samples)):
            samples[column] = paint


@inline
def _fill_span(canvas: np.ndarray, row: int, left: float, right: float, nearness: float, step: int, paint: int) -> None:
    start, count, value = row * canvas.shape[1] + int(left), int(right - left), int(nearness)
    while True:  # most spans are short, and painting none of a run costs less than a branch
        paint_run(canvas, start, count, value, step, paint)
        if count <= RUN:
            return
        start, count, value = start + RUN, count - RUN, value + RUN * step


@kernel
def fill_triangle(canvas: np.ndarray, a: Quad, b: Quad, c: Quad, paint: int) -> None:
    """Fill between projected corners, if they run anticlockwise. Faces that share an edge leave no gap."""
    facing_a, facing_b, facing_c = cross(c, b), cross(a, c), cross(b, a)
    volume = dot(a, facing_a)
    if not volume > _TINY:
        return
    height, width = canvas.shape
    top, bottom = 0, height
    _, rows, depths, _ = _transposed(a, b, c, c)
    if _least(depths) > _TINY:
        rows = clamp(rows / depths, -1.0, height)
        top, bottom = max(math.ceil(_least(rows) - _TINY), 0), min(math.floor(_greatest(rows) + _TINY) + 1, height)
    nearness = (facing_a * a.w + facing_b * b.w + facing_c * c.w) * (1.0 / volume)
    step = np.int32(clamp(nearness.x, -_NEAREST, _NEAREST))

    # A sample is inside where per_column × column + per_row × row + constant is positive for each edge.
    per_column, per_row, constant, _ = _transposed(facing_a, facing_b, facing_c, facing_c)
    per_column = where(per_column, per_column, per_row * _TINY**2)
    opens, scale = per_column > 0.0, -1.0 / per_column
    for row in range(top, bottom, _ROWS):
        rows = quad(0.0, 1.0, 2.0, 3.0) + row
        lefts, rights = rows * 0.0, where(rows < bottom, width, 0.0)
        for edge in _transposed(per_row, constant, scale, opens)[:3]:
            crossings = clamp((edge.x * rows + edge.y) * edge.z, 0.0, width)
            lefts = maximum(lefts, where(edge.w, crossings, 0.0))
            rights = minimum(rights, where(edge.w, width, crossings))
        lefts, rights = -floor(-lefts), -floor(-rights)
        values = clamp(nearness.x * lefts + nearness.y * rows + nearness.z, 0.0, _NEAREST)
        if _greatest(rights - lefts) > 0.0:
            _fill_span(canvas, row, lefts.x, rights.x, values.x, step, paint)
            _fill_span(canvas, row + 1, lefts.y, rights.y, values.y, step, paint)
            _fill_span(canvas, row + 2, lefts.z, rights.z, values.z, step, paint)
            _fill_span(canvas, row + 3, lefts.w, rights.w, values.w, step, paint)


@kernel
def fill_face(canvas: np.ndarray, a: Quad, b: Quad, c: Quad, d: Quad, paint: int) -> None:
    """Fill between four projected corners, if they run anticlockwise."""
    height, width = canvas.shape
    columns, rows, depths, _ = _transposed(a, b, c, d)
    inside_right, inside_bottom = depths * (width - 1) - columns, depths * (height - 1) - rows
    if _least(quad(_greatest(columns), _greatest(rows), _greatest(inside_right), _greatest(inside_bottom))) >= 0.0:
        fill_triangle(canvas, a, b, c, paint)
        fill_triangle(canvas, a, c, d, paint)


@inline
def _colour(palette: np.ndarray, samples: np.ndarray, column: int) -> np.uint32:
    return palette[np.uint8(samples[np.uintp(column)])]


@inline
def _put_colour(channels: np.ndarray, column: int, packed: np.uint32) -> None:
    for channel in range(3):
        channels[np.uintp(column), channel] = np.uint8(packed >> (_CHANNEL_BITS * channel))


@kernel
def develop(canvas: np.ndarray, palette: np.ndarray, image: np.ndarray) -> None:
    """Turn paints into colours. An antialiased canvas gives each pixel the mean of four samples."""
    height, width, _ = image.shape
    for row in range(height):
        pixels = image[row]
        if len(canvas) == height:
            samples = canvas[row]
            for column in range(width):
                _put_colour(pixels, column, _colour(palette, samples, column))
        else:
            upper, lower = canvas[2 * row], canvas[2 * row + 1]
            for column in range(width):
                packed = _colour(palette, upper, 2 * column) + _colour(palette, upper, 2 * column + 1)
                packed += _colour(palette, lower, 2 * column) + _colour(palette, lower, 2 * column + 1)
                _put_colour(pixels, column, packed >> 2)
