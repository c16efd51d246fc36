"""Operators on bytes and on 4-bit weights."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from ..cases import Case, floats, integers, node_case
from ..race import Array

_microsoft = partial(node_case, domain="com.microsoft")
_SCALE = np.float32(0.02)
_UNSIGNED = [_SCALE, np.uint8(128)]
_SIGNED = [_SCALE, np.int8(0)]


def _codes(*shape: int) -> Array:
    return integers(256, *shape, dtype="uint8")


def _weights(*shape: int) -> Array:
    """Normally distributed, as trained weights with one scale are."""
    return np.asarray(20 * sum(floats(*shape) for _ in range(6))).astype(np.int8)


def _products() -> Iterator[Case]:
    for rows, depth, columns in ((128, 384, 1536), (1, 1024, 1000), (3136, 32, 24)):
        label = f"{rows}x{depth}x{columns}"
        a, x, b = _codes(rows, depth), floats(rows, depth), _weights(depth, columns)
        yield node_case("MatMulInteger", label, [a], [b, _UNSIGNED[1]])
        yield node_case("QLinearMatMul", label, [a], [*_UNSIGNED, b, *_SIGNED, *_UNSIGNED])
        yield _microsoft("QGemm", label, [a], [*_UNSIGNED, b, *_SIGNED, None, *_UNSIGNED])
        yield _microsoft("MatMulIntegerToFloat", label, [a], [b, _SCALE, _SCALE, _UNSIGNED[1]])
        yield _microsoft("DynamicQuantizeMatMul", label, [x], [b, _SCALE])
        blocks = [_codes(columns, depth // 32, 16), np.abs(floats(columns, depth // 32))]
        yield _microsoft("MatMulNBits", label, [x], blocks, K=depth, N=columns, block_size=32)
    for image, shape, group in (
        ((64, 56, 56), (64, 64, 3, 3), 1),
        ((3, 112, 112), (32, 3, 3, 3), 1),
        ((96, 56, 56), (96, 1, 3, 3), 96),
    ):
        label = f"{image[0]} to {shape[0]} in {group} groups"
        a, b = _codes(1, *image), _weights(*shape)
        window: dict[str, Any] = {"pads": [1] * 4, "group": group}
        yield node_case("QLinearConv", label, [a], [*_UNSIGNED, b, *_SIGNED, *_UNSIGNED], **window)
        yield node_case("ConvInteger", label, [a], [_codes(*shape), *[_UNSIGNED[1]] * 2], **window)


def cases() -> Iterator[Case]:
    yield from _products()
    image, codes = floats(1, 64, 56, 56), _codes(1, 64, 56, 56)
    by_channel = [np.full(64, value) for value in _UNSIGNED]
    for domain in ("", "com.microsoft"):
        for label, parameters in (("by tensor", _UNSIGNED), ("by channel", by_channel)):
            label += ", Microsoft's" * bool(domain)
            yield node_case("QuantizeLinear", label, [image], parameters, domain=domain, axis=1)
            yield node_case("DequantizeLinear", label, [codes], parameters, domain=domain, axis=1)
    yield node_case("DynamicQuantizeLinear", "64x56x56", [image], outputs=3)
    for op in ("QLinearAdd", "QLinearMul"):
        yield _microsoft(op, "64x56x56", [codes], [*_UNSIGNED, codes, *_UNSIGNED * 2])
    for op, attributes in (
        ("QLinearSigmoid", {}),
        ("QLinearLeakyRelu", {"alpha": 0.1}),
        ("QLinearSoftmax", {"axis": -1, "opset": 13}),
        ("QLinearGlobalAveragePool", {"channels_last": 0}),
        ("QLinearAveragePool", {"kernel_shape": [2, 2], "strides": [2, 2]}),
    ):
        yield _microsoft(op, "64x56x56", [codes], _UNSIGNED * 2, **attributes)
    name, nodes, _, constants = _microsoft(
        "QLinearConcat",
        "64x56x56",
        [],
        [*_UNSIGNED, *[codes, 2 * _SCALE, _UNSIGNED[1]] * 2],
        axis=1,
    )
    yield Case(name, nodes, {"w2": constants.pop("w2")}, constants)
    name, nodes, _, constants = _microsoft(
        "GatherBlockQuantized",
        "128 of 5000x384",
        [],
        [_codes(5000, 192), integers(5000, 128), np.abs(floats(5000, 12))],
        block_size=32,
    )
    yield Case(name, nodes, {"w1": constants.pop("w1")}, constants)
