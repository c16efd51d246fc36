"""Operators that work along an axis: reductions, normalisations, running totals and ranks."""

from collections.abc import Iterator

import numpy as np

from ..cases import Case, floats, label_of, node_case
from ..graphs import values
from .windows import between_convs

_LAYOUTS = (
    ((100, 1000), 1),
    ((12500, 8), 1),
    ((320, 320), 0),
    ((32, 64, 49), 1),
    ((9000, 4, 3), 1),
)
_REDUCTIONS = ("Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "LogSum", "LogSumExp", "SumSquare")


def _along_axes() -> Iterator[Case]:
    for shape, axis in _LAYOUTS:
        x = 1 + floats(*shape, spread=0.05)
        label = f"{label_of(shape)} along {axis}"
        for name in _REDUCTIONS:
            yield node_case(f"Reduce{name}", label, [x], [[axis]])
        for op in ("ArgMax", "ArgMin", "Softmax", "LogSoftmax", "Hardmax", "LpNormalization"):
            yield node_case(op, label, [x], axis=axis)
        yield node_case("CumSum", label, [x], [axis])
        yield node_case("TopK", f"3 of {label}", [x], [[3]], outputs=2, axis=axis)
    for dtype in ("float64", "float16", "int32", "int64"):
        x = values(dtype, (200, 500))
        for op in ("ReduceSum", "ReduceMax", "CumSum"):
            yield node_case(op, dtype, [x], [1 if op == "CumSum" else [1]])
        yield node_case("ArgMax", dtype, [x], axis=1)
    yield node_case("ReduceSum", "of everything", [floats(1000, 1000)])
    yield node_case("ReduceMean", "over two axes apart", [floats(16, 64, 196)], [[0, 2]])
    yield node_case("CumSum", "in reverse", [floats(100, 1000)], [1], reverse=1, exclusive=1)
    yield node_case("CumSum", "16x512x256 along 1", [floats(16, 512, 256)], [1])
    for shape, k in (((1, 50000), 1), ((1, 50000), 50), ((1, 20000), 1000), ((2000, 64), 8)):
        yield node_case("TopK", f"{k} of {label_of(shape)}", [floats(*shape)], [[k]], outputs=2)
    scores = np.where(np.tri(128, dtype=bool), floats(12, 128, 128), np.float32(-np.inf))
    for op in ("Softmax", "LogSoftmax"):
        yield node_case(op, "under a mask of -inf", [scores])
        yield node_case(op, "of values to 100", [floats(100, 1000, spread=100)])
        yield node_case(op, "1x50000", [floats(1, 50000)])


def _normalizations() -> Iterator[Case]:
    for rows, length in ((128, 768), (3136, 96), (10000, 8), (1, 4096)):
        x, weights, label = (
            floats(rows, length),
            [floats(length), floats(length)],
            f"{rows}x{length}",
        )
        yield node_case("LayerNormalization", label, [x], weights)
        for op in ("RMSNormalization", "SimplifiedLayerNormalization"):
            yield node_case(op, label, [x], weights[:1])
        for op, count in (("SkipLayerNormalization", 2), ("SkipSimplifiedLayerNormalization", 1)):
            yield node_case(op, label, [x[None], x[None]], weights[:count], domain="com.microsoft")
    for shape in ((1, 64, 56, 56), (2, 512, 7, 7), (1, 128, 1000), (256, 512)):
        x, label = floats(*shape), label_of(shape)
        affine = [floats(shape[1]), floats(shape[1])]
        statistics = [floats(shape[1]), 2 + floats(shape[1])]
        found = [node_case("BatchNormalization", label, [x], affine + statistics)]
        if len(shape) > 2:
            found.append(node_case("InstanceNormalization", label, [x], affine))
            found.append(node_case("GroupNormalization", label, [x], affine, num_groups=32))
        yield from found
        yield from map(between_convs, found if shape[1] == 64 else [])


def cases() -> Iterator[Case]:
    yield from _along_axes()
    yield from _normalizations()
