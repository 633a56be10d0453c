"""The rasteriser's inner loop: a run of samples in one register."""

from typing import Any

from llvmlite import ir
from numba.core import types

from gt_race_env.kernels.lanes import INDEX, primitive, register_of, shuffle

PAINTS = 256
RUN = 8  # samples
_SAMPLES = ir.VectorType(INDEX, RUN)


@primitive
def paint_run(typing: Any, canvas: Any, start: Any, count: Any, nearness: Any, step: Any, paint: Any) -> Any:
    """Paint those of the first `count` samples of a run at which the face is the nearest so far.

    `start` is counted through the whole canvas, and `nearness` grows by `step` a sample. All the run must be writable.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(canvas)(context, builder, values[0]).data
        place = builder.bitcast(builder.gep(data, [values[1]]), _SAMPLES.as_pointer())
        registers = (register_of(builder, [number], 1) for number in values[2:])
        counts, firsts, steps, paints = (shuffle(builder, each, each, [0] * RUN) for each in registers)
        along, old = _SAMPLES(list(range(RUN))), builder.load(place, align=4)
        new = builder.add(firsts, builder.mul(steps, along))
        new = builder.or_(builder.and_(new, _SAMPLES([-PAINTS] * RUN)), paints)
        nearer = builder.and_(builder.icmp_signed("<", along, counts), builder.icmp_signed(">", new, old))
        builder.store(builder.select(nearer, new, old), place, align=4)
        return context.get_dummy_value()

    return types.void(canvas, types.intp, *[types.int32] * 4), generate
