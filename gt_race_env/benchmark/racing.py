"""Running a heat or a match as one batch of races."""

import contextlib
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from gt_race_env.benchmark import scoring
from gt_race_env.benchmark.drivers import Driver
from gt_race_env.benchmark.lineups import DEFAULT, Drivers
from gt_race_env.benchmark.suite import (
    DECISION_HZ,
    HOME,
    OPPONENTS,
    SLOWEST_PACE,
    SPARE_SECONDS,
    TEAM_SIZE,
    Heat,
    Suite,
)
from gt_race_env.benchmark.worker import turn_of
from gt_race_env.core.actions import read_slot_actions
from gt_race_env.core.reporter import by_car
from gt_race_env.envs.vector import VectorRaces, vector_env
from gt_race_env.errors import RaceError
from gt_race_env.race.simulation import RaceCopy
from gt_race_env.race.starts import PLACEMENT_KEYS
from gt_race_env.race.state import RETIRED, RUNNING
from gt_race_env.task.observer import Observer

MAX_OBSERVATION_SIZE = 2**16  # numbers for one car
_RUN_UP = (400.0, 900.0)  # m from a time trial's start to the line
_START_LANE = 0.5  # of the room to the edge
_START_PACE = (0.6, 0.8)  # of the safe speed
_GRID_SLACK = 0.5  # m either way from a grid slot; enough to make another race of it
ENTRY_CAR = "car_0"
_TEAMS = "AB"

_Start = Callable[[VectorRaces, int], dict[str, Any]]  # the reset options of a run, from an env on its circuit


class Run(msgspec.Struct, omit_defaults=True):
    score: float
    finished: bool
    par_time: float  # s
    lap_times: list[float]  # s; without a time trial's run-up
    laps_valid: list[bool]
    penalty: float  # s
    grid: int | None = None  # this and the next two are for races
    position: int | None = None
    faults: int | None = None


def run_heat(heat: Heat, drivers: Drivers, record: Path | None = None) -> list[Run]:
    options: dict[str, Any] = {"action_delay": heat.action_delay, "grip_scale": heat.grip_scale}
    if heat.grid:
        options |= {"laps": heat.laps, "bots": len(OPPONENTS), "bot_drivers": OPPONENTS}
    else:
        options |= {"laps": heat.laps + 1}  # the run-up counts as one

    def start(env: VectorRaces, run: int) -> dict[str, Any]:
        random = np.random.default_rng([heat.seed, run])
        if not heat.grid:
            return {"cars": [_flying_start(env, random)]}
        order = env.car_names[:0:-1] if heat.slowest_first else env.car_names[1:]
        order.insert(heat.grid[run] - 1, ENTRY_CAR)
        env.reset(options={"grid": order})
        return {"cars": [car | {"s": car["s"] + random.uniform(-_GRID_SLACK, _GRID_SLACK)} for car in env.placements()]}

    with _started(heat.tracks, start, options, record, heat.seed) as env:
        _drive(env, [_driver_on(heat.tracks[0], drivers)], heat.observation_noise)
        return [_read_run(env, heat, run) for run in range(env.num_races)]


def run_match(suite: Suite, first: Drivers, second: Drivers) -> list[tuple[scoring.Outcome, scoring.Outcome]]:
    """Each team race's outcome for the two sides."""

    def start(env: VectorRaces, run: int) -> dict[str, Any]:
        cars = {team: iter(env.car_names[seat * TEAM_SIZE :]) for seat, team in enumerate(_TEAMS)}
        return {"grid": [next(cars[team]) for team in suite.team_grids[run]]}

    options = {"num_cars": 2 * TEAM_SIZE, "teams": sorted(_TEAMS * TEAM_SIZE), "laps": suite.team_laps}
    with _started([HOME] * len(suite.team_grids), start, options) as env:
        _drive(env, [_driver_on(HOME, side) for side in (first, second)])
        reports = [(env.results(run), env.events(run)) for run in range(env.num_races)]
    return [(scoring.team_outcome(*report, "A"), scoring.team_outcome(*report, "B")) for report in reports]


def _driver_on(circuit: str, drivers: Drivers) -> Driver:
    return drivers.get(circuit, drivers[DEFAULT])


