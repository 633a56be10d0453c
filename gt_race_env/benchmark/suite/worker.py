"""Scoring in other processes, each of which is killed if a model hangs or hoards memory."""

import contextlib
import ctypes
import multiprocessing
import os
import queue
import signal
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import psutil

from gt_race_env.errors import RaceError

MAX_STALL_SECONDS = 5.0  # of CPU, to load a model or to call it once
MAX_MEMORY_BYTES = 2 * 2**30  # for each competitor, beyond what the process held before the job
_CHECK_SECONDS = 0.02
_LONGEST_TEXT = 600  # characters


def plain(text: str) -> str:
    """A stranger's text as one short line, with no control characters for a terminal or a CI log to obey."""
    return "".join(character if character.isprintable() else " " for character in text[:_LONGEST_TEXT])


class Refusal(RaceError):
    """The fault lies with one of a job's competitors, the one in `seat`."""

    def __init__(self, message: str, seat: int = 0) -> None:
        super().__init__(plain(message))
        self.seat = seat

    def __reduce__(self) -> tuple[Any, ...]:
        return Refusal, (str(self), self.seat)


class _Activity(ctypes.Structure):
    _fields_ = (("seat", ctypes.c_int), ("in_model", ctypes.c_bool), ("calls", ctypes.c_int64))


_activity = _Activity()  # in a worker, it is memory shared with the parent


@contextlib.contextmanager
def turn_of(seat: int) -> Iterator[None]:
    """Hold a competitor to account for whatever happens in the block."""
    _activity.seat = seat
    try:
        yield
    except RaceError as error:
        raise Refusal(str(error), seat) from error


@contextlib.contextmanager
def limited() -> Iterator[None]:
    """Mark a model's work, to which the limits apply. Compiling the simulator's kernels would exceed them."""
    _activity.calls += 1
    _activity.in_model = True
    try:
        yield
    except RaceError:
        raise
    except Exception as error:  # whatever a file provokes must not stop the other entries' scoring
        raise RaceError(f"The model cannot be used: {error!r}") from error
    finally:
        _activity.in_model = False


class Workers:
    """A few processes that run jobs side by side. Use it in a `with` block, which ends whatever they are doing."""

    def __init__(self, count: int) -> None:
        self._stopping, self._threads = threading.Event(), ThreadPoolExecutor(count)
        self._idle: queue.LifoQueue[_Worker] = queue.LifoQueue()
        for _ in range(count):
            self._idle.put(_Worker(self._stopping))

    def __enter__(self) -> Workers:
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._threads.shutdown(cancel_futures=True)
        while not self._idle.empty():
            self._idle.get().close()

    def map[Result](self, function: Callable[[Any], Result], items: Iterable[Any]) -> Iterator[Result]:
        """The results in order. `function` runs in a thread of this process, and hands its work to `run`."""
        return self._threads.map(function, items)

    def run[Result](
        self, job: Callable[..., Result], *arguments: Any, seats: int = 1, scratch: Path | None = None
    ) -> Result:
        """Run a job for `seats` competitors. If this process is killed, the worker deletes `scratch` and ends."""
        worker = self._idle.get()
        try:
            return worker.run(job, arguments, seats, scratch)
        finally:
            self._idle.put(worker)


class _Worker:
    """Runs one job at a time. The process starts when it is needed, and is kept for later jobs."""

    def __init__(self, stopping: threading.Event) -> None:
        self._context, self._stopping = multiprocessing.get_context("spawn"), stopping
        self._activity = self._context.RawValue(_Activity)
        self._process: Any = None

    def run[Result](
        self, job: Callable[..., Result], arguments: tuple[Any, ...], seats: int, scratch: Path | None
    ) -> Result:
        self._activity.in_model = False
        try:
            if self._process is None:
                self._pipe, their_end = self._context.Pipe()
                process = self._context.Process(target=_serve, args=(their_end, self._activity), daemon=True)
                process.start()
                self._process = process  # only now, since closing one that failed to start would hide the reason
                their_end.close()
            self._pipe.send((job, arguments, scratch))
            self._watch(seats)
            result = self._pipe.recv()
        except EOFError, ConnectionError, psutil.NoSuchProcess:
            self.close()
            if not self._activity.in_model:
                raise ChildProcessError("The scoring process stopped unexpectedly.") from None
            raise Refusal("The model crashed the process that ran it.", self._activity.seat) from None
        except BaseException:
            self.close()
            raise
        if isinstance(result, Exception):
            raise result
        return result

    def close(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            process.kill()
            process.join()

    def _watch(self, seats: int) -> None:
        """Wait for the result. Time is the worker's CPU time, so a busy machine gets nobody refused."""
        process = psutil.Process(self._process.pid)
        most_memory = process.memory_info().rss + seats * MAX_MEMORY_BYTES
        activity, watched_call, began = self._activity, None, 0.0
        while not self._pipe.poll(_CHECK_SECONDS):
            if self._stopping.is_set():
                raise CancelledError
            if not activity.in_model:
                continue
            seat, spent = activity.seat, sum(process.cpu_times()[:2])
            if activity.calls != watched_call:
                watched_call, began = activity.calls, spent
            if spent - began > MAX_STALL_SECONDS:
                raise Refusal(f"The model is too slow: loading it or one call took over {MAX_STALL_SECONDS:g} s.", seat)
            if process.memory_info().rss > most_memory:
                raise Refusal(f"The model needs more than {MAX_MEMORY_BYTES / 2**30:g} GiB of memory.", seat)


def _serve(pipe: Connection, activity: _Activity) -> None:
    global _activity
    _activity = activity
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent deals with Ctrl-C
    scratch: Path | None = None

    def end_with(parent: Any) -> None:
        parent.join()
        if scratch is not None:
            scratch.unlink(missing_ok=True)
        os._exit(1)

    threading.Thread(target=end_with, args=[multiprocessing.parent_process()], daemon=True).start()
    with contextlib.suppress(EOFError, ConnectionError):  # the parent has gone
        while True:
            job, arguments, scratch = pipe.recv()
            try:
                result = job(*arguments)
            except (RaceError, OSError) as error:
                result = error
            except Exception:  # our bug, for which no entry is refused and no match is void
                result = RuntimeError(f"Scoring failed in a worker.\n{traceback.format_exc()}")
            pipe.send(result)
