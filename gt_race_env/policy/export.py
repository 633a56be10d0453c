"""Turning a torch module into a policy. Torch is imported only when that is asked for."""

import contextlib
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from gymnasium import spaces

from gt_race_env import checks
from gt_race_env.errors import RaceError
from gt_race_env.extras import require
from gt_race_env.files import atomic_path
from gt_race_env.policy.checks import MAX_MEMORY_SIZE, MEMORY, NEXT_MEMORY
from gt_race_env.policy.labels import label_policy
from gt_race_env.policy.model import Policy

if TYPE_CHECKING:
    from torch import nn

_EXAMPLE_ROWS = 2  # torch would take a batch of 1 to be of fixed size


def export_policy(module: "nn.Module", path: str | os.PathLike[str], env: Any, *, memory_size: int = 0) -> Policy:
    """Save a torch module as a policy file that `load_policy` and every command accept. It needs the `train` extra.

    Args:
        module: Maps a batch of the env's own observations to a batch of actions, so it holds any normalisation. With
            an image group, it is given a dict of tensors, in which the images are uint8.
        path: The ONNX file to write. It is written only if the model passes the checks of `load_policy`.
        env: Any of our envs, with the observations and the `decision_hz` that the module was trained on.
        memory_size: For a recurrent module, the numbers that it remembers for each car. It is then called as
            `actions, memory = module(observations, memory)`, and a car's memory begins as zeros.

    Returns:
        The policy that was saved.
    """
    race = getattr(env, "unwrapped", env)
    if not hasattr(race, "observation_spec"):
        raise RaceError(f"export_policy needs the gt-race-env env that the module was trained on, not {env!r}.")
    model = to_onnx(module, race.batch.observer.space(), race.observation_spec, memory_size)
    policy = Policy(model, os.fspath(path))
    with atomic_path(path) as scratch:
        scratch.write_bytes(model)
    return policy


def to_onnx(
    module: "nn.Module",
    observation_space: spaces.Space,
    observation_spec: Mapping[str, Any] | None,
    memory_size: int = 0,
) -> bytes:
    """Return the bytes that `export_policy` would write, for a caller with no env at hand.

    Args:
        module: As for `export_policy`. It is left in the mode that it was in.
        observation_space: The space of one car's observation.
        observation_spec: That of the env, or None if it is not one of ours.
        memory_size: As for `export_policy`.
    """
    torch = require("torch", "train")
    require("onnxscript", "train")
    if not isinstance(module, torch.nn.Module):
        raise RaceError(f"Only a torch.nn.Module can be exported, not a {type(module).__name__}.")
    checks.whole_number("memory_size", memory_size, 0, MAX_MEMORY_SIZE)
    device = next((weights.device for weights in module.parameters()), None)
    batched = {0: torch.export.Dim.DYNAMIC}

    def example(space: spaces.Space) -> Any:
        dtype = torch.uint8 if space.dtype == "uint8" else torch.float32
        return torch.zeros(_EXAMPLE_ROWS, *space.shape or (), dtype=dtype, device=device)

    arguments: list[Any]
    shapes: list[Any]
    if isinstance(observation_space, spaces.Dict):
        inputs = list(observation_space)
        arguments = [{name: example(space) for name, space in observation_space.items()}]
        shapes = [dict.fromkeys(inputs, batched)]
    else:
        inputs, arguments, shapes = ["observations"], [example(observation_space)], [batched]
    outputs = ["actions"]
    if memory_size:
        inputs, outputs, shapes = [*inputs, MEMORY], [*outputs, NEXT_MEMORY], [*shapes, batched]
        arguments.append(torch.zeros(_EXAMPLE_ROWS, memory_size, device=device))

    distribution = torch.distributions.Distribution
    with contextlib.ExitStack() as restore:
        for part in module.modules():
            restore.callback(setattr, part, "training", part.training)
        restore.callback(distribution.set_default_validate_args, distribution._validate_args)
        distribution.set_default_validate_args(False)  # such checks cannot be exported
        program = torch.onnx.export(
            module.eval(),
            (*arguments, {}),  # torch takes a final dict for keyword arguments, even one of observations
            input_names=inputs,
            output_names=outputs,
            dynamic_shapes=shapes,
            verbose=False,
        )
    model = program.model_proto
    label_policy(model, observation_spec)
    return model.SerializeToString()
