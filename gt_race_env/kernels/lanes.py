"""Arithmetic in vector registers, for use inside kernels.

Two things can be side by side, and the same source compiles for either or both:

- A `Quad` holds one value for each wheel. A `Vec` is the same type used as x, y, z (and w in a quaternion).
- `Lanes` hold one value for each of the `WIDTH` cars of a pack (see `packs.py`). A quad of them is four registers.

Arithmetic works value by value, and a narrower operand is spread. A comparison gives 1.0 or 0.0 in each, which
`where`, `&`, `|` and `~` take. Nothing mixes lanes, so a car gets the same bits in any of them.
"""

import functools
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, config, types
from numba.core.codegen import get_host_cpu_features
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    infer_getattr,
    intrinsic,
    lower_builtin,
    lower_getattr_generic,
    models,
    register_model,
    type_callable,
)

type Lanes = Any  # or one plain number, for one car
type Quad = Any
type Vec = Any

# As many as one register holds with AVX-512, or else with AVX2. LLVM splits a register that is wider than the
# processor's, so either compiles anywhere.
_ASKED_FEATURES = config.CPU_FEATURES  # type: ignore[attr-defined]
WIDTH = 8 if "+avx512f" in (get_host_cpu_features() if _ASKED_FEATURES is None else _ASKED_FEATURES) else 4
INDEX = ir.IntType(32)
_AXES = "xyzw"


class VectorType(types.Type):
    def __init__(self, is_quad: bool, is_wide: bool) -> None:
        self.is_quad, self.is_wide = is_quad, is_wide
        super().__init__(name="Wide" * is_wide + ("Quad" if is_quad else "Number"))


QUAD, LANES, WIDE_QUAD = VectorType(True, False), VectorType(False, True), VectorType(True, True)
_REGISTERS = {QUAD: ir.VectorType(ir.DoubleType(), 4), LANES: ir.VectorType(ir.DoubleType(), WIDTH)}
_REGISTERS[WIDE_QUAD] = ir.ArrayType(_REGISTERS[LANES], 4)


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _REGISTERS[numba_type])


def _joint_type(*operands: Any) -> Any:
    """The narrowest type that all the operands can be spread to."""
    vectors = [operand for operand in operands if isinstance(operand, VectorType)]
    is_quad, is_wide = any(each.is_quad for each in vectors), any(each.is_wide for each in vectors)
    return VectorType(is_quad, is_wide) if vectors else types.float64


def register_of(builder: Any, values: list[Any], width: int) -> Any:
    register = ir.Constant(ir.VectorType(values[0].type, width), None)
    for place, value in enumerate(values):
        register = builder.insert_element(register, value, INDEX(place))
    return register


def shuffle(builder: Any, first: Any, second: Any, places: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(INDEX, len(places)), places))


def _axis(builder: Any, numba_type: Any, value: Any, axis: int) -> Any:
    return builder.extract_value(value, axis) if numba_type.is_wide else builder.extract_element(value, INDEX(axis))


def spread(context: Any, builder: Any, value: Any, numba_type: Any, wanted: Any) -> list[Any]:
    """A value as the registers of a type that is at least as wide."""
    if wanted == WIDE_QUAD:
        if numba_type not in (QUAD, WIDE_QUAD):
            return spread(context, builder, value, numba_type, LANES) * 4
        parts, part_type = [_axis(builder, numba_type, value, axis) for axis in range(4)], _part_type(numba_type)
        return [spread(context, builder, part, part_type, LANES)[0] for part in parts]
    if isinstance(numba_type, VectorType):
        return [value]
    number = context.cast(builder, value, numba_type, types.float64)
    if wanted == types.float64:
        return [number]
    width = _REGISTERS[wanted].count
    register = register_of(builder, [number], width)
    return [shuffle(builder, register, register, [0] * width)]


def joined(builder: Any, registers: list[Any]) -> Any:
    return registers[0] if len(registers) == 1 else cgutils.pack_array(builder, registers)


def _part_type(quad_type: Any) -> Any:
    return LANES if quad_type.is_wide else types.float64


@infer_getattr
class _Axes(AttributeTemplate):
    key = VectorType

    def generic_resolve(self, vector: Any, name: str) -> Any:  # type: ignore[override]
        return _part_type(vector) if vector.is_quad and name in _AXES else None


@lower_getattr_generic(VectorType)
def _read_axis(context: Any, builder: Any, numba_type: Any, value: Any, name: str) -> Any:
    return _axis(builder, numba_type, value, _AXES.index(name))


def _valuewise(emit: Callable[..., Any]) -> Callable[..., Any]:
    """A code generator that spreads every operand to the result's type, then calls `emit` for each register."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = zip(values, signature.args, strict=True)
        registers = [spread(context, builder, value, kind, signature.return_type) for value, kind in operands]
        return joined(builder, [emit(builder, *each) for each in zip(*registers, strict=True)])

    return generate


def _holds(builder: Any, condition: Any) -> Any:
    return builder.fcmp_ordered("!=", condition, ir.Constant(condition.type, None))


def _comparison(symbol: str) -> Callable[..., Any]:
    return _valuewise(lambda builder, left, right: builder.uitofp(builder.fcmp_ordered(symbol, left, right), left.type))


def _logic(combine: Callable[..., Any]) -> Callable[..., Any]:
    def emit(builder: Any, *operands: Any) -> Any:
        return builder.uitofp(combine(builder, *(_holds(builder, each) for each in operands)), operands[0].type)

    return _valuewise(emit)


def _llvm_function(name: str) -> Callable[..., Any]:
    def emit(builder: Any, value: Any) -> Any:
        suffix = f"v{value.type.count}f64" if isinstance(value.type, ir.VectorType) else "f64"
        function_type = ir.FunctionType(value.type, [value.type])
        return builder.call(cgutils.get_or_insert_function(builder.module, function_type, f"{name}.{suffix}"), [value])

    return emit


def _vector_result(*operands: Any) -> Any:
    known = all(isinstance(operand, VectorType | types.Number | types.Boolean) for operand in operands)
    return _joint_type(*operands) if known and _joint_type(*operands) != types.float64 else None


def _arithmetic(emit: Callable[..., Any], *flags: str) -> Callable[..., Any]:
    """The flags hold for packs only, since the rasteriser needs a plain quad's `a * b - b * a` to be exactly zero."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        flagged = functools.partial(emit, flags=flags if signature.return_type.is_wide else ())
        return _valuewise(flagged)(context, builder, signature, values)

    return generate


