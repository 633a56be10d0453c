"""The drivers that `gt-race race` puts in its cars."""

import itertools
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gt_race_env.core.batch import RaceBatch
from gt_race_env.core.bots import driving_spec, load_bot_policy, observer_for, read_built_in
from gt_race_env.core.reporter import by_car
from gt_race_env.errors import RaceError
from gt_race_env.policy import Policy
from gt_race_env.race.state import World
from gt_race_env.race.styles import Style

DEFAULT_PACES = (1.0, 0.905)  # of the first car and the last


class Seat(NamedTuple):
    label: str
    driver: Style | Policy


def _read_seat(text: str) -> Seat:
    if driver := read_built_in(text):
        label = text.strip().lower().replace(":", " ")
        return Seat(label if label[0].isalpha() else f"pace {driver.pace:g}", driver)
    path = Path(text).absolute()
    name = path.parent.name if path.name == "policy.onnx" else path.name  # a run is known by its folder
    return Seat(name.removesuffix(".onnx"), load_bot_policy(text))


def read_seats(drivers: list[str], count: int) -> list[Seat]:
    """The drivers in turn, or built-in drivers whose paces differ."""
    if len(drivers) > count:
        raise RaceError(f"There are {len(drivers)} drivers for {count} cars. Raise --cars.")
    seats = [_read_seat(text) for text in drivers or [f"{pace:.3f}" for pace in np.linspace(*DEFAULT_PACES, count)]]
    return list(itertools.islice(itertools.cycle(seats), count))


def decision_hz(seats: list[Seat], default: int) -> int:
    """The rate that the policies were trained at."""
    rates = {driving_spec(driver).get("decision_hz", default) for _, driver in seats if isinstance(driver, Policy)}
    if len(rates) > 1:
        raise RaceError(f"The policies decide at different rates, {sorted(rates)} Hz, so they cannot share a race.")
    return rates.pop() if rates else default


class _Pilot:
    """A policy at the wheel of some cars, with the observations that it was trained on and its memory."""

    def __init__(self, policy: Policy, cars: list[int], world: World) -> None:
        self.cars, self._policy = cars, policy
        self._observer = observer_for(policy, np.array(cars), world)
        self._memory: np.ndarray | None = None

    def actions(self, world: World) -> np.ndarray:
        actions, self._memory = self._policy.step(by_car(self._observer.observe(world)), self._memory)
        return actions


class Field:
    """Drives every car of a started race. They are all driven cars, not bots, so that each gets reward terms."""

    def __init__(self, batch: RaceBatch, seats: list[Seat]) -> None:
        self._batch = batch
        self._paces = np.array([driver.pace if isinstance(driver, Style) else 1.0 for _, driver in seats])
        self.slowest_pace = float(self._paces.min())
        cars_of: dict[Policy, list[int]] = {}
        for number, (_, driver) in enumerate(seats):
            if isinstance(driver, Policy):
                cars_of.setdefault(driver, []).append(number)
            else:
                batch.world.cars["driver"][0, number] = driver
        self._pilots = [_Pilot(policy, cars, batch.world) for policy, cars in cars_of.items()]

    def actions(self) -> np.ndarray:
        """By race, car and control, as the batch takes them."""
        actions = self._batch.simulation.builtin_actions(self._paces)
        for pilot in self._pilots:
            actions[0, pilot.cars] = pilot.actions(self._batch.world)
        return actions
