"""Random draws in kernels. All of a race's come from its one seed, so they do not depend on the rest of the batch."""

import zlib
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from gt_race_env.kernels.jit import Record, Records, entry, inline

GOLDEN_STEP = 0x9E3779B97F4A7C15  # SplitMix64's

DISTRIBUTION = np.dtype(
    [
        ("low", "f8"),
        ("high", "f8"),
        ("first_choice", "i8"),
        ("choice_count", "i8"),  # 0 for a range
        ("stream", "u8"),  # makes each quantity's draws independent of the others'
    ]
)


class Range(NamedTuple):
    low: float
    high: float


Distribution = Range | list[float]  # each is drawn from evenly


class Distributions(NamedTuple):
    records: Records  # DISTRIBUTION
    choices: np.ndarray


def tabulate(named: Mapping[str, Distribution]) -> Distributions:
    records, choices = np.zeros(len(named), DISTRIBUTION), list[float]()
    for number, (name, each) in enumerate(named.items()):
        ends, listed = (each, []) if isinstance(each, Range) else ((0.0, 0.0), each)
        records[number] = *ends, len(choices), len(listed), zlib.crc32(name.encode()) << 32
        choices += listed
    return Distributions(records, np.array(choices, float))


@inline
def scramble(value: np.uint64) -> np.uint64:
    """The SplitMix64 finaliser."""
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))


@inline
def _fraction(value: np.uint64) -> float:
    return float(np.int64(scramble(value) >> np.uint64(11))) * 2.0**-53


@inline
def uniform(race: Record, low: float, high: float) -> float:
    """The race's next draw."""
    race.random_state += np.uint64(GOLDEN_STEP)
    return low + (high - low) * _fraction(race.random_state)


@inline
def below(race: Record, count: int) -> int:
    return int(uniform(race, 0.0, count))


@inline
def drawn(table: Distributions, number: int, seed: np.uint64) -> float:
    """The value that one quantity has throughout the race with this seed."""
    record = table.records[number]
    fraction = _fraction(seed ^ record.stream)
    if record.choice_count:
        return table.choices[record.first_choice + int(fraction * record.choice_count)]
    return record.low + (record.high - record.low) * fraction


@entry
def value_of(table: Distributions, number: int, seed: np.uint64) -> float:
    return drawn(table, number, seed)
