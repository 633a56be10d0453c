"""The one core behind every env: a batch of races that starts, steps, saves and restores them."""

import contextlib
import copy
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from gt_race_env import checks
from gt_race_env.core import seeds
from gt_race_env.core.actions import CONTINUOUS, DISCRETE, Actions
from gt_race_env.core.bots import Bots, OnStep
from gt_race_env.core.controller import Memories
from gt_race_env.core.monitor import Monitor
from gt_race_env.core.options import Options, check_max_cycles, read_teams
from gt_race_env.core.rehearsal import rehearsed_actions
from gt_race_env.core.reporter import Reporter, Transition
from gt_race_env.core.reset_options import ResetOptions, ResetRequest, read_reset_options, read_tracks
from gt_race_env.core.starter import Starter
from gt_race_env.core.threads import Threads
from gt_race_env.errors import RaceError
from gt_race_env.physics.car import load_car
from gt_race_env.physics.constants import TICK
from gt_race_env.physics.par import reference_lap
from gt_race_env.race.results import classify
from gt_race_env.race.simulation import RaceCopy, Simulation, Stepper
from gt_race_env.race.starts import grid
from gt_race_env.race.state import DRIVER, RACE, RETIRED, RUNNING, World
from gt_race_env.race.styles import PACE_RANGE, Style
from gt_race_env.task.observer import Observer
from gt_race_env.task.rewards import Rewarder
from gt_race_env.track.ribbon import Track

MAX_SLOTS = 200_000  # cars in one batch
MAX_THREADS = 256
EPISODE_SECONDS = 150.0  # with no chequered flag
_PAR_LAPS_ALLOWED = 3.0  # per lap, in the default time limit
_SPARE_SECONDS = 60.0
_AS_USUAL = ResetOptions()


class Snapshot(NamedTuple):
    """Everything that a batch's future depends on. Its contents are private, and for this version only."""

    setup: tuple[Any, ...]
    races: tuple[RaceCopy, ...]
    generators: tuple[Mapping[str, Any], ...]
    memories: Memories  # of the bots' drivers


