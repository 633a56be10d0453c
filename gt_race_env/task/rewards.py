"""Weighting the reward terms, and sharing them within teams."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from gt_race_env import checks
from gt_race_env.errors import RaceError
from gt_race_env.kernels.jit import Record, entry, inline
from gt_race_env.race.state import Heat, World, heat_of
from gt_race_env.task.custom import TelemetryFunction, evaluate, name_of
from gt_race_env.task.terms import PRESETS, TERMS, RewardOptions, Term
from gt_race_env.track.ribbon import Track

PRESET_KEY = "preset"  # in a table of weights, it names the preset that they change
TRACKS_OWN = "track"  # the preset that each circuit names
_MOST_EXPONENT = 8.0


class Rewarder:
    """Works out each driven car's weighted terms."""

    def __init__(self, reward: Any, options: Mapping[str, Any] | None, team_share: float, driven: int) -> None:
        self._team_share, self._driven = team_share, driven
        self._custom: list[tuple[TelemetryFunction, float]] = []
        self._chosen: dict[str, float] = {}  # these replace the preset's weights
        self._preset: str | None = TRACKS_OWN
        if isinstance(reward, Mapping):
            if not reward:
                raise RaceError(f"reward names no term. Choose from: {', '.join(map(repr, TERMS))}.")
            table = dict(reward)
            self._preset = _read_preset(table.pop(PRESET_KEY)) if PRESET_KEY in table else None
            for key, weight in table.items():
                name = name_of(key) if callable(key) else checks.choice("reward term", key, [*TERMS, PRESET_KEY])
                weight = checks.finite(f"The weight of {name}", weight)
                if callable(key):
                    self._custom.append((key, weight))
                else:
                    self._chosen[name] = weight
        elif reward is not None:
            self._preset = _read_preset(reward)
        self.names = [*TERMS, *(name_of(function) for function, _ in self._custom)]
        if len(set(self.names)) < len(self.names):
            raise RaceError(f"Two reward terms share a name, among {', '.join(self.names)}. Rename your function.")
        given = checks.mapping("reward_options", options or {}, RewardOptions._fields)
        self._options = RewardOptions(**{key: checks.number(key, given[key], 0, _MOST_EXPONENT) for key in given})

    def weights(self, track: Track) -> list[float]:
        """Of the built-in terms, in order."""
        preset = self._preset
        if preset == TRACKS_OWN:
            preset = checks.choice(f"reward preset in track {track.name!r}:", track.reward_preset, PRESETS)
        chosen = self._chosen if preset is None else PRESETS[preset] | self._chosen
        return [chosen.get(name, 0.0) for name in TERMS]

    def write(self, world: World, weights: np.ndarray, terms: np.ndarray, rewards: np.ndarray) -> None:
        """Fill `terms` by race, driven car and term, and `rewards` with their sums."""
        if not (self._custom or self._team_share):
            _weigh(world, weights, *self._options, terms, rewards)
            return
        everyone = np.empty((*world.cars.shape, len(self.names)))
        _weigh(world, weights, *self._options, everyone, np.empty(world.cars.shape))
        racing = world.cars["was_racing"]
        for column, (function, weight) in enumerate(self._custom, start=len(TERMS)):
            values = evaluate(function, world, racing) if racing.any() else np.zeros((*racing.shape, 1))
            if values.shape[-1] != 1:
                raise RaceError(f"{name_of(function)} must return one reward for each car, not a row.")
            everyone[..., column] = weight * values[..., 0] + 0.0  # adding 0 turns -0 into 0
        terms[:] = everyone[:, : self._driven]
        if self._team_share:
            team = world.cars["team"]
            mates = (team[:, : self._driven, None] == team[:, None, :]) & racing[:, None, :]
            mates &= racing[:, : self._driven, None]
            mean = mates @ everyone / np.maximum(mates.sum(axis=-1, keepdims=True), 1)
            terms += self._team_share * (mean - terms)
        rewards[:] = terms.sum(axis=-1)


def _read_preset(name: Any) -> str:
    return checks.choice("reward preset", name, [*PRESETS, TRACKS_OWN])


def _in_turn(terms: list[Term]) -> Callable[..., float]:
    """One kernel that weighs each term in turn, as compiled code cannot loop over a list of functions."""
    column, last = len(terms) - 1, terms[-1]
    earlier = _in_turn(terms[:-1]) if column else _nothing

    @inline
    def weigh_terms(heat: Heat, car: Record, options: RewardOptions, weights: np.ndarray, out: np.ndarray) -> float:
        so_far = earlier(heat, car, options, weights, out)
        paid = weights[column] != 0.0 and car.was_racing
        out[column] = weights[column] * last(heat, car, options) + 0.0 if paid else 0.0  # adding 0 turns -0 into 0
        return so_far + out[column]

    return weigh_terms


@inline
def _nothing(heat: Heat, car: Record, options: RewardOptions, weights: np.ndarray, out: np.ndarray) -> float:
    return 0.0


_weigh_terms = _in_turn(list(TERMS.values()))


@entry
def _weigh(
    world: World, weights: np.ndarray, wall_exponent: float, slip_exponent: float, terms: np.ndarray, sums: np.ndarray
) -> None:
    options = RewardOptions(wall_exponent, slip_exponent)
    for race_index in range(len(world.races)):
        heat = heat_of(world, race_index)
        for index in range(terms.shape[1]):
            out = terms[race_index, index]
            sums[race_index, index] = _weigh_terms(heat, heat.cars[index], options, weights[race_index], out)
