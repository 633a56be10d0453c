"""The files in a run's folder, and claiming a folder that holds nothing else."""

import contextlib
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from gt_race_env import RaceError
from gt_race_env.files import atomic_path

if TYPE_CHECKING:
    from matplotlib.figure import Figure

RECORD_FILE, CHECKPOINT_FILE, POLICY_FILE, LOCK_FILE = "run.json", "checkpoint.npz", "policy.onnx", ".lock"
CANDIDATES_FOLDER = "candidates"
RUNS = Path("runs")


def candidate_file(folder: Path, number: int) -> Path:
    """Return where a racing run keeps the policy of one of its evaluations."""
    return folder / CANDIDATES_FOLDER / f"{number:03}.onnx"


def team_file(folder: Path, number: int) -> Path:
    """Return where a run with a policy for each team keeps one of them. Teams count from that of the first car."""
    return folder / f"team-{number}.onnx"


def write_file(path: Path, contents: bytes) -> None:
    with atomic_path(path) as scratch:
        scratch.write_bytes(contents)


def save_figure(figure: Figure, path: Path) -> None:
    kind = path.suffix.removeprefix(".").lower() or "png"
    if kind not in figure.canvas.get_supported_filetypes():
        raise RaceError(f"{path} does not name a kind of picture. End it in .png, .svg or .pdf.")
    with atomic_path(path) as scratch:
        figure.savefig(scratch, dpi=110, format=kind)


def refuse_if_used(folder: Path) -> None:
    """Hidden files do not count: a run killed as it began leaves nothing else."""
    if folder.exists() and any(not path.name.startswith(".") for path in folder.iterdir()):
        remedy = ", or continue that run with --resume" if (folder / RECORD_FILE).exists() else ""
        raise RaceError(f"{folder} is not empty, and a run never overwrites anything. Choose another --out{remedy}.")


@contextlib.contextmanager
def folder_for(chosen: Path | None, name: str) -> Iterator[Path]:
    """Yield `chosen`, or else make the first free runs/NAME-N. Of runs started together, only one can make each."""
    if chosen is not None:
        yield chosen
        return
    RUNS.mkdir(exist_ok=True)
    for number in itertools.count(1):
        with contextlib.suppress(FileExistsError):
            (folder := RUNS / f"{name}-{number}").mkdir()
            break
    try:
        yield folder
    finally:
        with contextlib.suppress(OSError):
            folder.rmdir()  # it is still empty only if the run was refused
