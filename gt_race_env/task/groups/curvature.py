"""The `curvature` group of Fuchs et al. (2021): how the centre line bends where the car will soon be."""

import numpy as np

from gt_race_env.kernels.jit import entry
from gt_race_env.kernels.maths import norm
from gt_race_env.kernels.packs import load
from gt_race_env.race.state import World, heat_of
from gt_race_env.task.groups.base import FeatureGroup, put
from gt_race_env.track.locate import blend, following, station_at

POINTS = 10
FIRST_LOOK = 1.0  # s ahead
LOOK_STEP = 0.2  # s
CURVATURE_SCALE = 0.02  # 1/m


class CurvatureGroup(FeatureGroup, frozen=True):
    def features(self) -> dict[str, int]:
        return {"curvature": POINTS}

    def write(self, world: World, observers: np.ndarray, out: np.ndarray, column: int) -> None:
        _write(world, observers, out, column)


@entry
def _write(world: World, observers: np.ndarray, out: np.ndarray, column: int) -> None:
    for race_index in range(len(world.races)):
        heat = heat_of(world, race_index)
        ribbon = heat.ribbon
        for slot in range(len(observers)):
            car, row = heat.cars[observers[slot]], out[race_index, slot]
            speed = norm(load(car.velocity))
            for point in range(POINTS):
                index, fraction = station_at(ribbon, car.s + speed * (FIRST_LOOK + LOOK_STEP * point))
                here, beyond = ribbon.stations[index], ribbon.stations[following(ribbon, index)]
                put(row, column + point, blend(here.curvature, beyond.curvature, fraction) / CURVATURE_SCALE)