class RaceBatch:
    def __init__(self, options: Options, num_races: int = 1, num_threads: int = 1) -> None:
        self.options, self.driven = options, int(options.num_cars)
        self.actions: Actions = CONTINUOUS if options.continuous_actions else DISCRETE
        self.starter = Starter(options)
        self.names = self.starter.names
        self.num_races = checks.whole_number("num_races", num_races, 1, MAX_SLOTS // len(self.names))
        self._threads = Threads(checks.whole_number("num_threads", num_threads, 1, MAX_THREADS))
        self.teams = read_teams(options.teams, len(self.names))
        labels: list[Any] = self.teams or self.names
        self._team_numbers = np.array([labels.index(label) for label in labels])
        cars = [load_car(car) for car in checks.one_each("car", options.car, len(self.names), "cars and bots")]
        self.cars = [car.with_grip(float(options.grip_scale)) for car in cars]
        self._car_kinds, self._full_pace = set(self.cars), np.ones(self.driven)
        self._rules, self._max_cycles = options.rules(), options.max_cycles
        self._generators: seeds.Generators = []  # empty until they are first needed
        self._started = False
        self._seeded = False  # by the caller
        self._just_ended: dict[int, RaceCopy] = {}  # the races that ended in the latest step, and have started again
        self.rewarder = Rewarder(options.reward, options.reward_options, options.team_reward, self.driven)
        self._open(read_tracks(options.track, self.num_races))
        sample, driven, noise = self._sample_race(), np.arange(self.driven), float(options.observation_noise)
        self.observer = Observer(options.observation, options.observation_options, driven, sample, noise)
        self.reporter = Reporter(self.observer, self.rewarder, self.num_races, self.driven)
        self._weights = self.reporter.weights(self.simulation.tracks)
        self._bots = Bots(options, self.simulation, sample)
        self._check_restarts(self.starter.restarts, self.simulation.tracks)
        self._watch()

    def __getstate__(self) -> tuple[Any, ...]:
        """A copy gets a new simulation, since the steppers' arrays are views that copying would detach."""
        kept = {name: value for name, value in vars(self).items() if name not in ("simulation", "monitor")}
        return kept, self.simulation.tracks, self.snapshot() if self._started else None

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        kept, tracks, snapshot = state
        vars(self).update(kept)
        self._open(tracks)
        self._watch()
        if snapshot is not None:
            self.restore(snapshot)
            self._just_ended = kept["_just_ended"]
        if self._generators and not kept["_seeded"]:
            # Wrappers make their batches by copying one env, which would otherwise all draw the same races.
            self._generators, self._seeded = seeds.seeded(None, self.num_races, []), False

    def __deepcopy__(self, memo: dict[int, Any]) -> "RaceBatch":
        memo.update((id(track), track) for track in self.simulation.tracks)  # shared, with their racing lines
        clone = RaceBatch.__new__(RaceBatch)
        clone.__setstate__(copy.deepcopy(self.__getstate__(), memo))
        return clone

    @property
    def world(self) -> World:
        self.require_started()
        return self.simulation.world

    @property
    def generators(self) -> seeds.Generators:
        self._generators = seeds.seeded(None, self.num_races, self._generators)
        return self._generators

    def set_generator(self, random: np.random.Generator) -> None:
        """Give the first race this generator, and each other race one that is spawned from it."""
        if not isinstance(random, np.random.Generator):
            raise RaceError(f"np_random must be a numpy.random.Generator, not {random!r}.")
        self._generators, self._seeded = [random, *random.spawn(self.num_races - 1)], True

    def require_started(self) -> None:
        if not self._started:
            raise RuntimeError("The race has not started. Call reset() first.")

    def par_time(self, track: Track) -> float:
        """For the first car."""
        return reference_lap(track, self.cars[0]).time

    def step_limit(self, track: Track) -> int:
        if self._max_cycles is not None:
            return int(self._max_cycles)
        seconds = EPISODE_SECONDS
        if self.options.laps is not None:
            slowest = max(reference_lap(track, car).time for car in self._car_kinds)
            seconds = _PAR_LAPS_ALLOWED * self.options.laps * slowest + _SPARE_SECONDS
        return math.ceil(seconds * self.options.decision_hz)

    def set_max_cycles(self, max_cycles: int | None) -> None:
        check_max_cycles(max_cycles)
        self._max_cycles = max_cycles
        self.simulation.world.races["max_steps"] = [self.step_limit(track) for track in self.simulation.tracks]

    def set_restarts(self, situations: Any) -> None:
        restarts = self.starter.read_restarts(situations)
        self._check_restarts(restarts, self.simulation.tracks)
        self.starter.use_restarts(restarts)

    def reset(self, seed: seeds.Seed, options: ResetRequest) -> Transition:
        """Start every race. An error leaves everything as it was."""
        asked = read_reset_options(options, self.names, self.num_races)
        generators = seeds.seeded(seed, self.num_races, self._generators)
        tracks, weights = self.simulation.tracks, self._weights
        if options and any(each.track for each in asked):
            tracks = [each.track or track for each, track in zip(asked, tracks, strict=True)]
            weights = self.reporter.weights(tracks)
            self._check_restarts(self.starter.restarts, tracks)
        with seeds.rewound_on_error(generators) if options else contextlib.nullcontext():
            starts = dict(enumerate(map(self._prepare, tracks, generators, asked)))
        self._generators, self._weights = generators, weights
        self._seeded |= seed is not None
        self._just_ended = {}
        self._begin(starts)
        return self.observe()

    def restart(self, races: Iterable[int], transition: Transition) -> None:
        """Start some races again, and put what their cars now see into `transition`."""
        world, tracks = self.simulation.world, self.simulation.tracks
        starts = {race: self._prepare(tracks[race], self._generators[race], _AS_USUAL) for race in races}
        self._begin(starts)
        everything = len(starts) == self.num_races
        for part in [slice(0, self.num_races)] if everything else [slice(race, race + 1) for race in starts]:
            self.reporter.write(world.part(part.start, part.stop), self._weights[part], transition.part(part))

    def restart_at_once(self, races: list[int], transition: Transition) -> None:
        """Start races again in the step that ended them. Until the next, `reported` is still the race that ended."""
        self._just_ended = {race: self.simulation.copy_out(race) for race in races}
        self.restart(races, transition)

    def step(self, actions: np.ndarray) -> Transition:
        """Step every race that is not over. `actions` is float32 with no NaN, by race, driven car and control."""
        transition, steppers = self.reporter.allocate(), self.simulation.steppers
        self._bots.drive(self.simulation)
        self._just_ended = {}
        if len(steppers) == 1:
            self._step(steppers[0], actions, self._weights, transition)
        else:
            self._threads.run(self._step_part, steppers, actions, transition)
        if self.monitor is not None:
            self.monitor.on_step(transition, self.classifications)
        return transition

    def observe(self) -> Transition:
        transition = self.reporter.allocate()
        self.reporter.write(self.world, self._weights, transition)
        return transition

    def builtin_actions(self, pace: Any = None) -> np.ndarray:
        self.require_started()
        if pace is None:
            return rehearsed_actions(self.simulation, self._full_pace)
        paces = checks.one_each("pace", pace, self.driven, "driven cars")
        paces = [checks.number("pace", each, *PACE_RANGE) for each in paces]
        return rehearsed_actions(self.simulation, np.array(paces))

    def actions_in_styles(self, styles: np.ndarray) -> np.ndarray:
        """What the built-in driver would do in each driven car, with `styles` as a DRIVER record for each."""
        records = self.world.cars["driver"][:, : self.driven]
        records[:] = styles
        actions = rehearsed_actions(self.simulation, styles["pace"].copy())
        records[:] = np.array(Style(), DRIVER)
        return actions

    def retire(self, race: int, index: int) -> None:
        rules, car = self.world.races[race], self.world.cars[race, index]
        if car["status"] == RUNNING and not rules["over"]:
            car["status"], car["finish_time"] = RETIRED, rules["tick"] * TICK

    def reported(self, race: int) -> RaceCopy:
        """The race that results and events are about."""
        return self._just_ended.get(race) or self.simulation.copy_out(race)

    def results(self, race: int) -> list[dict[str, Any]]:
        return self.classifications([race])[0]

    def classifications(self, races: Iterable[int], on_step: OnStep | None = None) -> list[list[dict[str, Any]]]:
        self.require_started()
        ended = self._bots.finish({race: self.reported(race) for race in races}, self.simulation, on_step)
        return [classify(race, self.names, self.par_time(race.track), self.teams) for race in ended]

    def snapshot(self) -> Snapshot:
        self.require_started()
        races = tuple(self.simulation.copy_out(race) for race in range(self.num_races))
        memories = copy.deepcopy(self._bots.controller.memories)
        return Snapshot(self._setup(), races, seeds.states_of(self._generators), memories)

    def restore(self, snapshot: Snapshot) -> None:
        if not isinstance(snapshot, Snapshot):
            raise RaceError(f"restore needs what this env's snapshot() returns, not a {type(snapshot).__name__}.")
        if snapshot.setup != self._setup():
            raise RaceError("That snapshot is from an env with other cars, rules, teams, policies or number of races.")
        self._weights = self.reporter.weights([race.track for race in snapshot.races])
        self._generators, self._seeded = self.generators, True
        seeds.set_states(self._generators, snapshot.generators)
        self._just_ended, self._bots.controller.memories = {}, copy.deepcopy(snapshot.memories)
        self._begin(dict(enumerate(snapshot.races)))
        self.set_max_cycles(self._max_cycles)  # a setting of this env, which the snapshot's may not have shared

    def close(self) -> None:
        if self.monitor is not None:
            self.monitor.close()
        self._threads.close()
        self.simulation.close()

    def _open(self, tracks: Sequence[Track]) -> None:
        self.simulation = Simulation(tracks, self.cars, self.names, self._threads.count)
        self._rules = self._rules.view(RACE)  # kernels are slower to call with a copy of the dtype

    def _watch(self) -> None:
        wanted = self.options.render_mode or self.options.record
        self.monitor = Monitor(self.options, self.simulation, self.rewarder.names, self.teams) if wanted else None

    def _check_restarts(self, restarts: list[np.ndarray], tracks: Sequence[Track]) -> None:
        """Refuse a bad one now, rather than whenever training happens to draw it."""
        for number, placements in enumerate(restarts):
            for track in set(tracks):
                try:
                    self.simulation.prepare(track, self._rules, placements, [], strict=True)
                except ValueError as error:
                    raise RaceError(f"restarts[{number}] does not fit on {track.name!r}. {error}") from None

    def _prepare(self, track: Track, random: np.random.Generator, asked: ResetOptions) -> RaceCopy:
        scenario, placements = self.starter.draw(self.simulation.venue(track), random, asked)
        drivers = self._bots.draw(len(placements) - self.driven, random)
        start = self.simulation.prepare(track, self._rules, placements, drivers, strict=asked.placements is not None)
        start.race["scenario"], start.race["max_steps"] = scenario, self.step_limit(track)
        start.race["noise_seed"] = random.bit_generator.random_raw()
        start.cars["team"] = self._team_numbers
        return start

    def _begin(self, races: dict[int, RaceCopy]) -> None:
        self.simulation.copy_in(races)
        self._started = True
        if self.monitor is not None and 0 in races:
            self.monitor.on_start()

    def _sample_race(self) -> World:
        track = self.simulation.tracks[0]
        placements = grid(self.simulation.venue(track), len(self.names), np.random.default_rng(0))
        start = self.simulation.prepare(track, self._rules, placements, [], strict=False)
        return self.simulation.world.part(0, 1)._replace(races=start.race, cars=start.cars)

    def _step(self, stepper: Stepper, actions: np.ndarray, weights: np.ndarray, out: Transition) -> None:
        stepper.step(actions)
        self.reporter.write(stepper.world, weights, out)

    def _step_part(self, stepper: Stepper, actions: np.ndarray, out: Transition) -> None:
        self._step(stepper, actions[stepper.races], self._weights[stepper.races], out.part(stepper.races))

    def _setup(self) -> tuple[Any, ...]:
        rules = [self._rules[name].tolist() for name in RACE.names or ()]  # by field, since some are arrays
        return self.num_races, tuple(self.cars), rules, self.teams, self._bots.names
