"""Trained policies as ONNX files: loading one without trusting it, and driving with it."""

import importlib.resources
import math
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from gt_race_env.documents import Versioned, read_document
from gt_race_env.errors import RaceError
from gt_race_env.task.observer import FLAT
from gt_race_env.versions import ENV_VERSION, INTERFACE_VERSION

if TYPE_CHECKING:
    import onnx

FORMAT_VERSION = 1
METADATA_KEY = "gt_race_env"
MAX_POLICY_BYTES = 128 * 2**20  # over twice the size of the paper's actor
MEMORY, NEXT_MEMORY = "memory", "next_memory"  # a recurrent model's further input and output
MAX_MEMORY_SIZE = 2**16  # numbers for one car
_STANDARD_DOMAINS = ("", "ai.onnx")
_ONLY_FATAL_LOGS = 4


class _Description(Versioned):
    """What a policy file says about itself. A policy for some other Gymnasium env has None for the first two."""

    env_version: int | None
    observation_spec: dict[str, Any] | None
    interface_version: int = 0  # which the files of 0.1.0 leave out


class Policy:
    """A callable from observations to actions: one observation, a batch, or a dict of them by agent.

    `observation_spec` holds the keyword arguments that make an env give the observations that it needs. The model's
    inputs are the flat observation, and each image as uint8 under its group's name. A recurrent policy is driven with
    `step`.
    """

    def __init__(self, model: bytes, name: str) -> None:
        import onnxruntime

        self.model = model
        self.name = name
        parsed = _parse(model, name)
        description = _read_description(parsed, name)
        self.env_version = description.env_version
        self.observation_spec = description.observation_spec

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
        self.memory_size = _take_memory(inputs, outputs, name)
        self._shapes = _take_images(inputs, name)  # of one observation, by input
        self.has_images = bool(self._shapes)
        self.observation_size = 0  # of the flat part
        if inputs or not self.has_images:
            self._flat_input, self.observation_size = _only_batch(list(inputs.values()), "input", name)
            self._shapes[self._flat_input] = (self.observation_size,)
        action_output, self.action_size = _only_batch(list(outputs.values()), "output", name)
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
        """The actions for one observation or a batch, and the memory for the next step.

        Begin with no memory, and zero a car's row of it when that car starts again. It stays None unless the policy
        is recurrent.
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
        """Refuse an env with other observations than the policy's own.

        Arrays of the right size do not show that, if groups come in another order or an option has another value.
        """
        needed, given = self.observation_spec or {}, env.unwrapped.observation_spec
        faults = [
            f"{key}={needed.get(key)}, not {value}"
            for key, value in msgspec.json.decode(msgspec.json.encode(given)).items()  # as it would be stored
            if needed.get(key) != value
        ]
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

    def __reduce__(self) -> tuple[type["Policy"], tuple[bytes, str]]:
        return Policy, (self.model, self.name)

    def __repr__(self) -> str:
        return f"Policy({self.name!r})"


def shipped_policies() -> dict[str, Path]:
    """The files of the policies that come with the package, by name."""
    folder = Path(str(importlib.resources.files("gt_race_baselines"))) / "policies"
    return {path.stem: path for path in sorted(folder.glob("*.onnx"))}


def find_policy(name_or_path: str | os.PathLike[str], other_names: Iterable[str] = ()) -> Path:
    """The file of a shipped policy, an ONNX file, or the best policy in a run's folder."""
    name, shipped = os.fspath(name_or_path), shipped_policies()
    path = shipped.get(name.lower(), Path(name).expanduser())
    if path.is_dir():
        path /= "policy.onnx"
    if not path.is_file():
        raise RaceError(
            f"There is no policy {name!r}. Give an ONNX file, a run's folder that holds policy.onnx, or one of: "
            f"{', '.join([*other_names, *shipped])}."
        )
    return path


def load_policy(name_or_path: str | os.PathLike[str]) -> Policy:
    """Load a shipped policy by its name, an ONNX file, or the best policy in a run's folder."""
    name, path = os.fspath(name_or_path), find_policy(name_or_path)
    if path.stat().st_size > MAX_POLICY_BYTES:
        raise RaceError(f"Policy {name} is larger than the limit of {MAX_POLICY_BYTES // 2**20} MiB.")
    return Policy(path.read_bytes(), name)


def label_policy(model: "onnx.ModelProto", observation_spec: Mapping[str, Any] | None) -> None:
    """Record in `model` the `observation_spec` of the env that it was trained on, and that env's version.

    It also drops the notes on nodes, where torch's exporter leaves the paths of the author's files.
    """
    import onnx

    description = _Description(
        FORMAT_VERSION,
        env_version=None if observation_spec is None else ENV_VERSION,
        observation_spec=None if observation_spec is None else dict(observation_spec),
        interface_version=INTERFACE_VERSION,
    )
    for node in model.graph.node:
        node.ClearField("doc_string")
        node.ClearField("metadata_props")
    others = {entry.key: entry.value for entry in model.metadata_props}
    onnx.helper.set_model_props(model, others | {METADATA_KEY: msgspec.json.encode(description).decode()})


