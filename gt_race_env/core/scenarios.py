"""The mix of starts that races draw from. It also sizes the field, since a scenario brings the bots it needs."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gt_race_env import checks
from gt_race_env.core.drivers import name_of
from gt_race_env.core.options import Options
from gt_race_env.errors import RaceError
from gt_race_env.race.lineup import SCENARIO
from gt_race_env.race.placements import PLACEMENT, read_placements
from gt_race_env.race.starts import GIVEN, RESTART, SCENARIOS, STARTS, Scenario
from gt_race_env.race.state import MAX_CARS

_DEFAULT_GRID_BOTS = 7
MOST_WEIGHT = 1e9


class Mix:
    """The `start` or `scenario` option, checked. `names` has those of its starts, and `car_names` the whole field's."""

    def __init__(self, options: Options) -> None:
        self._driven, self._bots = int(options.num_cars), int(options.bots)
        start: Any = options.start
        self._scenarios, self._weights = [Scenario(GIVEN if callable(start) else STARTS[start], None)], [1.0]
        self.names: tuple[str, ...] = (name_of(start) if callable(start) else start,)
        if options.scenario is not None:
            mix = _read_mix(options.scenario)
            self.names, self._weights = tuple(mix), list(mix.values())
            self._scenarios = [SCENARIOS[name] for name in mix]
            needed = max(scenario.bots or 0 for scenario in self._scenarios)
            if self._driven + needed > MAX_CARS:
                raise RaceError(f"The scenario adds {needed} bots to num_cars, and a race holds at most {MAX_CARS}.")
            if "grid" in mix and not options.bots:
                needed = max(needed, min(_DEFAULT_GRID_BOTS, MAX_CARS - self._driven))
            self._bots = max(self._bots, needed)
        self.car_names = _read_names(options.car_names, self._driven, self._bots)

    def tabulate(self, restarts: Any) -> dict[str, Any]:
        """The fields of a `Programme` that say how races start. With no restarts, the rest share their weight."""
        situations, names = [] if restarts is None else checks.as_list(restarts), self.car_names
        if situations and "restart" not in self.names:
            raise RaceError('restarts are used by the "restart" scenario. Add it to scenario.')
        usable = [bool(situations) or each.formation != RESTART for each in self._scenarios]
        totals = np.cumsum(np.multiply(self._weights, usable))
        if not totals[-1]:
            raise RaceError('The "restart" scenario needs restarts: a list of situations from env.placements().')
        placements = np.zeros((len(situations), len(names)), PLACEMENT)
        for row, cars in zip(placements, situations, strict=True):
            if not checks.is_list(cars) or not self._driven <= len(cars) <= len(names):
                raise RaceError(
                    f"Each of restarts must be a list like env.placements(), which places the {self._driven} driven "
                    f"cars and then up to {self._bots} bots (set bots for more), not {cars!r}."
                )
            row[: len(cars)] = read_placements(cars, names[: len(cars)])
        scenarios = [
            (total / totals[-1], formation, self._driven + (self._bots if bots is None else bots))
            for total, (formation, bots) in zip(totals, self._scenarios, strict=True)
        ]
        sizes = np.array([len(cars) for cars in situations], int)
        return {"scenarios": np.array(scenarios, SCENARIO), "restarts": placements, "restart_sizes": sizes}


def _read_mix(scenario: Any) -> dict[str, float]:
    names = list(scenario) if isinstance(scenario, Mapping) else checks.as_list(scenario)
    for name in names:
        checks.choice("scenario", name, SCENARIOS)
    weights = scenario if isinstance(scenario, Mapping) else {name: names.count(name) for name in names}
    mix = {name: checks.number(f"The weight of scenario {name!r}", weights[name], 0, MOST_WEIGHT) for name in names}
    if not any(mix.values()):
        raise RaceError(f"scenario needs a positive weight for one of: {', '.join(map(repr, SCENARIOS))}.")
    return mix


def _read_names(given: Any, driven: int, bots: int) -> list[str]:
    usual = [f"car_{index}" for index in range(driven)] + [f"bot_{index}" for index in range(bots)]
    chosen = usual if given is None else checks.as_list(given)
    names = chosen + usual[len(chosen) :]
    are_text = all(isinstance(name, str) and name for name in names)
    if len(chosen) not in (driven, len(usual)) or not are_text or len(set(names)) < len(names):
        raise RaceError(
            f"car_names must list a different name for each of the {driven} driven cars, and may go on to the {bots} "
            f"bots, not {given!r}."
        )
    return [str(name) for name in names]
