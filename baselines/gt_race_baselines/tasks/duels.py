"""Duels between every pair of drivers, and the ratings that follow from them."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from gt_race_baselines.tasks.results import Standings
from gt_race_env.benchmark import cross_play

DUEL_STEPS = 300
ELO_SCALE = 400 / math.log(10)  # points for each unit of log-odds
_FITTING_STEPS = 500


def round_robin(drivers: Mapping[str, Any], races: int, seed: int, **options: Any) -> Standings:
    """Race each pair of `drivers` in short duels, that many `races` from each side."""
    wins = cross_play(
        drivers, "duel-v0", split="train", races=races, seed=seed, max_cycles=DUEL_STEPS, **options
    ).matrix
    return Standings(list(drivers), wins.tolist(), ratings(wins, 2 * races).tolist(), 2 * races)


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
