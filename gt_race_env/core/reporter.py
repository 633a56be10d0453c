"""What the driven cars are told after a step: observations, rewards, infos and flags."""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from gt_race_env.race.simulation import Simulation
from gt_race_env.race.state import World
from gt_race_env.task.infos import INFO, INFO_KEYS, describe_new_episodes, write_infos
from gt_race_env.task.observer import FLAT, Observations, Observer
from gt_race_env.task.rewards import Rewarder

_MANY_SLOTS = 8  # from here on, converting infos by column is quicker than by row


class Transition(NamedTuple):
    """What the driven cars get from a step or a reset, by race and car. Every array is new."""

    observations: Observations
    rewards: np.ndarray
    terms: np.ndarray  # weighted, by term
    infos: np.ndarray  # INFO
    done: np.ndarray  # the car has left the race
    over: np.ndarray  # by race
    opponents: np.ndarray  # by race and bot: the member of the population that it drew

    def part(self, races: slice) -> Transition:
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

    def __init__(self, observer: Observer, rewarder: Rewarder, races: int, driven: int, opponents: int) -> None:
        """`opponents` is how many bots draw their drivers."""
        self._observer, self._rewarder = observer, rewarder
        self._shape, self._slots = (races, driven), races * driven
        self._terms_shape, self._opponents_shape = (races, driven, len(rewarder.names)), (races, opponents)
        self._opponent_keys = [f"opponent_{bot}" if bot else "opponent" for bot in range(opponents)]
        self.info_keys = (*INFO_KEYS, *(f"reward_{name}" for name in rewarder.names), *self._opponent_keys)
        zeros = *np.zeros((), INFO).item()[:-2], *[0.0] * len(rewarder.names), *[0] * opponents
        self._zeros = dict(zip(self.info_keys, zeros, strict=True))

    def allocate(self) -> Transition:
        shape = self._shape
        return Transition(
            self._observer.allocate(shape[0]),
            np.empty(shape),
            np.empty(self._terms_shape),
            np.empty(shape, INFO),
            np.empty(shape, bool),
            np.empty(shape[0], bool),
            np.empty(self._opponents_shape, int),
        )

    def write(self, world: World, out: Transition) -> None:
        self._observer.write(world, out.observations)
        self._rewarder.write(world, out.terms, out.rewards)
        write_infos(world, out.infos, out.done, out.over, out.opponents)

    def write_new_episodes(self, simulation: Simulation, races: np.ndarray, out: Transition) -> None:
        """Bring a step's observations and infos up to date, now that cars have started again in these races."""
        for name, values in self._observer.observe(simulation.take(races)).items():
            out.observations[name][races] = values
        describe_new_episodes(simulation.world, races, out.infos, out.done, out.terms, out.opponents)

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
        return [*[infos[name].copy() for name in INFO_KEYS], *terms.T.copy(), *self._opponents(transition)]

    def info_dicts(self, transition: Transition, slots: np.ndarray | None = None) -> list[dict[str, Any]]:
        """A dict of Python numbers for each slot, or for some."""
        infos, terms = transition.infos.ravel(), transition.terms.reshape(self._slots, -1)
        opponents = self._opponents(transition)
        if slots is not None:
            infos, terms, opponents = infos.take(slots), terms.take(slots, 0), [each[slots] for each in opponents]
        if len(infos) < _MANY_SLOTS and not len(opponents):
            rows = zip(infos.tolist(), terms.tolist())  # noqa: B905
            return [dict(zip(self.info_keys, (*info[:-2], *paid))) for info, paid in rows]  # noqa: B905
        # Copying a dict is far quicker than building one, and most columns are all zeros.
        dicts = [self._zeros.copy() for _ in range(len(infos))]
        for key, column in self._nonzero_columns(infos, terms, opponents):
            for info, value in zip(dicts, column.tolist()):  # noqa: B905
                info[key] = value
        return dicts

    def _nonzero_columns(self, infos: np.ndarray, terms: np.ndarray, opponents: Any) -> Iterator[tuple[str, Any]]:
        merged = np.bitwise_or.reduce(infos.view(np.uint8).reshape(-1, INFO.itemsize)).view(INFO).item()
        for key in itertools.compress(INFO_KEYS, merged):
            yield key, infos[key]
        for term in terms.any(0).nonzero()[0].tolist():
            yield self.info_keys[len(INFO_KEYS) + term], terms[:, term]
        yield from zip(self._opponent_keys, opponents)  # noqa: B905

    def _opponents(self, transition: Transition) -> Any:
        """By bot and slot."""
        return transition.opponents.T.repeat(self._shape[1], 1) if self._opponents_shape[1] else ()
