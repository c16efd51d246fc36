"""Matrix products, and the operators that work along an axis."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from .graphs import node_race, values
from .race import Array, Race, Settings


def matmul_suite(settings: Settings) -> Iterator[Race]:
    def race(label: str, a: tuple[int, ...], b: tuple[int, ...], dtype: str = "float32") -> Race:
        name = f"{label} {'x'.join(map(str, a))} by {'x'.join(map(str, b))}"
        operands = [values(dtype, a), values(dtype, b)]
        fed = 1 if label == "weights" else 2
        return node_race(
            name, "MatMul", operands[:fed], torch.matmul, np.matmul, settings, operands[fed:]
        )

    for n in (32, 64, 128, 256, 512, 1024):
        yield race("square", (n, n), (n, n))
    for weights in ((384, 1536), (768, 3072)):
        for rows in (1, 4, 16, 128):
            yield race("weights", (rows, weights[0]), weights)
    for m, k, n in ((50, 50, 50), (97, 211, 131), (333, 777, 555), (1000, 500, 1), (1, 768, 768)):
        yield race("odd", (m, k), (k, n))
    for heads, length, width in ((12, 128, 32), (12, 197, 64)):
        yield race("heads", (heads, length, width), (heads, width, length))
        yield race("heads", (heads, length, length), (heads, length, width))
    for n in (3, 8):
        yield race("tiny", (4096, n, n), (4096, n, n))
    yield race("tiny", (20000, 3), (3, 3))
    yield race("tiny", (1000, 16, 16), (1000, 16, 16))
    yield race("heads", (12, 1, 64), (12, 64, 1001))
    yield race("heads", (8, 100, 48), (8, 48, 100))
    for queries, depth, documents in ((1, 384, 10000), (4, 384, 10000), (1, 2048, 1000)):
        yield node_race(
            f"transposed {queries}x{depth} by {documents}x{depth}",
            "Gemm",
            [values("float32", (queries, depth)), values("float32", (documents, depth))],
            functional.linear,
            lambda a, b: a @ b.T,
            settings,
            transB=1,
        )
    for n in (64, 512):
        yield race("float64", (n, n), (n, n), "float64")


_LAYOUTS = {
    "long rows": ((100, 1000), 1),
    "rows of 64": ((1600, 64), 1),
    "rows of 10": ((10000, 10), 1),
    "rows of 3": ((33333, 3), 1),
    "outer axis": ((320, 320), 0),
    "short middle axis": ((9000, 4, 3), 1),
    "middle axis": ((32, 64, 49), 1),
}
_PERMUTATIONS = {
    "matrix": ((320, 320), (1, 0)),
    "pixels to planes": ((183, 183, 3), (2, 0, 1)),
    "planes to pixels": ((3, 183, 183), (1, 2, 0)),
    "heads": ((1, 128, 12, 64), (0, 2, 1, 3)),
    "keys": ((1, 128, 12, 64), (0, 2, 3, 1)),
}


def _along_axis(layout: str, x: Array, axis: int, settings: Settings) -> Iterator[Race]:
    def on_data(function: Any, **keywords: Any) -> Any:
        return lambda data, *_: function(data, **keywords)

    for op, peers in {"ReduceSum": (torch.sum, np.sum), "ReduceMax": (torch.amax, np.max)}.items():
        calls = on_data(peers[0], dim=axis), on_data(peers[1], axis=axis)
        yield node_race(
            f"{op}, {layout}", op, [x], *calls, settings, [np.array([axis])], keepdims=0
        )
    calls = partial(torch.argmax, dim=axis), partial(np.argmax, axis=axis)
    yield node_race(f"ArgMax, {layout}", "ArgMax", [x], *calls, settings, axis=axis, keepdims=0)
    yield node_race(
        f"Softmax, {layout}",
        "Softmax",
        [x],
        partial(torch.softmax, dim=axis),
        None,
        settings,
        axis=axis,
    )
    if axis == x.ndim - 1:
        yield node_race(
            f"LayerNorm, {layout}",
            "LayerNormalization",
            [x],
            lambda data, scale, bias: functional.layer_norm(data, scale.shape, scale, bias, 0.1),
            None,
            settings,
            [values("float32", x.shape[-1:]) for _ in range(2)],
            epsilon=0.1,
        )


def rows_suite(settings: Settings) -> Iterator[Race]:
    for layout, (shape, axis) in _LAYOUTS.items():
        yield from _along_axis(layout, values("float32", shape), axis, settings)
    for name, shape in {"middle axis": (32, 64, 49), "short middle axis": (9000, 4, 3)}.items():
        peers = (lambda x, _: torch.cumsum(x, 1)), (lambda x, _: np.cumsum(x, 1))
        yield node_race(
            f"CumSum, {name}", "CumSum", [values("float32", shape)], *peers, settings, [np.array(1)]
        )
    for name, (dims, order) in _PERMUTATIONS.items():
        yield node_race(
            f"Transpose, {name}",
            "Transpose",
            [values("float32", dims)],
            lambda x, order=order: x.permute(order).contiguous(),
            lambda x, order=order: x.transpose(order).copy(),
            settings,
            perm=order,
        )
