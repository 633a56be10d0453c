"""A batch of races, and the loop that alternates between the kernels and PyBullet."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gt_race_env.errors import RaceError
from gt_race_env.physics.bullet import ContactSolver
from gt_race_env.physics.car import Car
from gt_race_env.physics.model import MODEL, build_model
from gt_race_env.physics.queue import new_queue
from gt_race_env.race.driver import drive_cars
from gt_race_env.race.plans import TrackTables, plan_for
from gt_race_env.race.roster import new_roster
from gt_race_env.race.starts import LEAST_LAP_PER_CAR, Venue, line_up, within_one_lap
from gt_race_env.race.state import CAR, DRIVER, EVENT, RACE, World, event_capacity
from gt_race_env.race.styles import Style
from gt_race_env.race.tick import advance, begin_step
from gt_race_env.track.ribbon import Track

_NO_PACES = np.zeros(0)
_NO_ACTIONS = np.zeros((0, 0, 2), np.float32)


class Event(NamedTuple):
    """The fields are those of the EVENT record."""

    kind: int
    car: int
    other: int
    valid: bool
    time: float
    seconds: float


class RaceCopy(NamedTuple):
    """One race, complete and detached from the batch."""

    race: np.ndarray
    cars: np.ndarray
    log: tuple[Event, ...]
    track: Track


class Stepper:
    """Steps a range of the batch's races. Each thread has its own, with its own PyBullet client."""

    def __init__(self, world: World, logs: list[list[Event]], races: slice) -> None:
        self.races = races
        self.world = world.part(races.start, races.stop)
        self._logs = logs[races]
        self._solver = ContactSolver(world.models)
        self._queue = new_queue(2 * self.world.cars.size)  # without the shortcut, a car may be queued twice
        self._roster = new_roster()

    def step(self, actions: np.ndarray) -> None:
        """Advance one step. `actions` is float32, by race, driven car and control."""
        world, queue = self.world, self._queue
        bots_due = begin_step(world, actions)
        while True:
            if bots_due:
                drive_cars(world, _NO_PACES, _NO_ACTIONS)
            queued, bots_due, event_count = advance(world, *queue, *self._roster)
            if queued:
                self._solver.solve(queue, queued)
            elif not bots_due:
                break
        if event_count:
            counts = world.races["event_count"]
            for race in np.flatnonzero(counts).tolist():
                self._logs[race] += map(Event._make, world.events[race, : counts[race]].tolist())

    def close(self) -> None:
        self._solver.close()


class Simulation:
    """Races with the same cars and rules, each on its own track."""

    def __init__(self, tracks: Sequence[Track], cars: Sequence[Car], names: list[str], steppers: int = 1) -> None:
        self.cars, self.names = tuple(cars), names
        self.tracks = list(tracks)
        self.logs: list[list[Event]] = [[] for _ in tracks]
        count, self._kinds = len(tracks), list(dict.fromkeys(cars))
        self._adopt(self._tables_for(tracks))
        self.world = World(
            np.zeros(count, RACE),
            np.zeros((count, len(cars)), CAR),
            np.zeros((count, event_capacity(len(cars))), EVENT),
            np.concatenate([build_model(car) for car in self._kinds]).view(MODEL),  # see TrackTables
            *self._tables.arrays,
        )
        bounds = np.linspace(0, count, min(steppers, count) + 1).astype(int).tolist()
        self.steppers = [Stepper(self.world, self.logs, slice(*ends)) for ends in itertools.pairwise(bounds)]

    def venue(self, track: Track) -> Venue:
        if track in self._venues:
            return self._venues[track]
        return Venue(track, np.min([plan_for(track, car)["crowded_speed"] for car in set(self.cars)], axis=0))

    def prepare(
        self, track: Track, rules: np.ndarray, placements: np.ndarray, drivers: Sequence[Style | int], strict: bool
    ) -> RaceCopy:
        """A race at its start. `rules` is a RACE array of one; a driver is built in, or the number of a policy.

        With `strict`, a car inside a wall or another car is an error. The batch itself does not change.
        """
        tables = self._tables if track in self._venues else self._tables_for([track])
        race, cars = rules.copy(), np.zeros((1, len(self.cars)), CAR)
        tables.point_at(track, race, cars)
        race["size"] = len(placements)
        cars["kind"] = [self._kinds.index(car) for car in self.cars]
        cars["mass"], cars["power"], cars["grip"] = self.world.models["mass"][cars["kind"]], 1.0, 1.0
        cars["driver"], cars["policy"] = np.array(Style(), DRIVER), -1
        for car, driver in zip(cars[0, race["driven"][0] :], drivers, strict=False):
            if isinstance(driver, Style):
                car["driver"], car["automatic"] = driver, True
                race["has_bots"] = race["bots_due"] = True
            else:
                car["policy"] = driver
        world = World(race, cars, self.world.events[:1], self.world.models, *tables.arrays)
        blocked, blocker = line_up(world, within_one_lap(placements, track.length))
        if strict and blocked >= 0:
            obstacle = self.names[blocker] if blocker >= 0 else "the wall, or lies beyond it"
            raise RaceError(f"The placement of {self.names[blocked]} overlaps {obstacle}. Change its s or offset.")
        return RaceCopy(race, cars, (), track)

    def copy_out(self, index: int) -> RaceCopy:
        part = self.world.part(index, index + 1)
        return RaceCopy(part.races.copy(), part.cars.copy(), tuple(self.logs[index]), self.tracks[index])

    def copy_in(self, copies: dict[int, RaceCopy]) -> None:
        """Replace some of the batch's races."""
        for index, copy in copies.items():
            self.tracks[index] = copy.track
            self.logs[index][:] = copy.log
            _as_bytes(self.world.races)[index] = _as_bytes(copy.race)
            _as_bytes(self.world.cars)[index] = _as_bytes(copy.cars)
        moved: Sequence[int] = list(copies)
        if any(copy.track not in self._venues for copy in copies.values()):
            self._adopt(self._tables_for(self.tracks))
            self.world = World(*self.world[:4], *self._tables.arrays)
            for stepper in self.steppers:
                stepper.world = self.world.part(stepper.races.start, stepper.races.stop)
            moved = range(len(self.tracks))
        for index in moved:
            self._tables.point_at(self.tracks[index], self.world.races[index], self.world.cars[index])

    def builtin_actions(self, paces: np.ndarray) -> np.ndarray:
        """What the built-in driver would do in each driven car, by race."""
        actions = np.empty((len(self.tracks), len(paces), 2), np.float32)
        drive_cars(self.world, paces, actions)
        return actions

    def close(self) -> None:
        for stepper in self.steppers:
            stepper.close()

    def _tables_for(self, tracks: Sequence[Track]) -> TrackTables:
        for track in set(tracks):
            if track.length < LEAST_LAP_PER_CAR * len(self.cars):
                raise RaceError(
                    f"Track {track.name!r} is {track.length:.0f} m long, too short for {len(self.cars)} cars: "
                    f"each needs {LEAST_LAP_PER_CAR:.0f} m. Use fewer cars, or load it with a greater `scale`."
                )
        return TrackTables(tracks, self.cars)

    def _adopt(self, tables: TrackTables) -> None:
        self._tables = tables
        self._venues: dict[Track, Venue] = {}
        self._venues = {track: self.venue(track) for track in tables.tracks}


def _as_bytes(records: np.ndarray) -> np.ndarray:
    """numpy copies records field by field, which is many times slower than copying their bytes."""
    return records.view(np.uint8).reshape(len(records), -1)
