"""Choosing how each race begins: a start, a scenario from the mix, or the caller's placements."""

import bisect
from collections.abc import Mapping
from typing import Any

import numpy as np

from gt_race_env import checks
from gt_race_env.core.options import Options
from gt_race_env.core.reset_options import ResetOptions
from gt_race_env.errors import RaceError
from gt_race_env.race.scenarios import SCENARIOS, Scenario
from gt_race_env.race.starts import STARTS, Venue, read_placements
from gt_race_env.race.state import MAX_CARS

PLACED = -1  # in place of a scenario's number, when the reset's options say where the cars start
_DEFAULT_GRID_BOTS = 7
_MOST_WEIGHT = 1e9


class Starter:
    """Also settles the size of the field, since a scenario brings the bots that it needs."""

    def __init__(self, options: Options) -> None:
        self._driven, self.bots = int(options.num_cars), int(options.bots)
        self._grid = STARTS["rolling" if options.start == "rolling" else "grid"]
        self._scenarios, self._weights = [Scenario(STARTS[options.start], None)], [1.0]
        self.scenario_names: tuple[str, ...] = (options.start,)
        if options.scenario is not None:
            mix = _read_mix(options.scenario)
            self.scenario_names, self._weights = tuple(mix), list(mix.values())
            self._scenarios = [SCENARIOS[name] for name in mix]
            needed = max(scenario.bots or 0 for scenario in self._scenarios)
            if self._driven + needed > MAX_CARS:
                raise RaceError(f"The scenario adds {needed} bots to num_cars, and a race holds at most {MAX_CARS}.")
            if "grid" in mix and not options.bots:
                needed = max(needed, min(_DEFAULT_GRID_BOTS, MAX_CARS - self._driven))
            self.bots = max(self.bots, needed)
        self.names = [f"car_{index}" for index in range(self._driven)] + [f"bot_{index}" for index in range(self.bots)]
        self.use_restarts(self.read_restarts(options.restarts))

    def read_restarts(self, restarts: Any) -> list[np.ndarray]:
        situations = [] if restarts is None else checks.as_list(restarts)
        if situations and "restart" not in self.scenario_names:
            raise RaceError('restarts are used by the "restart" scenario. Add it to scenario.')
        if not situations and not any(self._weights_without_restarts()):
            raise RaceError('The "restart" scenario needs restarts: a list of situations from env.placements().')
        for cars in situations:
            if not checks.is_list(cars) or not self._driven <= len(cars) <= len(self.names):
                raise RaceError(
                    f"Each of restarts must be a list like env.placements(), which places the {self._driven} driven "
                    f"cars and then up to {self.bots} bots (set bots for more), not {cars!r}."
                )
        return [read_placements(cars, self.names[: len(cars)]) for cars in situations]

    def use_restarts(self, restarts: list[np.ndarray]) -> None:
        """While there are none, the other scenarios of the mix share their weight."""
        totals = np.cumsum(self._weights if restarts else self._weights_without_restarts())
        self.restarts, self._thresholds = restarts, (totals / totals[-1]).tolist()

    def draw(self, venue: Venue, random: np.random.Generator, asked: ResetOptions) -> tuple[int, np.ndarray]:
        """The scenario's number and the placements."""
        if asked.placements is not None:
            return PLACED, asked.placements
        if asked.grid_slots is not None:
            return PLACED, self._grid(venue, len(self.names), random)[asked.grid_slots]
        number = bisect.bisect_right(self._thresholds, random.random())
        start, bots = self._scenarios[number]
        if start is None:
            return number, self.restarts[random.integers(len(self.restarts))]
        return number, start(venue, self._driven + (self.bots if bots is None else bots), random)

    def _weights_without_restarts(self) -> list[float]:
        return [weight if each.start else 0.0 for each, weight in zip(self._scenarios, self._weights, strict=True)]


def _read_mix(scenario: Any) -> dict[str, float]:
    names = list(scenario) if isinstance(scenario, Mapping) else checks.as_list(scenario)
    for name in names:
        checks.choice("scenario", name, SCENARIOS)
    weights = scenario if isinstance(scenario, Mapping) else {name: names.count(name) for name in names}
    mix = {name: checks.number(f"The weight of scenario {name!r}", weights[name], 0, _MOST_WEIGHT) for name in names}
    if not any(mix.values()):
        raise RaceError(f"scenario needs a positive weight for one of: {', '.join(map(repr, SCENARIOS))}.")
    return mix
