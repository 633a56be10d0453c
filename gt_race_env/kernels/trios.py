"""Three points in one register of float32, each as x, y, z and a gap: the road's two edges and its centre."""

import operator
from typing import Any

from llvmlite import ir
from numba.core import types
from numba.extending import lower_builtin, models, register_model, type_callable

from gt_race_env.kernels.lanes import QUAD, primitive, register_of, shuffle

type Trio = Any

_SLOTS = 16
_REGISTER = ir.VectorType(ir.FloatType(), _SLOTS)


class _TrioType(types.Type):
    pass


_TRIO = _TrioType("Trio")


@register_model(_TrioType)
class _TrioModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _REGISTER)


def _as_trio(context: Any, builder: Any, value: Any, numba_type: Any) -> Any:
    """A vector stands for each of the points, and a number for every coordinate."""
    if numba_type == _TRIO:
        return value
    if numba_type == QUAD:
        singles = builder.fptrunc(value, ir.VectorType(ir.FloatType(), 4))
    else:
        singles = register_of(builder, [context.cast(builder, value, numba_type, types.float32)], 1)
    return shuffle(builder, singles, singles, [slot % singles.type.count for slot in range(_SLOTS)])


def _define(function: Any, emit: Any) -> None:
    type_callable(function)(lambda context: lambda left, right: _TRIO if left == _TRIO else None)

    @lower_builtin(function, _TrioType, types.Any)
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, values[0], _as_trio(context, builder, values[1], signature.args[1]), flags=["contract"])


_define(operator.add, ir.IRBuilder.fadd)
_define(operator.sub, ir.IRBuilder.fsub)
_define(operator.mul, ir.IRBuilder.fmul)


@primitive
def load_trio(typing: Any, field: Any) -> Any:
    """Read a record's field of twelve float32. The 16 bytes after it must be readable."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(field)(context, builder, values[0]).data
        return builder.load(builder.bitcast(data, _REGISTER.as_pointer()), align=4)

    return _TRIO(field), generate


@primitive
def coordinates(typing: Any, trio: Any) -> Any:
    """Three trios, in which each point holds only its x, its y and its z."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        axes = [[slot - slot % 4 + axis for slot in range(_SLOTS)] for axis in range(3)]
        trios = [shuffle(builder, values[0], values[0], each) for each in axes]
        return context.make_tuple(builder, signature.return_type, trios)

    return types.UniTuple(_TRIO, 3)(trio), generate


@primitive
def bounded(typing: Any, trio: Any, bound: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        high = _as_trio(context, builder, values[1], bound)
        low = builder.fneg(high)
        raised = builder.select(builder.fcmp_ordered(">", values[0], low), values[0], low)
        return builder.select(builder.fcmp_ordered("<", raised, high), raised, high)

    return _TRIO(trio, bound), generate


def _storing(count: int) -> Any:
    def store_points(typing: Any, row: Any, column: Any, stride: Any, trio: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            place = builder.gep(context.make_array(row)(context, builder, values[0]).data, [values[1]])
            for first in (0, 4, 8):
                point = shuffle(builder, values[3], values[3], list(range(first, first + count)))
                builder.store(point, builder.bitcast(place, point.type.as_pointer()), align=4)
                place = builder.gep(place, [values[2]])
            return context.get_dummy_value()

        return types.void(row, types.intp, types.intp, trio), generate

    return primitive(store_points)


# Each writes the points into a contiguous float32 row, `stride` apart. The quicker one also writes the gap after each.
store_trio, store_trio_and_gaps = _storing(3), _storing(4)
