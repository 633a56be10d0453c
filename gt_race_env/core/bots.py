"""Who drives the bots: drawn at each start, asked at each step, and run on to the flag for the results."""

import contextlib
import copy
from collections.abc import Callable

import numpy as np

from gt_race_env import checks
from gt_race_env.core.controller import NOBODY, Controller
from gt_race_env.core.drivers import Function, load_drivers, name_of
from gt_race_env.core.options import Options
from gt_race_env.errors import RaceError
from gt_race_env.race.simulation import RaceCopy, Simulation
from gt_race_env.race.state import RUNNING, World
from gt_race_env.race.styles import TRAINING_POPULATION, Style
from gt_race_env.race.telemetry import Telemetry

OnStep = Callable[[Simulation], None]


class _Races:
    """What a bot's `Driver` gets in place of the env, since bots also race on in copies that have none."""

    def __init__(self, simulation: Simulation) -> None:
        self._simulation, self.tracks = simulation, simulation.tracks
        self.num_races, self.car_names = len(simulation.tracks), simulation.names

    def telemetry(self) -> dict[str, np.ndarray]:
        return dict(Telemetry(self._simulation.world))


class Bots:
    """The kernels run the built-in driver's styles, and a controller runs every other driver, by its number."""

    def __init__(self, options: Options, simulation: Simulation, sample: World) -> None:
        cars = list(range(options.num_cars, len(simulation.names)))
        fixed, population = options.bot_drivers, options.bot_population
        if fixed is not None and population is not None:
            raise RaceError("Give bot_drivers (one for each bot) or bot_population (to draw from), not both.")
        if not cars and not (fixed is None and population is None):
            raise RaceError("bot_drivers or bot_population is set, but there are no bots. Set bots to how many.")
        if fixed is None and population is None and options.scenario is not None:
            population = TRAINING_POPULATION
        self._drawn, self.controller = population is not None, Controller(options)
        if not self._drawn:
            given = checks.one_each("bot_drivers", 1.0 if fixed is None else fixed, len(cars), "bots")
        elif not (given := checks.as_list(population)):
            raise RaceError("bot_population needs at least one driver: a pace, a style or a policy.")
        its_cars = [cars] * len(given) if self._drawn else [[car] for car in cars]
        self._drivers = self.controller.seat(load_drivers(given), its_cars, sample)
        self.names = [name_of(seat.driver) for seat in self.controller.seats]
        for driver, *_ in self.controller.seats:
            if isinstance(driver, Function) and len(simulation.tracks) > 1:
                raise RaceError(
                    f"Driver {driver.name} has a reset method, but a batch's races start at different times. To drive "
                    "their bots, give it memory_size and step(observations, memory) instead."
                )

    def draw(self, count: int, random: np.random.Generator) -> list[Style | int]:
        """A style, or a driver's number, for each of the first `count` bots."""
        if self._drawn and count:
            return [self._drivers[pick] for pick in random.integers(len(self._drivers), size=count).tolist()]
        return self._drivers[:count]

    def drive(self, simulation: Simulation) -> None:
        """Set the controls of the bots that the kernels do not drive."""
        if self.controller.seats:
            cars, held = simulation.world.cars, simulation.world.cars["policy"] != NOBODY
            actions = self.controller.actions(_Races(simulation), simulation.world, cars["policy"])
            cars["wanted_steering"][held], cars["wanted_pedal"][held] = actions[held].T

    def finish(self, races: dict[int, RaceCopy], batch: Simulation, on_step: OnStep | None = None) -> list[RaceCopy]:
        """Copies in which the bots have taken the flag, since a penalty can put a car behind one that it led there.

        `on_step` is given the simulation that holds the copies, after each of its steps.
        """
        going = [index for index, race in races.items() if race.race["over"] and _bots_race_on(race.race, race.cars)]
        if not going:
            return list(races.values())
        bots = copy.copy(self)
        bots.controller = copy.copy(self.controller)
        bots.controller.memories = {number: memory[going] for number, memory in self.controller.memories.items()}
        with contextlib.closing(Simulation([races[index].track for index in going], batch.cars, batch.names)) as rest:
            rest.copy_in({number: races[index] for number, index in enumerate(going)})
            (stepper,), world = rest.steppers, rest.world
            idle = np.zeros((len(going), world.races["driven"][0], 2), np.float32)
            while (racing := _bots_race_on(world.races, world.cars)).any():
                world.races["over"] = ~racing
                bots.drive(rest)
                stepper.step(idle)
                if on_step is not None:
                    on_step(rest)
            return list((races | {index: rest.copy_out(number) for number, index in enumerate(going)}).values())


def _bots_race_on(races: np.ndarray, cars: np.ndarray) -> np.ndarray:
    """By race. With time left, the driven cars of a race that is over have all left it."""
    return (races["laps"] > 0) & (races["step"] < races["max_steps"]) & (cars["status"] == RUNNING).any(1)
