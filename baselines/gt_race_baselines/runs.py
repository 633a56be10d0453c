"""A run's folder: what it records, and how that is read back."""

import contextlib
import importlib.metadata
import math
import platform
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar

import filelock
import msgspec

import gt_race_env
from gt_race_baselines.settings import RunSettings, Settings
from gt_race_env import RaceError
from gt_race_env.documents import Versioned, read_document
from gt_race_env.files import atomic_path

FORMAT_VERSION = 1
RECORD_FILE, CHECKPOINT_FILE, POLICY_FILE, LOCK_FILE = "run.json", "checkpoint.npz", "policy.onnx", ".lock"
CANDIDATES_FOLDER = "candidates"
_RECORDED_PACKAGES = ("gt-race-env", "torch", "stable-baselines3", "sb3-contrib", "gymnasium", "numpy", "numba")
_SAME_PAR = 1e-4  # relative; more than machines differ by, less than circuits or cars do


class Result(msgspec.Struct, kw_only=True):
    """How a policy did without exploration noise. Only a circuit has laps."""

    score: float  # on a circuit: the mean over cars of par ÷ lap time, with 0 for no valid lap; elsewhere the return
    mean_return: float
    episodes: int
    par_time: float | None = None  # s
    finished_laps: int | None = None
    valid_laps: int | None = None
    lap_time: float | None = None  # s, the mean of the valid laps
    lap_time_std: float | None = None  # s
    races: int | None = None  # from the back of the grid; if there were any, the score is the mean of places gained
    race_laps: int | None = None
    faults: float | None = None  # at-fault contacts in a race

    def beats(self, other: "Result") -> bool:
        return (self.score, self.mean_return) > (other.score, other.mean_return)

    def __str__(self) -> str:
        if not self.races:
            return self._alone()
        return f"{self._alone()}; {self.score:+.1f} places and {self.faults:.2f} faults in {self.race_laps}-lap races"

    def _alone(self) -> str:
        if self.par_time is None:
            return f"return {self.mean_return:.1f}"
        if self.lap_time is None:
            return f"no valid lap, return {self.mean_return:.0f}"
        over_par = self.lap_time / self.par_time - 1
        return f"lap {self.lap_time:.2f} s (par {over_par:+.1%}), {self.valid_laps}/{self.episodes} valid"


class Spent(msgspec.Struct, kw_only=True):
    """What a run has used, over all its sittings."""

    steps: int = 0
    updates: int = 0
    wall_seconds: float = 0.0
    cpu_seconds: float = 0.0  # of the learner's process

    def __str__(self) -> str:
        return f"{self.steps:,} steps in {self.wall_seconds:.0f} s ({self.cpu_seconds:.0f} s of CPU)"


class Evaluation(msgspec.Struct):
    spent: Spent
    result: Result


class _Origin(Versioned, kw_only=True):
    command: str = "train"  # of gt-race, which made the run


class RunRecord(_Origin, kw_only=True):
    """What every run.json holds."""

    COMMAND: ClassVar[str]
    TASK: ClassVar[str]  # in words, what `same_task` compares

    settings: RunSettings
    env_version: int
    versions: dict[str, str]
    spent: Spent = msgspec.field(default_factory=Spent)

    @classmethod
    def start(cls, settings: RunSettings) -> Self:
        names = {name for name in _RECORDED_PACKAGES if any(importlib.metadata.distributions(name=name))}
        versions = {name: importlib.metadata.version(name) for name in sorted(names)}
        return cls(
            FORMAT_VERSION,
            command=cls.COMMAND,
            settings=settings,
            env_version=gt_race_env.ENV_VERSION,
            versions=versions | {"python": platform.python_version()},
        )

    @property
    def finished(self) -> bool:
        raise NotImplementedError

    @property
    def family(self) -> str:
        """How the name of its method begins."""
        raise NotImplementedError

    def same_task(self, other: Any) -> bool:
        """Whether two finished runs can be ranked together."""
        raise NotImplementedError


AnyRecord = TypeVar("AnyRecord", bound=RunRecord)


class Record(RunRecord, kw_only=True):
    """The run.json of a training run."""

    COMMAND: ClassVar[str] = "train"
    TASK: ClassVar[str] = "env, its version, the circuit, the car or whether they race"

    settings: Settings
    evaluations: list[Evaluation] = msgspec.field(default_factory=list)
    best: Evaluation | None = None  # the one that chose policy.onnx
    test: Result | None = None  # of policy.onnx on fresh seeds, once the budget is spent

    @property
    def finished(self) -> bool:
        return self.test is not None

    @property
    def family(self) -> str:
        return self.settings.agent.algorithm

    def same_task(self, other: "Record") -> bool:
        assert self.test and other.test
        same_par = math.isclose(self.test.par_time or 0, other.test.par_time or 0, rel_tol=_SAME_PAR)
        same_races = self.test.race_laps == other.test.race_laps  # None where the score is for laps
        return (
            same_par and same_races and (self.settings.gym, self.env_version) == (other.settings.gym, other.env_version)
        )


def decode_record(text: bytes, source: Path, kind: type[AnyRecord]) -> AnyRecord:
    if (command := _command(text, source)) != kind.COMMAND:
        raise RaceError(f"{source.parent} is a run of `gt-race {command}`, but this needs `gt-race {kind.COMMAND}`'s.")
    return read_document(text, kind, FORMAT_VERSION, str(source), "is damaged")


def read_record(folder: str | Path, kind: Any = Record) -> Any:
    path = _record_path(folder)
    return decode_record(path.read_bytes(), path, kind)


def command_of(folder: str | Path) -> str:
    path = _record_path(folder)
    return _command(path.read_bytes(), path)


def _command(text: bytes, source: Path) -> str:
    return read_document(text, _Origin, FORMAT_VERSION, str(source), "is damaged").command


def _record_path(folder: str | Path) -> Path:
    path = Path(folder) / RECORD_FILE
    if not path.is_file():
        raise RaceError(
            f"{folder} is not a training run: it has no {RECORD_FILE}. `gt-race train` or `explore` makes one."
        )
    return path


def write_record(folder: Path, record: RunRecord) -> None:
    write_file(folder / RECORD_FILE, msgspec.json.format(msgspec.json.encode(record)) + b"\n")


def candidate_file(folder: Path, number: int) -> Path:
    """Where a racing run keeps the policy of one of its evaluations."""
    return folder / CANDIDATES_FOLDER / f"{number:03}.onnx"


def write_file(path: Path, contents: Any) -> None:
    with atomic_path(path) as scratch:
        scratch.write_bytes(contents)


def refuse_if_used(folder: Path) -> None:
    """Hidden files do not count: a run killed as it began leaves nothing else."""
    if folder.exists() and any(not path.name.startswith(".") for path in folder.iterdir()):
        remedy = ", or continue that run with --resume" if (folder / RECORD_FILE).exists() else ""
        raise RaceError(f"{folder} is not empty, and a run never overwrites anything. Choose another --out{remedy}.")


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other trainers out. The system frees the lock if this process is killed."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(folder / LOCK_FILE).acquire(blocking=False)
    except filelock.Timeout as error:
        raise RaceError(f"Another process is training in {folder}. Stop it, or choose another --out.") from error
    with lock:
        yield
