"""One session of a run, whichever command makes it: opening its folder, counting what it spends, and saving."""

import contextlib
import logging
import math
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

import filelock
import msgspec
import numpy as np
import torch
from torch.utils.tensorboard import SummaryWriter

import gt_race_env
from gt_race_baselines.algorithms.hardware import keep_heap
from gt_race_baselines.config.schema import RunSettings
from gt_race_baselines.runs.checkpoint import Checkpoint, read_checkpoint, write_checkpoint
from gt_race_baselines.runs.folder import CHECKPOINT_FILE, LOCK_FILE, POLICY_FILE, refuse_if_used, write_file
from gt_race_baselines.runs.records import RunRecord, Spent, read_record, write_record
from gt_race_env import RaceError


@contextlib.contextmanager
def begun(folder: Path, record: RunRecord) -> Iterator[None]:
    """Claim a folder for a new run."""
    with _locked(folder):
        refuse_if_used(folder)  # under the lock, so no other run can be starting here
        write_record(folder, record)
        yield


@contextlib.contextmanager
def reopened[AnyRecord: RunRecord](
    folder: Path, kind: type[AnyRecord]
) -> Iterator[tuple[AnyRecord, Checkpoint | None]]:
    """Claim a run's folder again. It has no checkpoint if it was stopped early."""
    read_record(folder, kind)  # refuses other folders before a lock file is put in them
    with _locked(folder):
        checkpoint = read_checkpoint(folder, kind) if (folder / CHECKPOINT_FILE).exists() else None
        yield checkpoint.record if checkpoint else read_record(folder, kind), checkpoint


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Keep other trainers out. The system frees the lock if this process is killed."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(folder / LOCK_FILE).acquire(blocking=False)
    except filelock.Timeout as error:
        raise RaceError(f"Another process is training in {folder}. Stop it, or choose another --out.") from error
    with lock:
        yield


def adopt_env_version(record: RunRecord) -> bool:
    """Note that a run goes on under other rules than it began with, if it does, and return whether so."""
    if record.env_version == gt_race_env.ENV_VERSION:
        return False
    record.notes.append(
        f"This run used env version {record.env_version} for {record.spent.steps:,} steps, and goes on with version "
        f"{gt_race_env.ENV_VERSION}. Its scores from before and after the change cannot be compared."
    )
    logging.getLogger("gt_race_env").warning(record.notes[-1])
    record.env_version = gt_race_env.ENV_VERSION
    return True


def refuse_spent_budget(record: RunRecord, folder: Path, share: float) -> None:
    """`share` is how much of a new budget is spent already."""
    if share >= 1:
        raise RaceError(
            f"{folder} has spent that much already: {record.spent.steps:,} steps, {record.spent.wall_seconds:.0f} s. "
            "A new budget is for the whole run, so give a larger one."
        )


@contextlib.contextmanager
def tuned_torch(threads: int) -> Iterator[None]:
    keep_heap()
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def choose_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise RaceError(f"Torch cannot use the device {name!r} here. Set device=auto or device=cpu.") from error


def seed_at(settings: RunSettings, point: int) -> int:
    """Return a seed for one point of a run, below those that evaluation uses."""
    return int(np.random.default_rng([settings.seed, point]).integers(2**30))


def budget_share(settings: RunSettings, spent: Spent) -> float:
    seconds = spent.cpu_seconds if settings.clock == "cpu" else spent.wall_seconds
    return min(max(seconds / 60 / (settings.minutes or math.inf), spent.steps / (settings.steps or math.inf)), 1.0)


class RunLog:
    """Keeps the record's `spent`, the checkpoint and the TensorBoard log. Its clocks start when it is made."""

    def __init__(self, record: RunRecord, folder: Path) -> None:
        self.record, self.folder = record, folder
        # The purge hides what an earlier session logged after its last checkpoint.
        self.board = SummaryWriter(str(folder / "tensorboard"), purge_step=record.spent.steps + 1)
        self.wall_start = time.monotonic() - record.spent.wall_seconds
        self.cpu_start = time.process_time() - record.spent.cpu_seconds

    def spend(self, steps: int, updates: int, other_cpu_seconds: float = 0.0) -> None:
        """`other_cpu_seconds` is all that other processes have spent on this session so far."""
        self.record.spent = Spent(
            steps=self.record.spent.steps + steps,
            updates=self.record.spent.updates + updates,
            wall_seconds=time.monotonic() - self.wall_start,
            cpu_seconds=time.process_time() - self.cpu_start + other_cpu_seconds,
        )

    def save(self, arrays: dict[str, np.ndarray], statistics: dict[str, float], best_policy: bytes = b"") -> None:
        """The checkpoint is the truth and comes first. The other files repeat parts of it."""
        if not all(np.isfinite(array).all() for array in arrays.values()):
            raise self.divergence()
        write_checkpoint(self.folder, Checkpoint(self.record, best_policy, arrays))
        if best_policy:
            write_file(self.folder / POLICY_FILE, best_policy)
        write_record(self.folder, self.record)
        self.add_scalars("train", statistics | msgspec.structs.asdict(self.record.spent), self.record.spent.steps)

    def divergence(self) -> RaceError:
        return RaceError(f"Training diverged. {self.folder} keeps its last sound state. Try lower learning rates.")

    def add_scalars(self, section: str, figures: Mapping[str, object], steps: int) -> None:
        for name, value in figures.items():
            if isinstance(value, int | float):
                self.board.add_scalar(f"{section}/{name}", value, steps)
        self.board.flush()

    def close(self) -> None:
        self.board.close()
