"""Who drives which car when a task is scored, and running those races."""

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gt_race_env import checks
from gt_race_env.core.drivers import AnyDriver, label_of, load_drivers
from gt_race_env.core.options import VectorOptions, read_options
from gt_race_env.core.tasks.base import Task
from gt_race_env.core.tasks.definitions import find_task
from gt_race_env.errors import RaceError
from gt_race_env.race.results import Race
from gt_race_env.running import run_races

_LEAST_RACES = 32
_WATCHING = ("num_threads", "record", "render_mode")  # these change no race


class Match(NamedTuple):
    """One way to fill a task's cars."""

    name: str
    drivers: list[AnyDriver]  # by driven car
    scored: list[int]  # the cars whose result counts
    bots: AnyDriver | None = None  # in place of the task's own


class Outcome(NamedTuple):
    """A match's results, each with a value for every race."""

    scores: np.ndarray
    returns: np.ndarray  # the mean over the scored cars


class Fixture:
    """A task's conditions, with the same circuits and starts for every match."""

    def __init__(self, task: str | Task, split: str, races: int | None, seed: int, overrides: dict[str, Any]) -> None:
        self.task, self.seed = find_task(task), seed
        self.conditions = self.task.conditions(split)
        circuits = checks.as_list(overrides.get("track", self.conditions.circuits))
        if not circuits:
            raise RaceError("track must name at least one circuit.")
        if fixed := {"num_races", "autoreset_mode"}.intersection(overrides):
            raise RaceError(f"A score sets {min(fixed)} itself. To choose the number of races, give races.")
        self.races = default_races(circuits) if races is None else checks.whole_number("races", races, 1, 10_000)
        self.options = {"task": self.task, "split": split, **overrides, "track": circuits[: self.races]}
        self.overrides = sorted(
            set(overrides).difference(_WATCHING) | ({"races"} if self.races % len(circuits) else set())
        )
        self.settled = read_options(VectorOptions, self.races, **self.options)
        cars, teams = range(self.settled.num_cars), self.settled.teams
        labels = list(teams or ())[: len(cars)]
        # The scored driver takes each team in turn, or else the first car.
        self.sides = [[car for car in cars if labels[car] == team] for team in dict.fromkeys(labels)] or [[0]]
        self._raced: dict[tuple[int, ...], tuple[Match, list[Race]]] = {}

    @property
    def has_rival_cars(self) -> bool:
        """Whether some driven cars are not the scored driver's."""
        return len(self.sides[0]) < self.settled.num_cars

    def matches(self, driver: AnyDriver) -> list[Match]:
        """Return the matches that make up the driver's score."""
        if not self.has_rival_cars:
            return [Match("all", [driver] * self.settled.num_cars, self.sides[0])]
        if not self.conditions.opponents:
            raise RaceError(f"Task {self.task.name!r} has cars for opponents, but its conditions list none.")
        fields = [(label_of(entry), load_drivers(checks.as_list(entry))) for entry in self.conditions.opponents]
        matches = [match for name, field in fields for match in self.against(driver, field, f"against {name}")]
        partners = self.conditions.partners if len(self.sides[0]) > 1 else ()
        everyone = [opponent for _, field in fields for opponent in field]
        for entry, partner in zip(partners, load_drivers(list(partners)), strict=True):
            for match in self.against(driver, everyone, f"with {label_of(entry)}"):
                for car in match.scored[len(match.scored) // 2 :]:
                    match.drivers[car] = partner
                matches.append(match)
        return matches

    def against(self, driver: AnyDriver, field: Sequence[AnyDriver], name: str = "") -> list[Match]:
        """The driver on each side in turn. Those of `field` take the other cars in turn."""
        matches = []
        for side in self.sides:
            others = itertools.cycle(field)
            drivers = [driver if car in side else next(others) for car in range(self.settled.num_cars)]
            matches.append(Match(name, drivers, side))
        return matches

    def meetings(self, driver: AnyDriver, other: AnyDriver) -> list[Match]:
        """The other is the opponent or, where all the cars cooperate, the partner in each half of them in turn."""
        cars = self.settled.num_cars
        if self.has_rival_cars:
            return self.against(driver, [other])
        if self.settled.bots:
            return [Match("", [driver] * cars, self.sides[0], other)]
        if cars == 1:
            raise RaceError(f"Task {self.task.name!r} has one car, so two drivers cannot meet in it.")
        halves = ((driver, other), (other, driver))
        return [Match("", [one] * (cars // 2) + [two] * (cars - cars // 2), self.sides[0]) for one, two in halves]

    def options_for(self, match: Match) -> dict[str, Any]:
        return self.options if match.bots is None else self.options | {"bot_population": [match.bots]}

    def play(self, match: Match) -> Outcome:
        """Run and score a match. Races that have been run for another side are not run again."""
        key = tuple(map(id, [*match.drivers, match.bots]))
        if key not in self._raced:  # the match is kept too, so that no id is used again
            self._raced[key] = match, run_races(match.drivers, self.races, seed=self.seed, **self.options_for(match))
        races = self._raced[key][1]
        returns = [race.returns[match.scored].mean() for race in races]
        return Outcome(np.array([self.score(race, match.scored) for race in races]), np.array(returns))

    def score(self, race: Race, cars: list[int]) -> float:
        names = list(race.starts)
        score = self.task.score(race, [names[car] for car in cars])
        number = int(score) if isinstance(score, bool | np.bool_) else score
        return checks.finite(f"The score of task {self.task.name!r}", number)


def default_races(circuits: Sequence[Any]) -> int:
    """Return the fewest races that are enough for a score, with as many on each circuit."""
    return math.ceil(_LEAST_RACES / len(circuits)) * len(circuits)
