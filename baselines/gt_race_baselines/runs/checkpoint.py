"""One file that holds all that a run needs to go on: a NumPy archive, with nothing pickled."""

import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
import torch

from gt_race_baselines.algorithms import Parts
from gt_race_baselines.runs.folder import CHECKPOINT_FILE
from gt_race_baselines.runs.records import Record, RunRecord, decode_record
from gt_race_env import RaceError
from gt_race_env.files import atomic_path


class Checkpoint(NamedTuple):
    record: Any  # a RunRecord of the kind that was asked for
    best_policy: bytes
    arrays: dict[str, np.ndarray]  # "part/parameter" for a network, "part/index/moment" for an optimiser


def gather(parts: Parts) -> dict[str, np.ndarray]:
    tensors: dict[str, torch.Tensor] = {}
    for name, part in parts.items():
        if isinstance(part, torch.nn.Module):
            tensors |= {f"{name}/{key}": value for key, value in part.state_dict().items()}
        else:
            for index, moments in part.state_dict()["state"].items():
                tensors |= {f"{name}/{index}/{key}": value for key, value in moments.items()}
    return {key: tensor.numpy(force=True) for key, tensor in tensors.items()}


def restore(parts: Parts, arrays: Mapping[str, np.ndarray]) -> None:
    for name, part in parts.items():
        prefix = f"{name}/"
        own = {key.removeprefix(prefix): torch.tensor(arrays[key]) for key in arrays if key.startswith(prefix)}
        if isinstance(part, torch.nn.Module):
            try:
                part.load_state_dict(own)
            except RuntimeError as error:
                raise RaceError(
                    "The saved networks do not fit this run. Use the same algorithm, inputs and layer sizes."
                ) from error
        else:
            state: dict[int, dict[str, Any]] = {}
            for key, value in own.items():
                index, moment = key.split("/")
                state.setdefault(int(index), {})[moment] = value
            part.load_state_dict(part.state_dict() | {"state": state})


def write_checkpoint(folder: Path, checkpoint: Checkpoint) -> None:
    documents = {"record": msgspec.json.encode(checkpoint.record), "best_policy": checkpoint.best_policy}
    arrays: dict[str, Any] = {name: np.frombuffer(contents, np.uint8) for name, contents in documents.items()}
    with atomic_path(folder / CHECKPOINT_FILE) as scratch:
        np.savez(scratch, allow_pickle=False, **arrays | checkpoint.arrays)


def read_checkpoint(folder: Path, kind: type[RunRecord] = Record) -> Checkpoint:
    path = folder / CHECKPOINT_FILE
    if not path.is_file():
        raise RaceError(f"{folder} holds no {CHECKPOINT_FILE}. Give the folder of a run that has trained.")
    try:
        with np.load(path, allow_pickle=False) as archive:
            arrays = dict(archive)
        record, best_policy = arrays.pop("record").tobytes(), arrays.pop("best_policy").tobytes()
    except (zipfile.BadZipFile, ValueError, KeyError, EOFError) as error:
        raise RaceError(f"{path} is damaged, or is not a checkpoint.") from error
    return Checkpoint(decode_record(record, path, kind), best_policy, arrays)
