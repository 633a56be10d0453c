"""The decorators that compile kernels.

Kernels run without numba's reference counting, which would cost more than the physics. So they cannot
allocate or return an array: the caller passes every buffer in. Nothing reorders their sums, and every lane
runs the same instructions, so a car gets the same bits wherever it sits in a batch.
"""

import functools
import hashlib
import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba
from numba._dispatcher import compute_fingerprint
from numba.core import cgutils, event

from gt_race_env.caches import cache_folder, user_cache
from gt_race_env.kernels.cache import KernelCache
from gt_race_env.kernels.parts import EntryCompiler, register_part

type Record = Any  # one element of a structured array; kernels read its fields as attributes
type Records = Any  # a structured array

# Each imports only earlier ones.
LAYERS = (
    "kernels",
    "track",
    "physics",
    "race",
    "task",
    "view",
    "policy",
    "core",
    "envs",
    "running",
    "benchmark",
    "speed",
    "cli",
)
_PACKAGE = Path(__file__).parent.parent
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a small function into its callers. Only kernels can call it."""
    register_part(function, _OPTIONS | {"forceinline": True})
    return function


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that only other kernels call."""
    register_part(function, _OPTIONS | {"forceinline": False})  # or it would take its first caller's
    return function


def entry[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls. It is cached on disk and releases the GIL."""
    dispatcher: Any = numba.njit(nogil=True, pipeline_class=EntryCompiler, **_OPTIONS)(function)
    dispatcher._cache = KernelCache(function, _cache_folder(function.__module__.split(".")[1]))
    return cast(Function, _called_quickly(dispatcher))


def _called_quickly(dispatcher: Any) -> Callable[..., Any]:
    """numba takes longer to find the type of a batch's named tuple of arrays than to step one car.

    So a named tuple that comes first is known by its class: its arrays must always be contiguous and of the same types.
    """
    known: dict[tuple[type, bytes], Callable[..., Any]] = {}

    @functools.wraps(dispatcher, updated=())
    def call(*arguments: Any) -> Any:
        if not isinstance(arguments[0], tuple):
            return dispatcher(*arguments)
        key = type(arguments[0]), compute_fingerprint(arguments[1:])
        if (compiled := known.get(key)) is None:
            compiled = known[key] = dispatcher.compile(tuple(map(dispatcher.typeof_pyval, arguments)))
        return compiled(*arguments)

    return call


def tuple_builder(kind: type, first: Callable[..., Any], rest: Callable[..., Any]) -> Any:
    """A kernel of two arguments that gives `kind(first(a, b), *rest(a, b))`.

    A compiled function cannot return a tuple that holds a record. Nor is `inline="always"` a way round that:
    it makes numba drop the caller's writes to a record's array fields as dead code.
    """

    @numba.extending.intrinsic
    def build(typing: Any, a: Any, b: Any) -> Any:
        functions = [typing.resolve_value_type(function) for function in (first, rest)]
        calls = [typing.resolve_function_type(function, (a, b), {}) for function in functions]
        result = numba.types.NamedTuple([calls[0].return_type, *calls[1].return_type], kind)

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            head, tail = (context.get_function(*each)(builder, values) for each in zip(functions, calls, strict=True))
            return context.make_tuple(builder, result, [head, *cgutils.unpack_tuple(builder, tail)])

        return result(*calls[0].args), generate

    return build


@functools.cache
def _source_digest(layer: str) -> str:
    """A digest of all that a layer's kernels can reach. numba itself only watches the kernel's own file."""
    depth = LAYERS.index(layer)
    digest = hashlib.sha256(_source_digest(LAYERS[depth - 1]).encode() if depth else b"")
    for path in sorted((_PACKAGE / layer).rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()


@functools.cache
def _cache_folder(layer: str) -> Path:
    return cache_folder(Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache()), layer, _source_digest(layer))


class _CompileNotice(event.Listener):
    """Explains the pause, once, when a kernel is not in the cache."""

    announced = False

    def on_start(self, compilation: event.Event) -> None:
        if not self.announced and compilation.data["dispatcher"].py_func.__module__.startswith("gt_race_env."):
            self.announced = True
            logging.getLogger("gt_race_env").warning(
                "gt-race-env is compiling its kernels. This takes up to half a minute; later runs reuse them."
            )

    def on_end(self, compilation: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())
