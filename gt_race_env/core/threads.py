"""Running the parts of a batch side by side."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any


class Threads:
    """The caller's thread and `count - 1` more, which start when they are first needed."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._pool: ThreadPoolExecutor | None = None
        self._process = 0

    def __reduce__(self) -> tuple[Any, ...]:
        return Threads, (self.count,)

    def run(self, job: Callable[..., None], parts: Sequence[Any], *arguments: Any) -> None:
        """Call `job(part, *arguments)` for each part. It returns, or raises, only when all have ended."""
        if self._pool is None or self._process != os.getpid():  # threads do not survive a fork
            self._pool, self._process = ThreadPoolExecutor(self.count - 1), os.getpid()
        pending = [self._pool.submit(job, part, *arguments) for part in parts[1:]]
        try:
            job(parts[0], *arguments)
        finally:
            errors = [future.exception() for future in pending]
        for error in errors:
            if error is not None:
                raise error

    def close(self) -> None:
        if self._pool is not None:
            self._pool.shutdown()
            self._pool = None
