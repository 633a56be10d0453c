"""Each race's own random generator."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from gt_race_env import checks

MAX_SEED = 2**128

Seed = int | Sequence[int | None] | None
Generators = list[np.random.Generator]


def seeded(seed: Seed, count: int, current: Generators) -> Generators:
    """Race i gets `seed + i`, or its entry in a list. With no seed, it goes on from its `current` generator."""
    if seed is None:
        return current or [np.random.default_rng() for _ in range(count)]
    if not checks.is_list(seed):
        first = checks.whole_number("seed", seed, 0, MAX_SEED)
        return [np.random.default_rng(first + race) for race in range(count)]
    seeds = checks.one_each("seed", seed, count, "races")
    return [seeded(each, 1, current[race : race + 1])[0] for race, each in enumerate(seeds)]


def states_of(generators: Generators) -> tuple[Mapping[str, Any], ...]:
    return tuple(generator.bit_generator.state for generator in generators)


def set_states(generators: Generators, states: Sequence[Mapping[str, Any]]) -> None:
    for generator, state in zip(generators, states, strict=True):
        generator.bit_generator.state = dict(state)


@contextlib.contextmanager
def rewound_on_error(generators: Generators) -> Iterator[None]:
    states = states_of(generators)
    try:
        yield
    except BaseException:  # a user's start function may raise anything
        set_states(generators, states)
        raise
