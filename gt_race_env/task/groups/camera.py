"""The `camera` group: the driver's view."""

import math
from typing import Annotated

import numpy as np
from msgspec import Meta

from gt_race_env.kernels.jit import entry, inline
from gt_race_env.kernels.packs import load
from gt_race_env.race.state import World, heat_of, model_of
from gt_race_env.task.groups.base import ImageGroup, Pixels, frame_of
from gt_race_env.task.images.palette import GROUND, PALETTE, SKY
from gt_race_env.task.images.raster import View, clear, develop, fill_triangle, new_canvas, perspective_view
from gt_race_env.task.images.scenery import Style, draw_stretch, own_steps

SIGHT = 300.0  # m along the centre line, either way
ABOVE_ROOF = 0.4  # m
ASPECT = 2.0  # width over height of the field of view; the road ahead needs the detail more than the sky does


class CameraGroup(ImageGroup, frozen=True):
    camera_width: Pixels = 64
    camera_height: Pixels = 64
    camera_fov_degrees: Annotated[float, Meta(ge=10, le=150)] = 90.0  # from side to side
    camera_antialias: bool = True

    def shape(self) -> tuple[int, int, int]:
        return self.camera_height, self.camera_width, 3

    def draw(self, world: World, observers: np.ndarray, out: np.ndarray) -> None:
        canvas = new_canvas(self.camera_height, self.camera_width, self.camera_antialias)
        _draw(world, observers, out, canvas, PALETTE, math.tan(math.radians(self.camera_fov_degrees) / 2))


@inline
def _draw_horizon(canvas: np.ndarray, view: View) -> None:
    clear(canvas, SKY)
    east, north, down = view.per_x, view.per_y, -view.per_z
    for start, end in ((east, north), (north, -east), (-east, -north), (-north, east)):
        fill_triangle(canvas, down, start, end, GROUND)


@entry
def _draw(
    world: World, observers: np.ndarray, out: np.ndarray, canvas: np.ndarray, palette: np.ndarray, half_width: float
) -> None:
    """`half_width` is that of the view, one metre from the eye."""
    style = Style(False, 0.0, 2.0 * half_width / out.shape[3])
    for race_index in range(len(world.races)):
        heat = heat_of(world, race_index)
        for slot in range(len(observers)):
            car, model = heat.cars[observers[slot]], model_of(heat, observers[slot])
            forward, left, up = frame_of(car)
            eye = load(car.position) + up * (model.half_size[2] + ABOVE_ROOF)
            view = perspective_view(canvas, eye, forward, -left / half_width, up * (ASPECT / half_width))
            _draw_horizon(canvas, view)
            behind, ahead = own_steps(heat.ribbon, car, -1, SIGHT), own_steps(heat.ribbon, car, 1, SIGHT)
            draw_stretch(canvas, view, style, heat, observers[slot], -behind, ahead)
            develop(canvas, palette, out[race_index, slot])
