"""Asking for memory before it is needed, which matters once a batch outgrows the processor's caches."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from gt_race_env.kernels.jit import inline
from gt_race_env.kernels.lanes import INDEX, primitive

CACHE_LINE = 64  # bytes


@primitive
def prefetch(typing: Any, place: Any, offset: Any) -> Any:
    """Start to fetch the line that lies `offset` bytes on from a record or an array. Any offset is safe."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        start = values[0]
        if isinstance(place, types.Array):
            start = context.make_array(place)(context, builder, start).data
        address = cgutils.pointer_add(builder, start, values[1], cgutils.voidptr_t)
        function_type = ir.FunctionType(ir.VoidType(), [address.type, INDEX, INDEX, INDEX])
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        builder.call(function, [address, INDEX(0), INDEX(2), INDEX(1)])  # to read, into the second-level cache, data
        return context.get_dummy_value()

    return types.void(place, types.intp), generate


@inline
def prefetch_span(place: Any, offset: int, size: int) -> None:
    """The same for every line of `size` bytes."""
    for line in range(size // CACHE_LINE + 1):
        prefetch(place, offset + line * CACHE_LINE)
