"""Duels between every pair of drivers, and the ratings that follow from them."""

import itertools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from gt_race_baselines.tasks.results import Standings
from gt_race_env.running import run_races

DUEL_STEPS = 400
ELO_SCALE = 400 / math.log(10)  # points for each unit of log-odds
_FITTING_STEPS = 500


def round_robin(drivers: Mapping[str, Any], races: int, seed: int, **options: Any) -> Standings:
    """Race each pair of `drivers` from a rolling start, with each in front in half of about that many `races`."""
    each_side = math.ceil(races / 2)
    grids = [{"grid": grid} for grid in (["car_0", "car_1"], ["car_1", "car_0"]) for _ in range(each_side)]
    options |= {"start": "rolling", "laps": None, "max_cycles": DUEL_STEPS}
    entered, wins = list(drivers.values()), np.full((len(drivers), len(drivers)), 0.5)
    for first, second in itertools.combinations(range(len(drivers)), 2):
        duels = run_races([entered[first], entered[second]], len(grids), seed=seed, reset_options=grids, **options)
        wins[first, second] = np.mean([duel.results[0]["name"] == "car_0" for duel in duels])
        wins[second, first] = 1 - wins[first, second]
    return Standings(list(drivers), wins.tolist(), ratings(wins, len(grids)).tolist(), len(grids))


def ratings(wins: np.ndarray, races: int) -> np.ndarray:
    """Return Elo ratings with a mean of 0, by Zermelo's fit of the Bradley-Terry model.

    Args:
        wins: The share of its races against each column that each row won.
        races: How many each pair had. A drawn one is added, so that an unbeaten driver's rating is finite.
    """
    played = (races + 1) * (1 - np.eye(len(wins)))
    won, strengths = ((wins * races + 0.5) * (played > 0)).sum(1), np.ones(len(wins))
    for _ in range(_FITTING_STEPS):
        strengths = won / (played / np.add.outer(strengths, strengths)).sum(1)
        strengths /= np.exp(np.log(strengths).mean())
    return ELO_SCALE * np.log(strengths)
