"""Our cache of compiled code, for numba functions outside the simulator."""

import hashlib
import inspect
import os
from pathlib import Path
from typing import Any

from gt_race_env.caches import cache_folder, user_cache
from gt_race_env.kernels.cache import KernelCache


def cached(dispatcher: Any) -> Any:
    """Keep the machine code of a `numba.njit` function until its file changes. Unlike `cache=True`, it cannot fail."""
    source = Path(inspect.getfile(dispatcher.py_func))
    root = Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache())
    folder = cache_folder(root, source.stem, hashlib.sha256(source.read_bytes()).hexdigest())
    dispatcher._cache = KernelCache(dispatcher.py_func, folder)
    return dispatcher
