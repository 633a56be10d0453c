"""Whatever can drive in the suite, behind one interface."""

import abc
import time
from collections.abc import Callable, Mapping
from typing import Any

import msgspec
import numpy as np

from gt_race_env.benchmark.suite import DECISION_HZ
from gt_race_env.benchmark.worker import limited
from gt_race_env.core.bots import driving_spec
from gt_race_env.core.options import Options
from gt_race_env.envs.vector import VectorRaces
from gt_race_env.errors import RaceError
from gt_race_env.policy import Policy

MAX_CALL_SECONDS = 0.030  # of CPU on average, for a batch of up to 24 cars
_SPARE_SECONDS = 1.0  # for the first calls of a heat, which allocate

Control = Callable[[Any], Any]  # from a batch of observations to a batch of actions


class Senses(msgspec.Struct, forbid_unknown_fields=True):
    """An env's `observation_spec`."""

    observation: list[Any] = msgspec.field(default_factory=lambda: list(Options.observation))
    observation_options: dict[str, Any] | None = None
    decision_hz: int = DECISION_HZ


def read_senses(spec: Mapping[str, Any]) -> Senses:
    try:
        senses = msgspec.convert(spec, Senses)
    except msgspec.ValidationError as error:
        raise RaceError(f"The policy's observation_spec is not an env's: {error}.") from error
    if senses.decision_hz != DECISION_HZ:
        raise RaceError(f"The suite runs at decision_hz={DECISION_HZ}, but the policy needs {senses.decision_hz}.")
    return senses


class Driver(abc.ABC):
    """Subclass this to score a scripted driver that reads the env itself."""

    senses: Senses | None = None  # None gets no observations

    @abc.abstractmethod
    def start(self, env: VectorRaces, cars: slice) -> Control:
        """Begin to drive `cars` of every race. The rows of observations and actions run race by race."""


def _rows(env: VectorRaces, cars: slice) -> int:
    return env.num_races * (cars.stop - cars.start)


class BuiltIn(Driver):
    def __init__(self, pace: float = 1.0) -> None:
        self._pace = pace

    def start(self, env: VectorRaces, cars: slice) -> Control:
        paces = np.full(env.batch.driven, self._pace)
        return lambda _: env.batch.simulation.builtin_actions(paces)[:, cars].reshape(-1, 2)


class Parked(Driver):
    def start(self, env: VectorRaces, cars: slice) -> Control:
        full_brake = np.tile([0.0, -1.0], (_rows(env, cars), 1))
        return lambda _: full_brake


class Random(Driver):
    def start(self, env: VectorRaces, cars: slice) -> Control:
        random, shape = np.random.default_rng(0), (_rows(env, cars), 2)
        return lambda _: random.uniform(-1, 1, shape)


class Function(Driver):
    """A user's callable. If it has a `reset` method, that is called whenever a new batch of cars starts."""

    def __init__(self, function: Control, observation_spec: Mapping[str, Any]) -> None:
        self._function, self.senses = function, read_senses(observation_spec)

    def start(self, env: VectorRaces, cars: slice) -> Control:
        if hasattr(self._function, "reset"):
            self._function.reset()
        return self._function


class Model(Driver):
    """An ONNX policy, held to the time limit."""

    def __init__(self, model: bytes, name: str) -> None:
        import onnx  # noqa: F401, so that importing it does not count against the model
        import onnxruntime

        onnxruntime.set_seed(0)  # so that a model with random operators scores the same each time
        with limited():
            self._policy = Policy(model, name)
        self.senses = read_senses(driving_spec(self._policy))

    def start(self, env: VectorRaces, cars: slice) -> Control:
        memory, calls, spent = None, 0, 0.0

        def control(observations: Any) -> np.ndarray:
            nonlocal memory, calls, spent
            began = time.thread_time()
            with limited():
                actions, memory = self._policy.step(observations, memory)
            calls, spent = calls + 1, spent + time.thread_time() - began
            if spent > _SPARE_SECONDS + calls * MAX_CALL_SECONDS:
                raise RaceError(
                    f"Policy {self._policy.name} is too slow: it takes {1000 * spent / calls:.0f} ms of CPU for "
                    f"{len(actions)} cars, and the limit is {1000 * MAX_CALL_SECONDS:.0f} ms."
                )
            return actions

        return control
