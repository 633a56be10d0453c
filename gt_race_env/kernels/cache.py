"""Keeping compiled kernels on disk, in a way that can never stop a race.

numba's own cache ignores a folder that it cannot write, raises on a damaged file or a failed write, and shares an index
between processes with no lock. Here each compiled form is one file, with a checksum.
"""

import functools
import hashlib
import logging
import pickle
import sys
import warnings
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core import caching, compiler, serialize

from gt_race_env.caches import prune_beside
from gt_race_env.files import atomic_path

_CHECKSUM = hashlib.sha256().digest_size
_TOOLS = (sys.implementation.cache_tag, numba.__version__, llvmlite.__version__)


class KernelCache(caching.NullCache):
    """One function's machine code, in a folder whose name already stands for the sources."""

    def __init__(self, function: Any, folder: Path) -> None:
        self._function, self._folder = function, folder

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        target_context.refresh()
        try:
            content = self._path(sig, target_context).read_bytes()
        except OSError:
            return None
        payload = content[_CHECKSUM:]
        if hashlib.sha256(payload).digest() != content[:_CHECKSUM]:
            return None
        stored_for, parts = pickle.loads(payload)
        # Two types can read alike in the file's name.
        return compiler.CompileResult._rebuild(target_context, *parts) if stored_for == sig else None

    def save_overload(self, sig: Any, cres: Any) -> None:
        if cres.library.has_dynamic_globals:
            warnings.warn(f"{self._function} cannot be cached: it holds addresses in this process.", stacklevel=1)
            return
        payload = serialize.dumps((sig, cres._reduce()))
        prune_beside(self._folder)
        try:
            with atomic_path(self._path(sig, cres.target_context)) as scratch:
                scratch.write_bytes(hashlib.sha256(payload).digest() + payload)
        except OSError as error:
            _say_unkept(self._folder.parent, error.strerror)

    def _path(self, sig: Any, context: Any) -> Path:
        function = self._function
        place = (function.__module__, function.__code__.co_firstlineno)
        enclosed = serialize.dumps([cell.cell_contents for cell in function.__closure__ or ()])
        key = repr((place, enclosed, sig, context.codegen().magic_tuple(), _TOOLS))
        return self._folder / f"{function.__name__}-{hashlib.sha256(key.encode()).hexdigest()[:16]}.kernel"


@functools.cache  # so that it is said once
def _say_unkept(root: Path, reason: str) -> None:
    logging.getLogger("gt_race_env").warning(
        "Compiled kernels cannot be kept in %s: %s. To keep them, set NUMBA_CACHE_DIR to another folder.", root, reason
    )
