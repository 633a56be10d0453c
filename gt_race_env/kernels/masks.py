"""Sets of cars as the bits of a whole number, and `for index in members(mask)` over them in kernels."""

from typing import Any

from numba.core import cgutils, types
from numba.core.imputils import RefType, iternext_impl
from numba.extending import lower_builtin, models, register_model

from gt_race_env.kernels.jit import inline
from gt_race_env.kernels.lanes import primitive


class _MembersType(types.SimpleIteratorType):
    pass


@register_model(_MembersType)
class _MembersModel(models.StructModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, [("rest", types.EphemeralPointer(types.int64))])


@primitive
def members(typing: Any, mask: Any) -> Any:
    """The indices of the bits that are set, lowest first."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        iterator = context.make_helper(builder, signature.return_type)
        iterator.rest = cgutils.alloca_once_value(builder, values[0])
        return iterator._getvalue()

    return _MembersType("Members", types.int64)(types.int64), generate


@lower_builtin("iternext", _MembersType)
@iternext_impl(RefType.UNTRACKED)
def _next_member(context: Any, builder: Any, signature: Any, values: Any, result: Any) -> None:
    slot = context.make_helper(builder, signature.args[0], values[0]).rest
    rest = builder.load(slot)
    result.set_valid(builder.icmp_unsigned("!=", rest, rest.type(0)))
    result.yield_(builder.cttz(rest, cgutils.false_bit))
    builder.store(builder.and_(rest, builder.sub(rest, rest.type(1))), slot)


@inline
def has_member(mask: int, index: int) -> bool:
    return mask >> index & 1 != 0


@inline
def with_member(mask: int, index: int, belongs: bool) -> int:
    return mask & ~(1 << index) | int(belongs) << index