def _parse(model: bytes, name: str) -> "onnx.ModelProto":
    """Parse a model, refusing whatever could read another file, run foreign code or loop."""
    import onnx
    from google.protobuf.message import DecodeError

    try:
        parsed = onnx.load_model_from_string(model)
    except DecodeError as error:
        raise RaceError(f"Policy {name} is not an ONNX file, or is damaged.") from error
    if not parsed.graph.node:
        raise RaceError(f"Policy {name} is not an ONNX file, or is empty.")
    for part in _parts(parsed):
        if isinstance(part, onnx.TensorProto) and (part.external_data or part.data_location == part.EXTERNAL):
            raise RaceError(f"Policy {name} keeps weights in another file. Export it with external_data=False.")
        if isinstance(part, onnx.NodeProto) and part.domain not in _STANDARD_DOMAINS:
            raise RaceError(f"Policy {name} uses the operator domain {part.domain!r}. Use standard operators only.")
        if isinstance(part, onnx.FunctionProto):
            raise RaceError(f"Policy {name} defines its own functions. Inline them with onnx.inliner.")
        if isinstance(part, onnx.AttributeProto) and (part.HasField("g") or part.graphs):
            raise RaceError(f"Policy {name} holds a subgraph. Export it without If, Loop or Scan.")
    return parsed


def _parts(message: Any) -> Iterator[Any]:
    """Every protobuf message inside `message`, at any depth, so that no place for a tensor is overlooked."""
    for field, value in message.ListFields():
        if field.message_type is not None:
            for part in [value] if hasattr(value, "ListFields") else value:
                yield part
                yield from _parts(part)


def _read_description(model: "onnx.ModelProto", name: str) -> _Description:
    text = next((entry.value for entry in model.metadata_props if entry.key == METADATA_KEY), None)
    if text is None:
        raise RaceError(
            f"Policy {name} does not say which observations it needs. Before saving the model, call "
            "gt_race_env.policy.label_policy(model, env.observation_spec)."
        )
    description = read_document(text, _Description, FORMAT_VERSION, f"Policy {name}", "has a damaged description")
    if description.observation_spec is not None and description.interface_version != INTERFACE_VERSION:
        raise RaceError(
            f"Policy {name} was made for interface version {description.interface_version}, but this is version "
            f"{INTERFACE_VERSION}, whose observations or actions differ. Install the release that made it."
        )
    return description


def _take_memory(inputs: dict[str, Any], outputs: dict[str, Any], name: str) -> int:
    """Remove a recurrent model's state from its inputs and outputs, and return its size."""
    given, returned = inputs.pop(MEMORY, None), outputs.pop(NEXT_MEMORY, None)
    if given is None and returned is None:
        return 0
    if given is None or returned is None:
        raise RaceError(f"Policy {name} needs both an input {MEMORY!r} and an output {NEXT_MEMORY!r}, or neither.")
    _, size = _only_batch([given], f"input {MEMORY!r}", name)
    if not 0 < size <= MAX_MEMORY_SIZE:
        raise RaceError(f"Policy {name} has a memory of {size:,} numbers. It may have 1 to {MAX_MEMORY_SIZE:,}.")
    return size


def _take_images(inputs: dict[str, Any], name: str) -> dict[str, tuple[int, ...]]:
    """Remove the images from a model's inputs, and return the shape of each."""
    images = {key: inputs.pop(key).shape for key in list(inputs) if inputs[key].type == "tensor(uint8)"}
    for key, shape in images.items():
        if [isinstance(size, int) for size in shape] != [False, True, True, True]:
            raise RaceError(f"Policy {name} must take {key!r} as [any batch size, rows, columns, 3], not {shape}.")
    return {key: tuple(shape[1:]) for key, shape in images.items()}


def _only_batch(tensors: list[Any], role: str, name: str) -> tuple[str, int]:
    """The name and width of a model's one input or output."""
    if len(tensors) == 1 and tensors[0].type == "tensor(float)" and len(tensors[0].shape) == 2:
        rows, width = tensors[0].shape
        if not isinstance(rows, int) and isinstance(width, int):
            return tensors[0].name, width
    found = ", ".join(f"{tensor.type} {tensor.shape}" for tensor in tensors) or "none"
    raise RaceError(f"Policy {name} must have one float32 {role} of shape [any batch size, N], but has {found}.")
