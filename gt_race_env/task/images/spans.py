"""The rasteriser's inner loops: a run of samples in one register."""

from typing import Any

from llvmlite import ir
from numba.core import types

from gt_race_env.kernels.lanes import INDEX, primitive, register_of, shuffle

PAINTS = 256
RUN = 8  # samples
_SAMPLES = ir.VectorType(INDEX, RUN)


def _run_at(context: Any, builder: Any, array_type: Any, array: Any, start: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [start]), _SAMPLES.as_pointer())


@primitive
def has_only(typing: Any, samples: Any, start: Any, paint: Any) -> Any:
    """Whether every sample of a run has this paint."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        run = builder.load(_run_at(context, builder, samples, *values[:2]), align=4)
        paints = register_of(builder, [values[2]], 1)
        paints = shuffle(builder, paints, paints, [0] * RUN)
        others = builder.icmp_signed("!=", builder.and_(run, _SAMPLES([PAINTS - 1] * RUN)), paints)
        return builder.icmp_signed("==", builder.bitcast(others, ir.IntType(RUN)), ir.IntType(RUN)(0))

    return types.boolean(samples, types.intp, types.int32), generate


@primitive
def paint_run(typing: Any, canvas: Any, start: Any, count: Any, nearness: Any, step: Any, paint: Any) -> Any:
    """Paint those of the first `count` samples of a run at which the face is the nearest so far.

    `start` is counted through the whole canvas, and `nearness` grows by `step` a sample. All the run must be writable.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        place = _run_at(context, builder, canvas, *values[:2])
        registers = (register_of(builder, [number], 1) for number in values[2:])
        counts, firsts, steps, paints = (shuffle(builder, each, each, [0] * RUN) for each in registers)
        along, old = _SAMPLES(list(range(RUN))), builder.load(place, align=4)
        new = builder.add(firsts, builder.mul(steps, along))
        new = builder.or_(builder.and_(new, _SAMPLES([-PAINTS] * RUN)), paints)
        # Not a select, which LLVM would make a masked store: some processors take ten times as long over one.
        new = builder.and_(new, builder.sext(builder.icmp_signed("<", along, counts), _SAMPLES))
        builder.store(builder.select(builder.icmp_signed(">", new, old), new, old), place, align=4)
        return context.get_dummy_value()

    return types.void(canvas, types.intp, *[types.int32] * 4), generate
