"""Driving with an ONNX model."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from gt_race_env.errors import RaceError
from gt_race_env.policy.checks import MEMORY, NEXT_MEMORY, only_batch, parse_safely, take_images, take_memory
from gt_race_env.policy.labels import read_label, stored_spec
from gt_race_env.task.custom import CUSTOM_PREFIX
from gt_race_env.task.observer import FLAT

_ONLY_FATAL_LOGS = 4


class Policy:
    """A callable from observations to actions: one observation, a batch, or a dict of them by agent.

    Get one from `load_policy` or `export_policy`. A recurrent policy is driven with `step`.

    Args:
        model: The bytes of a labelled ONNX model. Its inputs are the flat observation, and each image as uint8 under
            its group's name.
        name: What messages and results call the policy.

    Attributes:
        observation_spec: The keyword arguments that make an env give the observations that the policy needs.
        env_version: The `ENV_VERSION` under which it was trained.
        memory_size: The numbers that it remembers for each car, or 0 if it is not recurrent.
    """

    def __init__(self, model: bytes, name: str) -> None:
        import onnxruntime

        self.model = model
        self.name = name
        parsed = parse_safely(model, name)
        label = read_label(parsed, name)
        self.env_version = label.env_version
        self.observation_spec = label.observation_spec

        onnxruntime.disable_telemetry_events()  # it may have been imported before we set ORT_DISABLE_TELEMETRY
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # a thread pool is slower at these sizes, and does not survive a fork
        options.log_severity_level = _ONLY_FATAL_LOGS
        try:
            self._session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # onnxruntime's errors share no other base class
            raise RaceError(f"Policy {name} is not a valid ONNX model: {error}") from error
        inputs = {tensor.name: tensor for tensor in self._session.get_inputs()}
        outputs = {tensor.name: tensor for tensor in self._session.get_outputs()}
        self.memory_size = take_memory(inputs, outputs, name)
        self._shapes = take_images(inputs, name)  # of one observation, by input
        self.has_images = bool(self._shapes)
        self.observation_size = 0  # of the flat part
        if inputs or not self.has_images:
            self._flat_input, self.observation_size = only_batch(list(inputs.values()), "input", name)
            self._shapes[self._flat_input] = (self.observation_size,)
        action_output, self.action_size = only_batch(list(outputs.values()), "output", name)
        self._outputs = [action_output, NEXT_MEMORY] if self.memory_size else [action_output]

    def __call__(self, observations: Any) -> Any:
        if self.memory_size:
            raise RaceError(f"Policy {self.name} is recurrent. Drive with: actions, memory = policy.step(obs, memory)")
        if not isinstance(observations, Mapping):
            return self.step(observations)[0]
        each = list(observations.values())
        if not each:
            return {}
        if not self.has_images:
            return dict(zip(observations, self(each), strict=True))
        if isinstance(each[0], Mapping):
            return dict(zip(observations, self({part: [one[part] for one in each] for part in each[0]}), strict=True))
        return self.step(observations)[0]

    def step(self, observations: Any, memory: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray | None]:
        """Return the actions, and the memory for the next step, which is None unless the policy is recurrent.

        Args:
            observations: One observation, or a batch.
            memory: What the last step returned. Begin with None, and zero a car's row when that car starts again.
        """
        feed, leading = self._feed(observations)
        rows = math.prod(leading)
        if self.memory_size:
            feed[MEMORY] = np.zeros((rows, self.memory_size), np.float32) if memory is None else memory
        try:
            actions, *remembered = self._session.run(self._outputs, feed)
        except Exception as error:
            raise RaceError(f"Policy {self.name} failed to run: {error}") from error
        if actions.shape != (rows, self.action_size):
            raise RaceError(f"Policy {self.name} gave actions of shape {actions.shape} for {rows} observations.")
        if remembered and remembered[0].shape != (rows, self.memory_size):
            raise RaceError(f"Policy {self.name} gave a memory of shape {remembered[0].shape} for {rows} cars.")
        if not np.isfinite(actions).all():
            finite = all(np.isfinite(feed[part]).all() for part in self._shapes)
            cause = "its weights" if finite else "the observations, which are not finite"
            raise RaceError(f"Policy {self.name} gave an action that is NaN or infinite. Check {cause}.")
        return actions.reshape(*leading, self.action_size), remembered[0] if remembered else None

    def check_env(self, env: Any) -> None:
        """Raise `RaceError` if an env gives other observations than the policy's own.

        Arrays of the right size do not show that, if groups come in another order or an option has another value.

        Args:
            env: Any of our envs, with or without wrappers.
        """
        needed, given = self.observation_spec or {}, stored_spec(env.unwrapped.observation_spec)
        if self.env_version == 0:  # its label names the user's functions as if they were groups
            given["observation"] = [name.removeprefix(CUSTOM_PREFIX) for name in given["observation"]]
        faults = [f"{key}={needed.get(key)}, not {value}" for key, value in given.items() if needed.get(key) != value]
        if faults:
            raise RaceError(
                f"Policy {self.name} needs {'; '.join(faults)}. Make the env with **policy.observation_spec."
            )

    def _feed(self, observations: Any) -> tuple[dict[str, np.ndarray], tuple[int, ...]]:
        """The model's inputs with one batch axis, and the axes that were merged into it."""
        if isinstance(observations, Mapping) != self.has_images:
            raise self._mismatch("a dict" if not self.has_images else f"an array of shape {np.shape(observations)}")
        feed, leading = {}, None
        for part, shape in self._shapes.items():
            is_flat = len(shape) == 1
            key = FLAT if is_flat else part
            if self.has_images and key not in observations:
                raise self._mismatch(f"no {key!r}")
            given = observations[key] if self.has_images else observations
            array = np.asarray(given, np.float32 if is_flat else np.uint8)
            leading = array.shape[: -len(shape)] if leading is None else leading
            if array.shape != leading + shape:
                raise self._mismatch(f"an array of shape {array.shape}")
            feed[part] = array.reshape(-1, *shape)
        return feed, leading or ()

    def _mismatch(self, found: str) -> RaceError:
        needs = [
            f"{shape[0]} numbers" if len(shape) == 1 else f"a {part!r} image of shape {shape}"
            for part, shape in self._shapes.items()
        ]
        remedy = f" Make the env with **policy.observation_spec, which is {self.observation_spec}."
        return RaceError(
            f"Policy {self.name} needs observations of {' and '.join(needs)}, but got {found}."
            f"{remedy if self.observation_spec else ''}"
        )

    def __reduce__(self) -> tuple[type[Policy], tuple[bytes, str]]:
        return Policy, (self.model, self.name)

    def __repr__(self) -> str:
        return f"Policy({self.name!r})"
