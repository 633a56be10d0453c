"""Each driven car's info and its two end-of-episode flags."""

import numpy as np

from gt_race_env.kernels.jit import Record, Records, entry, inline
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
        ("respawn", "?"),
        ("race_over", "?"),
        ("terminated", "?"),  # this and the next are returned beside the infos
        ("truncated", "?"),
    ],
    align=True,
)
INFO_KEYS = (INFO.names or ())[:-2]


@inline
def _describe_car(race: Record, car: Record, info: Record) -> None:
    info.progress, info.speed, info.penalty = car.progress, norm(load(car.velocity)), car.penalty
    info.laps, info.position, info.scenario = car.laps, car.place, race.scenario
    info.last_lap_time, info.last_lap_valid = car.last_lap_time, car.last_lap_valid
    info.off_course, info.wall_contact, info.car_contact = car.went_off, car.wall_time > 0.0, car.cars_hit != 0


@inline
def _list_opponents(world: World, race_index: int, opponents: np.ndarray) -> None:
    for bot in range(opponents.shape[1]):
        opponents[race_index, bot] = world.cars[race_index, world.races[race_index].driven + bot].member


@entry
def write_infos(world: World, infos: Records, done: np.ndarray, over: np.ndarray, opponents: np.ndarray) -> None:
    """Fill `infos` and `done` (the car has left the race) by race and driven car, and the other two by race."""
    for race_index in range(len(world.races)):
        race, out_of_time = world.races[race_index], False
        for index in range(race.driven):
            done[race_index, index] = world.cars[race_index, index].status != RUNNING
            out_of_time |= race.over and not done[race_index, index]
        for index in range(race.driven):
            car, info = world.cars[race_index, index], infos[race_index, index]
            _describe_car(race, car, info)
            info.active, info.respawn, info.race_over = car.active, car.active and car.returning, race.over
            info.terminated, info.truncated = car.active and done[race_index, index], car.active and out_of_time
        over[race_index] = race.over
        _list_opponents(world, race_index, opponents)


@entry
def describe_new_episodes(
    world: World, races: np.ndarray, infos: Records, done: np.ndarray, terms: np.ndarray, opponents: np.ndarray
) -> None:
    """Describe the cars that have just started in these races. `active` still speaks of the step that they took."""
    for race_index in races:
        race = world.races[race_index]
        for index in range(race.driven):
            if world.cars[race_index, index].first_step == race.step:
                _describe_car(race, world.cars[race_index, index], infos[race_index, index])
                done[race_index, index] = infos[race_index, index].respawn = infos[race_index, index].race_over = False
                for column in range(terms.shape[2]):
                    terms[race_index, index, column] = 0.0
        _list_opponents(world, race_index, opponents)
