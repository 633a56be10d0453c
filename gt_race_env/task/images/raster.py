"""The rasteriser behind both images: flat-coloured faces, with a depth test.

A canvas is an int32 array. Each sample holds its nearness above a byte of paint, which is an index into a palette,
so the depth test is one `max`. Faces are filled in homogeneous coordinates (Olano and Greer, 1997), which needs no
clipping and treats perspective and plan views alike.
"""

from typing import NamedTuple

import numpy as np

from gt_race_env.kernels.jit import inline, kernel
from gt_race_env.kernels.lanes import Quad, Vec, clamp, floor, maximum, minimum, quad, sqrt, where
from gt_race_env.kernels.maths import cross, dot
from gt_race_env.task.images.spans import PAINTS, RUN, has_only, paint_run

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


class _Edges(NamedTuple):
    """A sample is inside a face where `per_column × column + per_row × row + constant` is positive in each lane."""

    per_column: Quad
    per_row: Quad
    constant: Quad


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
def _greatest_of_each(a: Quad, b: Quad, c: Quad, d: Quad) -> Quad:
    x, y, z, w = _transposed(a, b, c, d)
    return maximum(maximum(x, y), maximum(z, w))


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
def _fill_span(
    canvas: np.ndarray, row: int, left: float, right: float, nearness: float, step: np.int32, paint: int
) -> None:
    start, count, value = row * canvas.shape[1] + int(left), int(right - left), int(nearness)
    while True:  # most spans are short, and painting none of a run costs less than a branch
        paint_run(canvas, start, count, value, step, paint)
        if count <= RUN:
            return
        start, count, value = start + RUN, count - RUN, value + RUN * int(step)


@inline
def _rows_between(canvas: np.ndarray, columns: Quad, rows: Quad, depths: Quad) -> tuple[int, int]:
    """The first row that four projected corners can cover and the one after the last, or none if they miss."""
    height, width = canvas.shape
    if not _least(depths) > _TINY:
        inside_right, inside_bottom = depths * (width - 1) - columns, depths * (height - 1) - rows
        seen = _least(_greatest_of_each(columns, rows, inside_right, inside_bottom)) >= 0.0
        return 0, height if seen else 0
    per_depth = 1.0 / depths
    columns, rows = columns * per_depth, rows * per_depth
    reach = floor(_greatest_of_each(-rows, rows, -columns, columns) + _TINY)
    reach = minimum(reach, quad(0.0, height - 1, 0.0, width - 1))
    return (int(-reach.x), int(reach.y) + 1) if minimum(reach.x + reach.y, reach.z + reach.w) >= 0.0 else (0, 0)


@inline
def _nearness_plane(a: Quad, b: Quad, c: Quad) -> Vec:
    """Nearness for each column and row, and at the first sample."""
    facing_a = cross(c, b)
    return (facing_a * a.w + cross(a, c) * b.w + cross(b, a) * c.w) * (1.0 / dot(a, facing_a))


@kernel
def _fill_inside(canvas: np.ndarray, edges: _Edges, top: int, bottom: int, nearness: Vec, paint: int) -> None:
    width, step = canvas.shape[1], np.int32(clamp(nearness.x, -_NEAREST, _NEAREST))
    # An edge that lies along a row, or at infinity, is given the slightest slant.
    per_column = where(edges.per_column, edges.per_column, where(edges.per_row, edges.per_row, -1.0) * _TINY**2)
    each_edge = _transposed(edges.per_row, edges.constant, -1.0 / per_column, per_column > 0.0)
    for row in range(top, bottom, _ROWS):
        rows = quad(0.0, 1.0, 2.0, 3.0) + row
        lefts, rights = rows * 0.0, where(rows < bottom, width, 0.0)
        for edge in each_edge:
            crossings, opens = clamp((edge.x * rows + edge.y) * edge.z, 0.0, width), edge.w
            lefts = maximum(lefts, where(opens, crossings, 0.0))
            rights = minimum(rights, where(opens, width, crossings))
        lefts, rights = -floor(-lefts), -floor(-rights)
        values = clamp(nearness.x * lefts + nearness.y * rows + nearness.z, 0.0, _NEAREST)
        if _greatest(rights - lefts) > 0.0:
            _fill_span(canvas, row, lefts.x, rights.x, values.x, step, paint)
            _fill_span(canvas, row + 1, lefts.y, rights.y, values.y, step, paint)
            _fill_span(canvas, row + 2, lefts.z, rights.z, values.z, step, paint)
            _fill_span(canvas, row + 3, lefts.w, rights.w, values.w, step, paint)


