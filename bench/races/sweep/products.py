"""Matrix products of awkward shapes."""

from collections.abc import Iterator

from ..cases import Case, floats, label_of, node_case
from ..graphs import values


def cases() -> Iterator[Case]:
    for shapes in (
        ((50, 50), (50, 50)),
        ((200, 300), (300, 100)),
        ((512, 512), (512, 512)),
        ((12, 1, 64), (12, 64, 1001)),
        ((12, 1, 1001), (12, 1001, 64)),
        ((8, 100, 48), (8, 48, 100)),
        ((8, 100, 100), (8, 100, 48)),
        ((20000, 3), (3, 3)),
        ((20000, 3, 3), (20000, 3, 3)),
        ((5000, 4, 4), (5000, 4, 1)),
        ((1000, 16, 16), (1000, 16, 16)),
        ((500, 7, 5), (500, 5, 9)),
        ((3, 3), (3, 20000)),
        ((1000, 500), (500,)),
        ((2000, 256), (256, 2)),
        ((500,), (500, 1001)),
        ((4, 20000), (20000, 4)),
        ((500, 1), (1, 500)),
    ):
        yield node_case("MatMul", label_of(*shapes), [floats(*shape) for shape in shapes])
    for rows, depth, columns in ((1, 768, 3072), (8, 1024, 1000), (128, 384, 384), (4096, 64, 10)):
        label = f"{rows}x{depth} and weights of {columns}"
        yield node_case("MatMul", label, [floats(rows, depth)], [floats(depth, columns)])
        weights = [floats(columns, depth), floats(columns)]
        yield node_case("Gemm", label, [floats(rows, depth)], weights, transB=1)
    for rows, depth, columns in ((1, 384, 10000), (4, 384, 10000), (1, 2048, 1000), (32, 128, 999)):
        operands = [floats(rows, depth), floats(columns, depth)]
        label = f"{rows}x{depth} and {columns} transposed"
        yield node_case("Gemm", label, operands, transB=1)
        yield node_case("FusedMatMul", label, operands, domain="com.microsoft", transB=1)
    operands = [floats(300, 200), floats(300, 250), floats(200, 250)]
    yield node_case("Gemm", "scaled, A transposed", operands, transA=1, alpha=0.5, beta=2.0)
    for dtype in ("float64", "float16", "int32", "int64"):
        yield node_case("MatMul", dtype, [values(dtype, (130, 130)) for _ in "AB"])
