"""Packs: `WIDTH` records that a kernel reads and writes as if they were one, with a record in each lane.

Where `car` is a pack, `car.steering` is `Lanes` and `load(car.velocity)` is a quad of them. Where it is one record,
they are a number and a plain quad. The records stay where they are, so any cars can share a pack, whatever their race.
A record may fill several lanes, which is how a pack of fewer cars is padded.
"""

import operator
from typing import Any, cast

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    infer_getattr,
    lower_builtin,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    type_callable,
)

from gt_race_env.kernels.lanes import (
    INDEX,
    LANES,
    QUAD,
    WIDE_QUAD,
    WIDTH,
    joined,
    primitive,
    register_of,
    shuffle,
    spread,
)

type Pack = Any  # or one record

_BYTE_POINTER = ir.IntType(8).as_pointer()
_ROW = 4  # doubles that are read from a record at once


class _PackType(types.Type):
    """A pointer for each lane, to a record or to an array field of one."""

    def __init__(self, item: Any) -> None:
        self.item = item
        super().__init__(name=f"Pack({item})")

    @property
    def mangling_args(self) -> tuple[str, tuple[Any, ...]]:
        return "Pack", (self.item,)


@register_model(_PackType)
class _PackModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, ir.ArrayType(_BYTE_POINTER, WIDTH))


def _pointers(builder: Any, pack: Any, offset: int = 0) -> list[Any]:
    return [builder.gep(builder.extract_value(pack, lane), [INDEX(offset)]) for lane in range(WIDTH)]


def _read(builder: Any, pointer: Any, kind: Any) -> Any:
    return builder.load(builder.bitcast(pointer, kind.as_pointer()), align=1)


def _write(builder: Any, pointer: Any, value: Any) -> None:
    builder.store(value, builder.bitcast(pointer, value.type.as_pointer()), align=1)


def _interleave(builder: Any, a: Any, b: Any, run: int) -> tuple[Any, Any]:
    """One stage of a transposition: the even runs of two registers in turn, and the odd ones."""
    even = [
        place + WIDTH * source
        for start in range(0, WIDTH, 2 * run)
        for source in (0, 1)
        for place in range(start, start + run)
    ]
    return shuffle(builder, a, b, even), shuffle(builder, a, b, [place + run for place in even])


def _transposed(builder: Any, registers: list[Any]) -> list[Any]:
    """Transpose each 4 × 4 block of four registers."""
    a, b, c, d = registers
    (a, b), (c, d) = _interleave(builder, a, b, run=1), _interleave(builder, c, d, run=1)
    (x, z), (y, w) = _interleave(builder, a, c, run=2), _interleave(builder, b, d, run=2)
    return [x, y, z, w]


def _read_rows(builder: Any, pointers: list[Any], element: Any) -> list[Any]:
    """Four neighbouring numbers from each pointer, as four registers. LLVM drops the work for any that go unused."""
    rows = [_read(builder, pointer, ir.VectorType(element, _ROW)) for pointer in pointers]
    if WIDTH > _ROW:
        rows = [shuffle(builder, rows[lane], rows[lane + _ROW], list(range(WIDTH))) for lane in range(_ROW)]
    return _transposed(builder, rows)


def _write_rows(builder: Any, pointers: list[Any], registers: list[Any], count: int) -> None:
    halves = _transposed(builder, registers)
    for lane, pointer in enumerate(pointers):
        half, start = halves[lane % _ROW], lane // _ROW * _ROW
        _write(builder, pointer, shuffle(builder, half, half, list(range(start, start + count))))


def _as_doubles(builder: Any, register: Any) -> Any:
    doubles = ir.VectorType(ir.DoubleType(), register.type.count)
    if isinstance(register.type.element, ir.IntType):
        return builder.sitofp(register, doubles)
    return register if register.type == doubles else builder.fpext(register, doubles)


def _whole_lanes(builder: Any, lanes: Any) -> list[Any]:
    numbers = builder.fptosi(lanes, ir.VectorType(INDEX, WIDTH))  # every processor can convert to 32 bits
    return [builder.extract_element(numbers, INDEX(lane)) for lane in range(WIDTH)]


@infer_getattr
class _Fields(AttributeTemplate):
    key = _PackType

    def generic_resolve(self, pack: Any, name: str) -> Any:  # type: ignore[override]
        if not isinstance(pack.item, types.Record) or name not in pack.item.fields:
            return None
        field = pack.item.typeof(name)
        return _PackType(field) if isinstance(field, types.Record | types.NestedArray) else LANES


