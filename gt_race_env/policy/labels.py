"""What a policy file says about itself."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import msgspec

from gt_race_env.documents import Versioned, read_document
from gt_race_env.errors import RaceError
from gt_race_env.task.custom import stored_name
from gt_race_env.versions import ENV_VERSION, INTERFACE_VERSION

if TYPE_CHECKING:
    import onnx

FORMAT_VERSION = 1
METADATA_KEY = "gt_race_env"


class Label(Versioned):
    """A policy for some other Gymnasium env has None for `env_version` and `observation_spec`."""

    env_version: int | None
    observation_spec: dict[str, Any] | None
    interface_version: int = 0  # which the files of 0.1.0 leave out


def stored_spec(observation_spec: Mapping[str, Any]) -> dict[str, Any]:
    """Return the spec as a file holds it: plain JSON, with a name in place of each of the user's functions."""
    return msgspec.json.decode(msgspec.json.encode(dict(observation_spec), enc_hook=stored_name))


def label_policy(model: "onnx.ModelProto", observation_spec: Mapping[str, Any] | None) -> None:
    """Record in an ONNX model which observations it needs, so that `load_policy` accepts it.

    It also drops the notes on nodes, where torch's exporter leaves the paths of the author's files.

    Args:
        model: The model, which is changed in place.
        observation_spec: That of the env on which it was trained, or None if that was not one of our envs.
    """
    import onnx

    label = Label(
        FORMAT_VERSION,
        env_version=None if observation_spec is None else ENV_VERSION,
        observation_spec=None if observation_spec is None else stored_spec(observation_spec),
        interface_version=INTERFACE_VERSION,
    )
    for node in model.graph.node:
        node.ClearField("doc_string")
        node.ClearField("metadata_props")
    others = {entry.key: entry.value for entry in model.metadata_props}
    onnx.helper.set_model_props(model, others | {METADATA_KEY: msgspec.json.encode(label).decode()})


def read_label(model: "onnx.ModelProto", name: str) -> Label:
    text = next((entry.value for entry in model.metadata_props if entry.key == METADATA_KEY), None)
    if text is None:
        raise RaceError(
            f"Policy {name} does not say which observations it needs. Before saving the model, call "
            "gt_race_env.policy.label_policy(model, env.observation_spec)."
        )
    label = read_document(text, Label, FORMAT_VERSION, f"Policy {name}", "has a damaged description")
    if label.observation_spec is not None and label.interface_version != INTERFACE_VERSION:
        raise RaceError(
            f"Policy {name} was made for interface version {label.interface_version}, but this is version "
            f"{INTERFACE_VERSION}, whose observations or actions differ. Install the release that made it."
        )
    return label
