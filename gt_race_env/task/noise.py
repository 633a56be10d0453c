"""Observation noise. It is a function of the race's seed, the tick and the car, so it needs no state of its own."""

import functools
import statistics

import numpy as np

from gt_race_env.kernels.jit import entry
from gt_race_env.kernels.lanes import clamp
from gt_race_env.race.draws import GOLDEN_STEP, scramble
from gt_race_env.race.state import MAX_CARS, World
from gt_race_env.task.groups.base import BOUND

_QUANTILE_BITS = 12
_DRAWS_PER_HASH = 64 // _QUANTILE_BITS


@functools.cache
def normal_quantiles() -> np.ndarray:
    """Evenly spaced quantiles of the standard normal: one picked at random is a draw from it."""
    count = 1 << _QUANTILE_BITS
    return np.array([statistics.NormalDist().inv_cdf((rank + 0.5) / count) for rank in range(count)], np.float32)


@entry
def add_noise(world: World, observers: np.ndarray, out: np.ndarray, quantiles: np.ndarray) -> None:
    for race_index in range(len(world.races)):
        race = world.races[race_index]
        deviation = race.noise
        for slot in range(len(observers) if deviation else 0):
            row = out[race_index, slot]
            counter = scramble(race.seed + np.uint64(race.tick * MAX_CARS + observers[slot]))
            for first in range(0, len(row), _DRAWS_PER_HASH):
                counter += np.uint64(GOLDEN_STEP)
                bits = scramble(counter)
                for column in range(first, min(first + _DRAWS_PER_HASH, len(row))):
                    draw = quantiles[bits & np.uint64((1 << _QUANTILE_BITS) - 1)]
                    row[np.uintp(column)] = clamp(row[np.uintp(column)] + deviation * draw, -BOUND, BOUND)
                    bits >>= np.uint64(_QUANTILE_BITS)
