"""The `top_down` group: a view from above that follows the car or is fixed to the track."""

from typing import Annotated

import numpy as np
from msgspec import Meta

from gt_race_env.kernels.jit import Record, entry, inline
from gt_race_env.kernels.lanes import Vec, maximum, minimum, sqrt, vec
from gt_race_env.kernels.packs import load
from gt_race_env.race.state import MAX_CARS, Heat, World, heat_of
from gt_race_env.task.groups.base import ImageGroup, Pixels, level_forward
from gt_race_env.task.images.palette import FIRST_CAR, GROUND, PALETTE, SHADES_PER_CAR
from gt_race_env.task.images.raster import View, clear, develop, new_canvas, pack_palette, plan_view
from gt_race_env.task.images.scenery import Style, centre_of, draw_stretch, own_steps, station_index
from gt_race_env.track.locate import Ribbon, section_at, station_at
from gt_race_env.track.walls import CROSSING_REACH, WALL_GAP

OWN_STRETCH = 180.0  # m either way; a stretch that crosses this is hidden
_SEARCH_STRIDE = 3  # stations between the points of the own stretch that are searched for a crossing
_CROSSED = 1.7  # stations; the other level passes at least this near to one of those points
_FOLLOWING, _ON_LAP, _AT_POINT = range(3)  # how the centre is given

_Metres = Annotated[float, Meta(ge=-1e6, le=1e6)]
# Not tuple[float, float]: in a union with a bounded number, that crashes msgspec 0.23.
_Point = Annotated[tuple[_Metres, ...], Meta(min_length=2, max_length=2)]
_COLOUR_NUMBERS = np.concatenate([np.full(FIRST_CAR, MAX_CARS), np.arange(MAX_CARS).repeat(SHADES_PER_CAR)])
_NUMBERING_PALETTE = pack_palette(_COLOUR_NUMBERS[:, None] * [1, 0, 0])


class TopDownGroup(ImageGroup, frozen=True):
    top_down_size: Pixels = 64
    top_down_metres: Annotated[float, Meta(ge=4, le=20_000)] = 64.0  # from side to side
    top_down_centre: _Metres | _Point | None = None  # s, or x and y; None follows the car
    top_down_antialias: bool = False

    def shape(self) -> tuple[int, int, int]:
        return self.top_down_size, self.top_down_size, 3

    def draw(self, world: World, observers: np.ndarray, out: np.ndarray) -> None:
        self._paint(world, observers, out, PALETTE, self.top_down_antialias)

    def masks(self, world: World, observers: np.ndarray) -> np.ndarray:
        """By race, observer, car, row and column: whether that car covers the pixel's centre."""
        races, cars = world.cars.shape
        numbers = np.empty((races, len(observers), *self.shape()), np.uint8)
        self._paint(world, observers, numbers, _NUMBERING_PALETTE, antialias=False)
        wanted = (np.arange(cars) - observers[:, None]) % cars
        return numbers[:, :, None, :, :, 0] == wanted[:, :, None, None].astype(np.uint8)

    def _paint(
        self, world: World, observers: np.ndarray, out: np.ndarray, palette: np.ndarray, antialias: bool
    ) -> None:
        canvas, centre = new_canvas(self.top_down_size, self.top_down_size, antialias), self.top_down_centre
        if isinstance(centre, tuple):
            place = _AT_POINT, centre[0], centre[1]
        else:
            place = _FOLLOWING if centre is None else _ON_LAP, centre or 0.0, 0.0
        _draw(world, observers, out, canvas, palette, self.top_down_metres, *place)


@inline
def _metres_to_stretch(ribbon: Ribbon, car: Record, first: int, last: int, point: Vec) -> float:
    least = np.inf
    for step in range(first, last + 1, _SEARCH_STRIDE):
        apart = centre_of(ribbon.stations[np.uintp(station_index(ribbon, car, step))]) - point
        least = minimum(least, apart.x * apart.x + apart.y * apart.y)
    return sqrt(least)


@inline
def _draw_lap(canvas: np.ndarray, view: View, style: Style, heat: Heat, observer: int) -> None:
    """Draw the lap, leaving a gap wherever it crosses the observer's own stretch."""
    ribbon, car = heat.ribbon, heat.cars[observer]
    behind, ahead = own_steps(ribbon, car, -1, OWN_STRETCH), own_steps(ribbon, car, 1, OWN_STRETCH)
    hidden = int(CROSSING_REACH / ribbon.spacing)
    first, last = -behind, len(ribbon.stations) - behind
    step = ahead + 2 * _SEARCH_STRIDE
    while step < last - 2 * _SEARCH_STRIDE:
        point = centre_of(ribbon.stations[station_index(ribbon, car, step)])
        clearance = _metres_to_stretch(ribbon, car, -behind, ahead, point) / ribbon.spacing - _CROSSED
        if clearance < 0.0:
            draw_stretch(canvas, view, style, heat, observer, first, max(step - hidden, ahead))
            first = step + hidden
        step += max(int(clearance), 1)  # no crossing can be nearer
    draw_stretch(canvas, view, style, heat, observer, first, last)


@entry
def _draw(
    world: World,
    observers: np.ndarray,
    out: np.ndarray,
    canvas: np.ndarray,
    palette: np.ndarray,
    metres: float,
    placing: int,
    s_or_x: float,
    y: float,
) -> None:
    pixel = metres / out.shape[3]
    style = Style(True, maximum(0.5 * WALL_GAP, pixel), pixel)  # a thinner wall would fall between the pixels
    for race_index in range(len(world.races)):
        heat = heat_of(world, race_index)
        centre, up = vec(s_or_x, y, heat.ribbon.stations[0].z), vec(0.0, 1.0, 0.0)
        if placing == _ON_LAP:
            index, fraction = station_at(heat.ribbon, s_or_x)
            centre = section_at(heat.ribbon, index, fraction).centre
        for slot in range(len(observers)):
            car = heat.cars[observers[slot]]
            if placing == _FOLLOWING:
                centre, up = load(car.position), level_forward(car)
            view = plan_view(canvas, centre, vec(up.y, -up.x, 0.0) * (2.0 / metres), up * (2.0 / metres))
            clear(canvas, GROUND)
            _draw_lap(canvas, view, style, heat, observers[slot])
            develop(canvas, palette, out[race_index, slot])