# LLVM may fuse a product with a sum, and drop the terms that a constant zero makes.
for _functions, _generate in (
    ((operator.add, operator.iadd), _arithmetic(ir.IRBuilder.fadd, "contract", "nsz")),
    ((operator.sub, operator.isub), _arithmetic(ir.IRBuilder.fsub, "contract", "nsz")),
    ((operator.mul, operator.imul), _arithmetic(ir.IRBuilder.fmul, "contract", "nsz", "nnan")),
    ((operator.truediv, operator.itruediv), _valuewise(ir.IRBuilder.fdiv)),
    ((operator.lt,), _comparison("<")),
    ((operator.le,), _comparison("<=")),
    ((operator.gt,), _comparison(">")),
    ((operator.ge,), _comparison(">=")),
    ((operator.eq,), _comparison("==")),
    ((operator.and_, operator.iand), _logic(ir.IRBuilder.and_)),
    ((operator.or_, operator.ior), _logic(ir.IRBuilder.or_)),
):
    for _function in _functions:
        type_callable(_function)(lambda context: lambda left, right: _vector_result(left, right))
        lower_builtin(_function, VectorType, VectorType)(_generate)
        for _plain in (types.Number, types.Boolean):
            lower_builtin(_function, VectorType, _plain)(_generate)
            lower_builtin(_function, _plain, VectorType)(_generate)

for _unary, _generate in (
    (operator.neg, _valuewise(ir.IRBuilder.fneg)),
    (operator.invert, _logic(ir.IRBuilder.not_)),
    (abs, _valuewise(_llvm_function("llvm.fabs"))),
):
    type_callable(_unary)(lambda context: lambda value: _vector_result(value))
    lower_builtin(_unary, VectorType)(_generate)


def _smaller(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", left, right), left, right)


def _larger(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


def primitive(definition: Callable[..., Any]) -> Callable[..., Any]:
    return intrinsic(definition)


@primitive
def minimum(typing: Any, left: Any, right: Any) -> Any:
    return _joint_type(left, right)(left, right), _valuewise(_smaller)


@primitive
def maximum(typing: Any, left: Any, right: Any) -> Any:
    return _joint_type(left, right)(left, right), _valuewise(_larger)


@primitive
def clamp(typing: Any, value: Any, low: Any, high: Any) -> Any:
    def emit(builder: Any, value: Any, low: Any, high: Any) -> Any:
        return _smaller(builder, _larger(builder, value, low), high)

    return _joint_type(value, low, high)(value, low, high), _valuewise(emit)


@primitive
def sqrt(typing: Any, value: Any) -> Any:
    return _joint_type(value)(value), _valuewise(_llvm_function("llvm.sqrt"))


@primitive
def floor(typing: Any, value: Any) -> Any:
    return _joint_type(value)(value), _valuewise(_llvm_function("llvm.floor"))


@primitive
def whole(typing: Any, value: Any) -> Any:
    """A number without its fraction, fit to be an index."""
    if value == LANES:
        return LANES(value), _valuewise(_llvm_function("llvm.trunc"))
    return types.intp(value), lambda context, builder, _, values: context.cast(builder, values[0], value, types.intp)


@primitive
def where(typing: Any, condition: Any, chosen: Any, otherwise: Any) -> Any:
    if condition == types.boolean and isinstance(chosen, types.Integer) and isinstance(otherwise, types.Integer):
        return types.intp(condition, types.intp, types.intp), lambda _, builder, __, values: builder.select(*values)

    def emit(builder: Any, condition: Any, chosen: Any, otherwise: Any) -> Any:
        return builder.select(_holds(builder, condition), chosen, otherwise)

    return _joint_type(condition, chosen, otherwise)(condition, chosen, otherwise), _valuewise(emit)


@primitive
def anywhere(typing: Any, condition: Any) -> Any:
    """Whether a condition holds for any car, so that a pack can skip what none of them needs."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if condition != LANES:
            return values[0]
        bits = builder.bitcast(_holds(builder, values[0]), ir.IntType(WIDTH))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(condition), generate


def _assemble(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    part_type = _part_type(signature.return_type)
    operands = [*zip(values, signature.args, strict=True), (ir.DoubleType()(0.0), types.float64)][:4]
    parts = [spread(context, builder, value, kind, part_type)[0] for value, kind in operands]
    return joined(builder, parts) if part_type == LANES else register_of(builder, parts, 4)


@primitive
def quad(typing: Any, x: Any, y: Any, z: Any, w: Any) -> Any:
    return _joint_type(QUAD, x, y, z, w)(x, y, z, w), _assemble


@primitive
def vec(typing: Any, x: Any, y: Any, z: Any) -> Any:
    return _joint_type(QUAD, x, y, z)(x, y, z), _assemble
