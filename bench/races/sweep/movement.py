"""Operators that move, pick or create elements."""

from collections.abc import Iterator

import numpy as np
from onnx import numpy_helper

from ..cases import Case, floats, integers, label_of, node_case
from .windows import between_convs


def _rearrangements() -> Iterator[Case]:
    for shape, order in (
        ((500, 500), (1, 0)),
        ((1, 64, 56, 56), (0, 2, 3, 1)),
        ((1, 300, 400, 3), (0, 3, 1, 2)),
        ((1, 4, 300, 300), (0, 2, 3, 1)),
        ((2, 128, 12, 64), (0, 2, 1, 3)),
        ((1, 2, 58, 28, 28), (0, 2, 1, 3, 4)),
        ((5000, 4, 4), (0, 2, 1)),
        ((8, 7, 8, 7, 96), (0, 2, 1, 3, 4)),
    ):
        label = f"{label_of(shape)} to {''.join(map(str, order))}"
        yield node_case("Transpose", label, [floats(*shape)], perm=order)
    yield node_case(
        "Transpose", "of bytes", [integers(256, 480, 640, 3, dtype="uint8")], perm=(2, 0, 1)
    )
    for shape, axis, parts in (
        ((1, 64, 56, 56), 1, 2),
        ((12, 128, 64), 2, 2),
        ((30000, 1), 1, 2),
        ((20000, 1), 1, 4),
        ((8400, 2), 1, 3),
        ((5000, 5), 1, 2),
        ((1, 64), 0, 100),
    ):
        label = f"{parts} of {label_of(shape)} along {axis}"
        operands = [floats(*shape) for _ in range(parts)]
        yield node_case("Concat", label, operands, axis=axis)
        whole = np.concatenate(operands, axis)
        yield node_case("Split", label, [whole], outputs=parts, axis=axis, num_outputs=parts)
    for label, shape, bounds in (
        ("of rows", (1000, 256), ([100], [900], [0])),
        ("of half rows", (12, 128, 64), ([32], [64], [2])),
        ("of a column", (30000, 4), ([2], [3], [1])),
        ("of every other pixel", (1, 3, 320, 320), ([0, 0], [320, 320], [2, 3], [2, 2])),
        ("in reverse", (300, 400), ([-1], [-401], [1], [-1])),
    ):
        yield node_case("Slice", label, [floats(*shape)], bounds)
    for image, side in (((3, 224, 224), 2), ((32, 56, 56), 2), ((1, 320, 320), 4)):
        label = f"{label_of(image)} by {side}"
        yield node_case("SpaceToDepth", label, [floats(1, *image)], blocksize=side)
    for image, side in (((12, 128, 128), 2), ((27, 96, 96), 3), ((256, 32, 32), 4)):
        for mode in ("DCR", "CRD"):
            label = f"{label_of(image)} by {side} {mode}"
            yield node_case("DepthToSpace", label, [floats(1, *image)], blocksize=side, mode=mode)
    shuffle = node_case(
        "DepthToSpace", "64x40x40", [floats(1, 64, 40, 40)], blocksize=2, mode="CRD"
    )
    yield between_convs(shuffle)
    for mode in ("constant", "reflect", "edge", "wrap"):
        for shape in ((1, 32, 56, 56), (1, 512, 7, 7)):
            pads = [[0, 0, 2, 2] * 2]
            case = node_case("Pad", f"{mode} {label_of(shape)}", [floats(*shape)], pads, mode=mode)
            yield from [case, between_convs(case)][: 2 if shape[1] == 32 else 1]
    x = floats(64, 1, 1000)
    for op, constants in (("Reshape", [[-1, 500]]), ("Squeeze", [[1]]), ("Unsqueeze", [[0]])):
        yield node_case(op, "64x1x1000", [x], constants)
    yield node_case("Flatten", "64x1x1000", [x])


def _picks() -> Iterator[Case]:
    shape: tuple[int, ...]
    for shape, axis, count in (
        ((30000, 384), 0, 128),
        ((50000,), 0, 50000),
        ((8400, 4), 0, 3000),
        ((200, 1000), 1, 300),
        ((20000, 6), 1, 2),
    ):
        operands = [floats(*shape), integers(shape[axis], count)]
        yield node_case("Gather", f"{count} of {label_of(shape)} along {axis}", operands, axis=axis)
    for shape, axis in (((200, 500), 1), ((200, 500), 0), ((16, 64, 100), 1), ((20000, 4), 1)):
        label = f"{label_of(shape)} along {axis}"
        operands = [floats(*shape), floats(*shape).argsort(axis), floats(*shape)]
        yield node_case("GatherElements", label, operands[:2], axis=axis)
        yield node_case("ScatterElements", label, operands, axis=axis)
        yield node_case("ScatterElements", f"{label}, adding", operands, axis=axis, reduction="add")
    yield node_case("Scatter", label, operands, axis=axis)
    for shape, depth in (((300, 300), 2), ((5000, 64), 1), ((100, 100, 4), 2)):
        data, label = floats(*shape), f"{label_of(shape)} by {depth} indices"
        chosen = floats(*shape[:depth]).ravel().argsort()[:3000]
        places = np.column_stack(np.unravel_index(chosen, shape[:depth]))
        operands = [data, places, floats(3000, *shape[depth:])]
        yield node_case("GatherND", label, operands[:2])
        yield node_case("ScatterND", label, operands)
        yield node_case("ScatterND", f"{label}, adding", operands, reduction="add")
    operands = [floats(1, 8, 512, 64), floats(1, 8, 1, 64), np.array([100])]
    yield node_case("TensorScatter", "one token", operands)
    for share in (0.5, 0.01):
        mask = np.abs(floats(300, 300)) < share
        yield node_case("NonZero", f"{share} of 300x300", [mask])
        yield node_case("Compress", f"{share} of 300x300", [floats(300, 300), mask.ravel()])
    yield node_case("Compress", "rows", [floats(2000, 64), floats(2000) > 0], axis=0)


def _creation() -> Iterator[Case]:
    for dtype in ("int64", "float32"):
        for count in (512, 100_000, 1_000_000):
            bounds = [np.array(value, dtype) for value in (0, count, 1)]
            yield node_case("Range", f"{count} {dtype}", bounds)
    one = numpy_helper.from_array(np.ones(1, np.float32))
    yield node_case("ConstantOfShape", "300x400", [np.array([300, 400])], value=one)
    for shape, repeats in (((1, 768), (128, 1)), ((20000, 1), (1, 4)), ((4, 1, 8192), (1, 4, 1))):
        label = f"{label_of(shape)} by {label_of(repeats)}"
        yield node_case("Tile", label, [floats(*shape)], [repeats])
        yield node_case("Expand", label, [floats(*shape)], [repeats])
    yield node_case("Tile", "of rows of 3", [floats(10000, 3)], [[1, 4]])
    for count, depth in ((100, 1000), (20000, 5)):
        constants = [depth, np.array([0, 1], np.float32)]
        yield node_case("OneHot", f"{count} of {depth}", [integers(depth, count)], constants)
    yield node_case("EyeLike", "300x300", [floats(300, 300)])
    for shape in ((512, 512), (2000, 8, 8)):
        yield node_case("Trilu", label_of(shape), [floats(*shape)])


def cases() -> Iterator[Case]:
    for group in (_rearrangements, _picks, _creation):
        yield from group()
