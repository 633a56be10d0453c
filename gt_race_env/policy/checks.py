"""What an ONNX model must be like to be run as a policy."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from gt_race_env.errors import RaceError

if TYPE_CHECKING:
    import onnx

MEMORY, NEXT_MEMORY = "memory", "next_memory"  # a recurrent model's further input and output
MAX_MEMORY_SIZE = 2**16  # numbers for one car
_STANDARD_DOMAINS = ("", "ai.onnx")


def parse_safely(model: bytes, name: str) -> onnx.ModelProto:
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


def take_memory(inputs: dict[str, Any], outputs: dict[str, Any], name: str) -> int:
    """Remove a recurrent model's state from its inputs and outputs, and return its size."""
    given, returned = inputs.pop(MEMORY, None), outputs.pop(NEXT_MEMORY, None)
    if given is None and returned is None:
        return 0
    if given is None or returned is None:
        raise RaceError(f"Policy {name} needs both an input {MEMORY!r} and an output {NEXT_MEMORY!r}, or neither.")
    _, size = only_batch([given], f"input {MEMORY!r}", name)
    if not 0 < size <= MAX_MEMORY_SIZE:
        raise RaceError(f"Policy {name} has a memory of {size:,} numbers. It may have 1 to {MAX_MEMORY_SIZE:,}.")
    return size


def take_images(inputs: dict[str, Any], name: str) -> dict[str, tuple[int, ...]]:
    """Remove the images from a model's inputs, and return the shape of each."""
    images = {key: inputs.pop(key).shape for key in list(inputs) if inputs[key].type == "tensor(uint8)"}
    for key, shape in images.items():
        if [isinstance(size, int) for size in shape] != [False, True, True, True]:
            raise RaceError(f"Policy {name} must take {key!r} as [any batch size, rows, columns, 3], not {shape}.")
    return {key: tuple(shape[1:]) for key, shape in images.items()}


def only_batch(tensors: list[Any], role: str, name: str) -> tuple[str, int]:
    """The name and width of a model's one input or output."""
    if len(tensors) == 1 and tensors[0].type == "tensor(float)" and len(tensors[0].shape) == 2:
        rows, width = tensors[0].shape
        if not isinstance(rows, int) and isinstance(width, int):
            return tensors[0].name, width
    found = ", ".join(f"{tensor.type} {tensor.shape}" for tensor in tensors) or "none"
    raise RaceError(f"Policy {name} must have one float32 {role} of shape [any batch size, N], but has {found}.")
