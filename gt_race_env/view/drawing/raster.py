"""Drawing smooth-edged polygons and text into an RGB array. Points are complex numbers."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

from gt_race_env.kernels.jit import entry, inline

_FAINT = 1e-3  # coverage that would not change a pixel
_ANCHORS = {"left": 0.0, "middle": 0.5, "right": 1.0}


class Camera(NamedTuple):
    """Maps the ground, x + iy, to pixels, column + i × row."""

    target: complex  # on the ground
    turn: complex  # its size is pixels per metre
    pixel: complex  # at which the target appears

    def project(self, points: Any) -> Any:
        return np.conj((points - self.target) * self.turn) + self.pixel


@functools.lru_cache(maxsize=256)
def rgba(colour: str) -> np.ndarray:
    """Return a CSS colour as a table of one row: red, green, blue and opacity, each 0 to 255."""
    return np.array([ImageColor.getcolor(colour, "RGBA")], np.int64)


@inline
def _blend(pixels: np.ndarray, at: Any, red: int, green: int, blue: int, weight: int) -> None:
    """`weight` is out of 256."""
    pixels[at] += ((red - pixels[at]) * weight) >> 8
    pixels[at + 1] += ((green - pixels[at + 1]) * weight) >> 8
    pixels[at + 2] += ((blue - pixels[at + 2]) * weight) >> 8


@inline
def _add_edge(start: complex, end: complex, changes: np.ndarray, spans: np.ndarray) -> None:
    """Add to `changes` how much this edge alters the coverage from each pixel to the next on its right."""
    sign = 1.0
    if start.imag > end.imag:
        start, end, sign = end, start, -1.0
    top, bottom, width = max(start.imag, 0.0), min(end.imag, len(changes)), changes.shape[1] - 2.0
    if bottom <= top:
        return
    lean = (end.real - start.real) / (end.imag - start.imag)
    for row in range(int(top), math.ceil(bottom)):
        upper, lower = max(top, row), min(bottom, row + 1.0)
        first, second = start.real + (upper - start.imag) * lean, start.real + (lower - start.imag) * lean
        left, right = min(max(min(first, second), 0.0), width), min(max(max(first, second), 0.0), width)
        for column in range(int(left), int(right) + 1):
            near, far = max(left, column), min(right, column + 1.0)
            rise = sign * (lower - upper) * ((far - near) / (right - left) if right > left else 1.0)
            beyond = rise * (0.5 * (near + far) - column)
            changes[row, column] += rise - beyond
            changes[row, column + 1] += beyond
        spans[row, 0], spans[row, 1] = min(spans[row, 0], int(left)), max(spans[row, 1], int(right) + 2)


@entry
def _fill(
    pixels: np.ndarray, changes: np.ndarray, spans: np.ndarray, outlines: np.ndarray, colours: np.ndarray
) -> None:
    """Paint each outline with its exact coverage of each pixel. The scratch arrays are left as they were."""
    height, width = changes.shape[0], changes.shape[1] - 2
    for shape in range(len(outlines)):
        top, bottom = math.inf, -math.inf
        for corner in range(outlines.shape[1]):
            point = outlines[shape, corner]
            _add_edge(outlines[shape, corner - 1], point, changes, spans)
            top, bottom = min(top, point.imag), max(bottom, point.imag)
        paint = shape % len(colours)
        red, green, blue, opacity = colours[paint, 0], colours[paint, 1], colours[paint, 2], colours[paint, 3] * 1.004
        for row in range(int(max(top, 0.0)), int(min(bottom + 1.0, height))):
            coverage, weight = 0.0, 0
            for column in range(spans[row, 0], spans[row, 1]):
                if changes[row, column] != 0.0:
                    coverage += changes[row, column]
                    changes[row, column] = 0.0
                    weight = int(min(abs(coverage) + _FAINT, 1.0) * opacity)
                if weight > 0 and column < width:
                    at = np.uint64(3 * (row * width + column))
                    if weight == 256:
                        pixels[at], pixels[at + np.uint64(1)], pixels[at + np.uint64(2)] = red, green, blue
                    else:
                        _blend(pixels, np.int64(at), red, green, blue, weight)
            spans[row, 0], spans[row, 1] = width, 0


@entry
def _stamp(pixels: np.ndarray, width: int, mask: np.ndarray, left: int, top: int, colour: np.ndarray) -> None:
    for row in range(max(top, 0), min(top + mask.shape[0], len(pixels) // (3 * width))):
        for column in range(max(left, 0), min(left + mask.shape[1], width)):
            weight = mask[row - top, column - left] * colour[0, 3] // 254
            _blend(pixels, 3 * (row * width + column), colour[0, 0], colour[0, 1], colour[0, 2], weight)


@functools.cache
def _font(size: int) -> Any:
    return ImageFont.load_default(size)


@functools.lru_cache(maxsize=2048)
def lettering(text: str, size: int, bold: bool = False) -> np.ndarray:
    """Return the text as a mask, with its digits centred from top to bottom."""
    font = _font(size)
    mask = Image.new("L", (math.ceil(font.getlength(text)) + 2, 2 * size))
    baseline = size + round(-font.getbbox("0", anchor="ls")[1] / 2)
    for shift in (1, 1.02) if bold else (1,):  # a second coat thickens the soft edges
        ImageDraw.Draw(mask).text((shift, baseline), text, 255, font, anchor="ls")
    return np.array(mask)


class Canvas:
    """Pictures of one size, drawn one after another."""

    def __init__(self, width: int, height: int, background: str) -> None:
        self.width, self.height = width, height
        self._blank = np.tile(rgba(background)[:, :3].astype(np.uint8), (height, width, 1))
        self._changes = np.zeros((height, width + 2), np.float32)
        self._spans = np.tile([width, 0], (height, 1))
        self.clear()

    def clear(self) -> None:
        """Begin a new `image`, leaving the last one to whoever has it."""
        self.image = self._blank.copy()
        self._pixels = self.image.reshape(-1)

    def fill(self, outlines: np.ndarray, colours: str | np.ndarray) -> None:
        """Paint polygons, given by shape and corner, in one colour or in a row of `rgba` each."""
        if len(outlines):
            table = rgba(colours) if isinstance(colours, str) else colours
            _fill(self._pixels, self._changes, self._spans, np.ascontiguousarray(outlines), table)

    def box(self, left: float, top: float, width: float, height: float, colour: str) -> None:
        corner = complex(left, top)
        self.fill(np.array([[corner, corner + width, corner + complex(width, height), corner + 1j * height]]), colour)

    def stamp(self, mask: np.ndarray, left: float, top: float, colour: str) -> None:
        _stamp(self._pixels, self.width, mask, round(left), round(top), rgba(colour))

    def text(self, text: str, at: complex, size: int, colour: str, anchor: str = "left", bold: bool = False) -> None:
        mask = lettering(text, size, bold)
        self.stamp(mask, at.real - _ANCHORS[anchor] * mask.shape[1], at.imag - size, colour)
