"""Each driven car's info and its two end-of-episode flags."""

import numpy as np

from gt_race_env.kernels.jit import Records, entry
from gt_race_env.kernels.maths import norm
from gt_race_env.kernels.packs import load
from gt_race_env.race.state import RUNNING, World

INFO = np.dtype(
    [
        ("progress", "f8"),
        ("speed", "f8"),
        ("last_lap_time", "f8"),
        ("penalty", "f8"),
        ("laps", "i8"),
        ("position", "i8"),
        ("scenario", "i8"),
        ("last_lap_valid", "?"),
        ("off_course", "?"),
        ("wall_contact", "?"),
        ("car_contact", "?"),
        ("active", "?"),
    ],
    align=True,
)


@entry
def write_infos(world: World, infos: Records, done: np.ndarray, over: np.ndarray) -> None:
    """Fill `infos` and `done` (the car has left the race) by race and driven car, and `over` by race."""
    for race_index in range(len(world.races)):
        race = world.races[race_index]
        over[race_index] = race.over
        for index in range(race.driven):
            car, info = world.cars[race_index, index], infos[race_index, index]
            info.progress, info.speed, info.penalty = car.progress, norm(load(car.velocity)), car.penalty
            info.laps, info.position, info.scenario = car.laps, car.place, race.scenario
            info.last_lap_time, info.last_lap_valid = car.last_lap_time, car.last_lap_valid
            info.off_course, info.wall_contact, info.car_contact = car.went_off, car.wall_time > 0.0, car.cars_hit != 0
            info.active = car.was_racing or race.step == 0
            done[race_index, index] = car.status != RUNNING
