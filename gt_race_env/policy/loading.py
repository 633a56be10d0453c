"""Finding a policy's file by its name or path."""

import importlib.util
import os
from collections.abc import Iterable
from pathlib import Path

from gt_race_env.errors import RaceError
from gt_race_env.policy.model import Policy

MAX_POLICY_BYTES = 128 * 2**20  # over twice the size of the paper's actor


def shipped_policies() -> dict[str, Path]:
    """Return the files of the policies that come with the package, by name."""
    baselines = importlib.util.find_spec("gt_race_baselines")  # not imported, since it imports this package
    assert baselines is not None and baselines.origin is not None
    folder = Path(baselines.origin).parent / "policies"
    return {path.stem: path for path in sorted(folder.glob("*.onnx"))}


def find_policy(name_or_path: str | os.PathLike[str], other_names: Iterable[str] = ()) -> Path:
    """Return the file that `load_policy` would read. An error offers `other_names` beside the shipped ones."""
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
    """Load a trained policy. No code in the file is run, and no other file is read.

    Args:
        name_or_path: A shipped policy's name, an ONNX file, or a run's folder, whose best policy is taken.

    Raises:
        RaceError: There is no such policy, or the file is damaged, unsafe or made for another interface version.
    """
    name, path = os.fspath(name_or_path), find_policy(name_or_path)
    if path.stat().st_size > MAX_POLICY_BYTES:
        raise RaceError(f"Policy {name} is larger than the limit of {MAX_POLICY_BYTES // 2**20} MiB.")
    return Policy(path.read_bytes(), name)
