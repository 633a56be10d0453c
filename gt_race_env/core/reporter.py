"""What the driven cars are told after a step: observations, rewards, infos and flags."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np

from gt_race_env.race.state import World
from gt_race_env.task.infos import INFO, write_infos
from gt_race_env.task.observer import FLAT, Observations, Observer
from gt_race_env.task.rewards import Rewarder
from gt_race_env.track.ribbon import Track

_INFO_FIELDS = INFO.names or ()
_MANY_SLOTS = 16  # from here on, converting infos by column is quicker than by row


class Transition(NamedTuple):
    """What the driven cars get from a step or a reset, by race and car. Every array is new."""

    observations: Observations
    rewards: np.ndarray
    terms: np.ndarray  # weighted, by term
    infos: np.ndarray  # INFO
    done: np.ndarray  # the car has left the race
    over: np.ndarray  # by race

    def part(self, races: slice) -> "Transition":
        observations = {name: values[races] for name, values in self.observations.items()}
        return Transition(observations, *(values[races] for values in self[1:]))


def by_car(observations: Observations, chosen: np.ndarray | None = None) -> Any:
    """The form that policies take: an array with cars on the first axis, or with images a dict of such arrays.

    `chosen` is a mask by race and car.
    """
    parts = {
        name: part.reshape(-1, *part.shape[2:]) if chosen is None else part[chosen]
        for name, part in observations.items()
    }
    return parts[FLAT] if parts.keys() == {FLAT} else parts


class Reporter:
    """Writes transitions, and lays them out by slot: one for each driven car, race by race."""

    def __init__(self, observer: Observer, rewarder: Rewarder, races: int, driven: int) -> None:
        self._observer, self._rewarder = observer, rewarder
        self._shape, self._slots = (races, driven), races * driven
        self._terms_shape = (races, driven, len(rewarder.names))
        self.info_keys = (*_INFO_FIELDS, *(f"reward_{name}" for name in rewarder.names))

    def weights(self, tracks: Sequence[Track]) -> np.ndarray:
        """Of the built-in reward terms, by race."""
        by_track = {track: self._rewarder.weights(track) for track in set(tracks)}
        return np.array([by_track[track] for track in tracks])

    def allocate(self) -> Transition:
        shape = self._shape
        return Transition(
            self._observer.allocate(shape[0]),
            np.empty(shape),
            np.empty(self._terms_shape),
            np.empty(shape, INFO),
            np.empty(shape, bool),
            np.empty(shape[0], bool),
        )

    def write(self, world: World, weights: np.ndarray, out: Transition) -> None:
        self._observer.write(world, out.observations)
        self._rewarder.write(world, weights, out.terms, out.rewards)
        write_infos(world, out.infos, out.done, out.over)

    def observations(self, transition: Transition) -> Any:
        if not self._observer.has_images:  # the usual case, a microsecond sooner
            return transition.observations[FLAT].reshape(self._slots, -1)
        return by_car(transition.observations)

    def each_observation(self, transition: Transition) -> Any:
        """A sequence of each slot's own observation."""
        stacked = self.observations(transition)
        if not self._observer.has_images:
            return stacked
        return [{name: values[slot] for name, values in stacked.items()} for slot in range(self._slots)]

    def info_columns(self, transition: Transition) -> list[np.ndarray]:
        """A new array over slots for each of `info_keys`."""
        infos, terms = transition.infos.ravel(), transition.terms.reshape(self._slots, -1)
        return [infos[name].copy() for name in _INFO_FIELDS] + list(terms.T.copy())

    def info_dicts(self, transition: Transition) -> list[dict[str, Any]]:
        """A dict of Python numbers for each slot."""
        record, as_dict = _record_type(self.info_keys), msgspec.structs.asdict
        infos, terms = transition.infos.ravel(), transition.terms.reshape(self._slots, -1)
        if self._slots < _MANY_SLOTS:
            return [as_dict(record(*info, *paid)) for info, paid in zip(infos.tolist(), terms.tolist())]  # noqa: B905
        return list(map(as_dict, map(record, *[infos[name].tolist() for name in _INFO_FIELDS], *terms.T.tolist())))


@functools.cache
def _record_type(keys: tuple[str, ...]) -> type[msgspec.Struct]:
    """Going through a struct builds a dict in about half the time that `dict(zip(...))` takes."""
    return msgspec.defstruct("Info", keys, gc=False)