def _flying_start(env: VectorRaces, random: np.random.Generator) -> dict[str, float]:
    s, lane = env.track.length - random.uniform(*_RUN_UP, 1), random.uniform(-_START_LANE, _START_LANE, 1)
    (placement,) = env.batch.simulation.venue(env.track).placements(s, lane, random.uniform(*_START_PACE))
    return dict(zip(PLACEMENT_KEYS, placement.tolist(), strict=True))


@contextlib.contextmanager
def _started(
    tracks: Sequence[str], start: _Start, options: dict[str, Any], record: Path | None = None, seed: int = 0
) -> Iterator[VectorRaces]:
    """A batch in which each race has its own start. A reset gives all the same one, so they are made singly."""
    options = options | {"car": "gt3", "start": "grid", "decision_hz": DECISION_HZ, "observation": ["car"]}
    races: list[RaceCopy] = []
    with contextlib.closing(vector_env(1, **options)) as single:
        for run, track in enumerate(tracks):
            single.reset(seed=run, options={"track": track})
            single.reset(seed=seed % 2**62 + run, options=start(single, run))
            races += single.snapshot().races
    with contextlib.closing(vector_env(len(tracks), track=tracks, record=record, **options)) as env:
        env.reset(seed=0)
        env.restore(env.snapshot()._replace(races=tuple(races)))
        yield env


def _drive(env: VectorRaces, drivers: Sequence[Driver], noise: float = 0.0) -> None:
    """Share the driven cars among the drivers, each with its own observations, and race to the end."""
    races, each = env.num_races, env.batch.driven // len(drivers)
    actions, seats = np.empty((races, env.batch.driven, 2), np.float32), []
    for seat, driver in enumerate(drivers):
        cars = slice(seat * each, (seat + 1) * each)
        with turn_of(seat):
            seats.append((cars, _observing(env, driver, cars, noise), driver.start(env, cars)))
    retire_stragglers = _pacemaker(env)
    for step in itertools.count(1):
        if step % DECISION_HZ == 0:
            retire_stragglers(step / DECISION_HZ)
        for seat, (cars, observe, control) in enumerate(seats):
            observations = observe()
            with turn_of(seat):
                actions[:, cars] = read_slot_actions(control(observations), races, each)
        if env.batch.step(actions).over.all():  # unlike env.step, this leaves races that have ended as they are
            return


def _pacemaker(env: VectorRaces) -> Callable[[float], None]:
    """Retires the cars that fall behind the slowest pace allowed, so that no batch waits for a parked one."""
    cars = env.batch.world.cars[:, : env.batch.driven]
    starts = cars["progress"].copy()
    least_speed = np.array([[SLOWEST_PACE * track.length / env.batch.par_time(track)] for track in env.tracks])

    def retire(seconds: float) -> None:
        behind = (cars["progress"] - starts < least_speed * (seconds - SPARE_SECONDS)) & (cars["status"] == RUNNING)
        cars["status"][behind], cars["finish_time"][behind] = RETIRED, seconds

    return retire


def _observing(env: VectorRaces, driver: Driver, cars: slice, noise: float) -> Callable[[], Any]:
    if driver.senses is None:
        return lambda: None
    groups, options = driver.senses.observation, driver.senses.observation_options
    observer = Observer(groups, options, np.arange(cars.start, cars.stop), env.batch.world.part(0, 1), noise)
    size = sum(math.prod(part.shape[2:]) for part in observer.allocate(0).values())
    if size > MAX_OBSERVATION_SIZE:
        raise RaceError(f"The observation has {size:,} numbers, and the limit is {MAX_OBSERVATION_SIZE:,}.")
    return lambda: by_car(observer.observe(env.batch.world))


def _read_run(env: VectorRaces, heat: Heat, run: int) -> Run:
    (car,) = (result for result in env.results(run) if result["name"] == ENTRY_CAR)
    finished, par_time, penalty = car["status"] == "finished", env.batch.par_time(env.tracks[run]), car["penalty"]
    if heat.grid:
        score = scoring.race_score(car["position"], car["faults"]) if finished else 0.0
        laps = car["lap_times"], car["laps_valid"]
        return Run(score, finished, par_time, *laps, penalty, heat.grid[run], car["position"], car["faults"])
    laps = car["lap_times"][1:], car["laps_valid"][1:]
    score = scoring.time_trial_score(par_time, *laps, penalty) if finished else 0.0
    return Run(score, finished, par_time, *laps, penalty)
