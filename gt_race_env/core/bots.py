"""Who drives the bots: the built-in driver in one of its styles, or trained policies."""

import os
from typing import Any

import numpy as np

from gt_race_env import checks
from gt_race_env.core.options import Options
from gt_race_env.core.reporter import by_car
from gt_race_env.errors import RaceError
from gt_race_env.policy import Policy, load_policy
from gt_race_env.race.state import RUNNING, World
from gt_race_env.race.styles import STYLES, TRAINING_POPULATION, Style, read_driver
from gt_race_env.task.observer import Observations, Observer

BUILT_IN = "builtin"  # another name for the style "racer"


class Bots:
    """Draws a driver for each bot at a start, and runs the policies among them."""

    def __init__(self, options: Options, count: int, sample: World) -> None:
        self._driven, self._decision_hz = int(options.num_cars), options.decision_hz
        self._policies: list[tuple[Policy, Observer]] = []
        self._cars = np.arange(self._driven, self._driven + count)
        if options.bot_drivers is not None and options.bot_population is not None:
            raise RaceError("Give bot_drivers (one for each bot) or bot_population (to draw from), not both.")
        if not count and not (options.bot_drivers is None and options.bot_population is None):
            raise RaceError("bot_drivers or bot_population is set, but there are no bots. Set bots to how many.")
        self._fixed: list[Style | int] = [Style()] * count
        self._population: list[Style | int] = []
        if options.bot_drivers is not None:
            self._fixed = self._read(checks.one_each("bot_drivers", options.bot_drivers, count, "bots"), sample)
        elif options.bot_population is not None:
            self._population = self._read(checks.as_list(options.bot_population), sample)
            if not self._population:
                raise RaceError("bot_population needs at least one driver: a pace, a style or a policy.")
        elif options.scenario is not None:
            self._population = list(TRAINING_POPULATION)
        self.policy_names = [policy.name for policy, _ in self._policies]

    def draw(self, count: int, random: np.random.Generator) -> list[Style | int]:
        """A built-in driver, or the number of a policy, for each of the first `count` bots."""
        if self._population and count:
            return [self._population[pick] for pick in random.integers(len(self._population), size=count).tolist()]
        return self._fixed[:count]

    def drive(self, world: World) -> None:
        """Set the controls of the bots that policies drive."""
        if not self._policies:
            return
        bots = world.cars[:, self._driven :]
        seen: dict[Observer, Observations] = {}
        for number, (policy, observer) in enumerate(self._policies):
            its_cars = (bots["policy"] == number) & (bots["status"] == RUNNING)
            if its_cars.any():
                if observer not in seen:
                    seen[observer] = observer.observe(world)
                actions = policy.step(by_car(seen[observer], its_cars))[0].clip(-1, 1)
                bots["wanted_steering"][its_cars], bots["wanted_pedal"][its_cars] = actions.T

    def _read(self, drivers: list[Any], sample: World) -> list[Style | int]:
        for driver in drivers:
            if callable(driver) and not isinstance(driver, Policy):
                raise RaceError(f"A bot's driver is a pace, a style or a policy from load_policy, not {driver!r}.")
        built_in = [read_built_in(driver) for driver in drivers]
        named = list(dict.fromkeys(driver for driver, known in zip(drivers, built_in, strict=True) if not known))
        for policy in map(load_bot_policy, named):
            self._policies.append((policy, self._observer_for(policy, sample)))
        return [known or named.index(driver) for driver, known in zip(drivers, built_in, strict=True)]

    def _observer_for(self, policy: Policy, sample: World) -> Observer:
        """Policies that see the same share one."""
        spec, refusal = driving_spec(policy), f"Policy {policy.name} cannot drive a bot."
        if spec.get("decision_hz") != self._decision_hz:
            raise RaceError(f"{refusal} It needs an env with decision_hz={spec.get('decision_hz')}.")
        if policy.memory_size:
            raise RaceError(f"{refusal} It is recurrent. Give it one of num_cars, and drive that with policy.step.")
        alike = (observer for other, observer in self._policies if other.observation_spec == spec)
        return observer_for(policy, self._cars, sample, next(alike, None))


def driving_spec(policy: Policy) -> dict[str, Any]:
    """The policy's `observation_spec`, if it can drive one of our cars."""
    if policy.observation_spec is None:
        raise RaceError(f"Policy {policy.name} was not trained on gt-race-env.")
    if policy.action_size != 2:
        raise RaceError(f"Policy {policy.name} gives {policy.action_size} actions, not steering and pedal.")
    return policy.observation_spec


def observer_for(policy: Policy, cars: np.ndarray, sample: World, ready: Observer | None = None) -> Observer:
    """What shows `cars` the observations that the policy needs: `ready`, or a new one. The policy is tried on it."""
    spec, refusal = driving_spec(policy), f"Policy {policy.name} cannot drive here."
    try:
        observer = ready or Observer(spec.get("observation"), spec.get("observation_options"), cars, sample)
    except ValueError as error:
        raise RaceError(f"{refusal} It can have the built-in observations only. {error}") from error
    try:
        policy.step(by_car(observer.observe(sample)))
    except ValueError as error:
        raise RaceError(f"{refusal} It fails on the observations that its own label names. {error}") from error
    return observer


def read_built_in(driver: Any) -> Style | None:
    """The built-in driver that a pace, a dict, or text such as "0.9", "cautious" or "builtin:0.9" describes.

    None means that it is a policy, or the name or path of one.
    """
    if not isinstance(driver, str):
        return None if isinstance(driver, Policy | os.PathLike) else read_driver(driver)
    style, colon, pace = driver.strip().lower().partition(":")
    style = "racer" if style == BUILT_IN else style
    if style in STYLES and not colon:
        return STYLES[style]
    try:
        number: float | str = float(pace if colon else style)
    except ValueError:
        if style not in STYLES:
            return None
        number = pace
    return read_driver({"style": style if colon else "racer", "pace": number})


def load_bot_policy(driver: Policy | str | os.PathLike[str]) -> Policy:
    try:
        return driver if isinstance(driver, Policy) else load_policy(driver)
    except ValueError as error:
        styles = ", ".join(map(repr, STYLES))
        raise RaceError(f"{error} A bot's driver may also be a pace, or one of the styles {styles}.") from error