@kernel
def fill_triangle(canvas: np.ndarray, a: Quad, b: Quad, c: Quad, paint: int) -> None:
    """Fill between projected corners, if they run anticlockwise. Faces that share an edge leave no gap."""
    if dot(a, cross(c, b)) > _TINY:
        per_column, per_row, constant, _ = _transposed(cross(c, b), cross(a, c), cross(b, a), cross(b, a))
        columns, rows, depths, _ = _transposed(a, b, c, c)
        top, bottom = _rows_between(canvas, columns, rows, depths)
        _fill_inside(canvas, _Edges(per_column, per_row, constant), top, bottom, _nearness_plane(a, b, c), paint)


@inline
def _onward(corners: Quad) -> Quad:
    return quad(corners.y, corners.z, corners.w, corners.x)


@kernel
def fill_face(canvas: np.ndarray, a: Quad, b: Quad, c: Quad, d: Quad, paint: int) -> None:
    """Fill between four projected corners, if they run anticlockwise."""
    x, y, z, _ = _transposed(a, b, c, d)
    next_x, next_y, next_z = _onward(x), _onward(y), _onward(z)
    edges = _Edges(next_y * z - next_z * y, next_z * x - next_x * z, next_x * y - next_y * x)
    turns = edges.per_column * _onward(next_x) + edges.per_row * _onward(next_y) + edges.constant * _onward(next_z)
    top, bottom = _rows_between(canvas, x, y, z) if _greatest(turns) > _TINY else (0, 0)
    if top == bottom:
        return
    if _least(turns) > _TINY:
        _fill_inside(canvas, edges, top, bottom, _nearness_plane(a, b, c), paint)
    else:  # it is twisted, or two of its corners meet
        fill_triangle(canvas, a, b, c, paint)
        fill_triangle(canvas, a, c, d, paint)


@inline
def _colour(palette: np.ndarray, samples: np.ndarray, column: int) -> np.uint32:
    return palette[np.uint8(samples[np.uintp(column)])]


@inline
def _put_colour(channels: np.ndarray, column: int, packed: np.uint32) -> None:
    for channel in range(3):
        channels.flat[np.uintp(3 * column + channel)] = np.uint8(packed >> (_CHANNEL_BITS * channel))


@inline
def _blend_pixels(upper: np.ndarray, lower: np.ndarray, palette: np.ndarray, pixels: np.ndarray, first: int) -> None:
    """Develop up to `RUN` pixels from two rows of samples. Most such stretches are all of one paint."""
    start = 2 * first
    paint = np.uint8(upper[np.uintp(start)])
    plain = first + RUN <= len(pixels)
    for half in (start, start + RUN):
        plain &= has_only(upper, half, paint) & has_only(lower, half, paint)
    if plain:
        colour = palette[paint]
        for place in range(RUN):
            _put_colour(pixels, first + place, colour)
        return
    for column in range(first, min(first + RUN, len(pixels))):
        packed = _colour(palette, upper, 2 * column) + _colour(palette, upper, 2 * column + 1)
        packed += _colour(palette, lower, 2 * column) + _colour(palette, lower, 2 * column + 1)
        _put_colour(pixels, column, packed >> 2)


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
            for first in range(0, width, RUN):
                _blend_pixels(canvas[2 * row], canvas[2 * row + 1], palette, pixels, first)