@lower_getattr_generic(_PackType)
def _read_field(context: Any, builder: Any, pack: Any, value: Any, name: str) -> Any:
    field, offset = pack.item.typeof(name), pack.item.offset(name)
    if isinstance(field, types.Record | types.NestedArray):
        return cgutils.pack_array(builder, _pointers(builder, value, offset))
    element = context.get_data_type(field)
    if not isinstance(field, types.Float):
        numbers = [_read(builder, pointer, element) for pointer in _pointers(builder, value, offset)]
        if field.name.endswith("64"):
            numbers = [builder.trunc(number, INDEX) for number in numbers]
        return _as_doubles(builder, register_of(builder, numbers, WIDTH))
    # Fields in one row share their loads and half of their shuffles, once LLVM has merged the repeats.
    size = field.bitwidth // 8
    start = min(offset - offset % (size * _ROW), pack.item.size - size * _ROW)
    return _as_doubles(
        builder, _read_rows(builder, _pointers(builder, value, start), element)[(offset - start) // size]
    )


@lower_setattr_generic(_PackType)
def _write_field(context: Any, builder: Any, signature: Any, values: Any, name: str) -> None:
    record, (pack, lanes) = signature.args[0].item, values
    field, kind = record.typeof(name), cast(Any, types.float64)
    if isinstance(field, types.Float):
        numbers = [builder.extract_element(lanes, INDEX(lane)) for lane in range(WIDTH)]
    else:
        numbers, kind = _whole_lanes(builder, lanes), types.int32
    for pointer, number in zip(_pointers(builder, pack, record.offset(name)), numbers, strict=True):
        _write(builder, pointer, context.get_value_as_data(builder, field, context.cast(builder, number, kind, field)))


@type_callable(operator.getitem)
def _indexed_type(context: Any) -> Any:
    def resolve(items: Any, index: Any) -> Any:
        if index == LANES and isinstance(items, types.Array) and items.ndim == 1:
            return _PackType(items.dtype) if isinstance(items.dtype, types.Record) else LANES
        return items if index == LANES and isinstance(items, _PackType) else None

    return resolve


@lower_builtin(operator.getitem, types.Array, LANES)
def _look_up(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """Each lane's item of a contiguous array."""
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    places = [builder.gep(data, [index]) for index in _whole_lanes(builder, values[1])]
    if signature.return_type == LANES:
        return _as_doubles(builder, register_of(builder, [builder.load(place) for place in places], WIDTH))
    return cgutils.pack_array(builder, [builder.bitcast(place, _BYTE_POINTER) for place in places])


@lower_builtin(operator.getitem, _PackType, LANES)
def _step_along(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """A pack stands for arrays too: it points at the first record of each lane's own."""
    steps = _whole_lanes(builder, builder.fmul(values[1], values[1].type(float(signature.return_type.item.size))))
    starts = _pointers(builder, values[0])
    return cgutils.pack_array(builder, [builder.gep(start, [step]) for start, step in zip(starts, steps, strict=True)])


@primitive
def pack_of(typing: Any, records: Any, indices: Any, first: Any) -> Any:
    """The records at `indices[first : first + WIDTH]` of a contiguous array, which is counted through all its axes."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data, listed = (context.make_array(signature.args[at])(context, builder, values[at]).data for at in (0, 1))
        listed = builder.gep(listed, [values[2]])
        places = [builder.gep(data, [builder.load(builder.gep(listed, [INDEX(lane)]))]) for lane in range(WIDTH)]
        return cgutils.pack_array(builder, [builder.bitcast(place, _BYTE_POINTER) for place in places])

    return _PackType(records.dtype)(records, indices, types.intp), generate


def _field_slots(context: Any, builder: Any, field: Any, value: Any) -> list[Any]:
    data = context.make_array(field)(context, builder, value).data
    return [builder.gep(data, [INDEX(place)]) for place in range(field.nitems)]


@primitive
def load(typing: Any, field: Any) -> Any:
    """Read a record's field of three or four floats. A pack's field of three must not be last in its record."""

    def from_pack(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        rows = _read_rows(builder, _pointers(builder, values[0]), ir.DoubleType())
        return joined(builder, [*rows[: field.item.nitems], rows[0].type(None)][:4])

    def from_record(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        numbers = [builder.load(slot) for slot in _field_slots(context, builder, field, values[0])]
        return _as_doubles(builder, register_of(builder, numbers, 4))  # LLVM makes one load of these

    return (WIDE_QUAD(field), from_pack) if isinstance(field, _PackType) else (QUAD(field), from_record)


@primitive
def store(typing: Any, field: Any, value: Any) -> Any:
    """Write a record's field of three or four floats."""

    def to_pack(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        registers = spread(context, builder, values[1], value, WIDE_QUAD)
        _write_rows(builder, _pointers(builder, values[0]), registers, field.item.nitems)
        return context.get_dummy_value()

    def to_record(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        for place, slot in enumerate(_field_slots(context, builder, field, values[0])):
            number = builder.extract_element(values[1], INDEX(place))
            builder.store(context.cast(builder, number, types.float64, field.dtype), slot)
        return context.get_dummy_value()

    return types.void(field, value), to_pack if isinstance(field, _PackType) else to_record
