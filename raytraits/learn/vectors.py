"""A vector operation for Numba kernels, whose own loops are half as fast on rows this short."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import int32_t
from numba.extending import intrinsic

LANES = 16
VECTOR = ir.VectorType(ir.FloatType(), LANES)


@intrinsic  # type: ignore[untyped-decorator]
def add_scaled(_: Any, target: Any, at: Any, source: Any, start: Any, scale: Any) -> Any:
    """target.flat[at:][:LANES] += scale * source.flat[start:][:LANES], with no check of bounds."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def address(kind: Any, array: Any, offset: Any) -> Any:
            data = context.make_array(kind)(context, builder, array).data
            return builder.bitcast(builder.gep(data, [offset]), VECTOR.as_pointer())

        into, added = address(target, *arguments[:2]), address(source, *arguments[2:4])
        scales = VECTOR(None)
        for lane in range(LANES):
            scales = builder.insert_element(scales, arguments[4], int32_t(lane))
        product = builder.fmul(scales, builder.load(added, align=4), flags=["contract"])
        total = builder.fadd(builder.load(into, align=4), product, flags=["contract"])
        builder.store(total, into, align=4)

    if all(array.dtype == types.float32 and array.layout == "C" for array in (target, source)):
        return types.void(target, types.intp, source, types.intp, types.float32), generate
    return None
