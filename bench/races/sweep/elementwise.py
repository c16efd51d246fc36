"""Elementwise operators: cases that follow from a signature, and awkward shapes and values."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from onnx import defs, helper

from ..cases import Case, floats, label_of, node_case
from ..graphs import values
from ..race import Array
from .windows import between_convs

_TYPES = ("float32", "float64", "float16", "int32", "int64", "uint8", "bool")
_COUNT = 60_000
# Ranges within which each function is finite.
_DOMAINS = {"Acos": (-1, 1), "Asin": (-1, 1), "Atanh": (-0.99, 0.99), "Acosh": (1, 9)}
_POSITIVE = ("Log", "Sqrt", "Pow", "Div", "Mod", "Reciprocal", "BitShift")
_ATTRIBUTES: dict[str, dict[str, Any]] = {"Mod": {"fmod": 1}, "BitShift": {"direction": "LEFT"}}


def _operand(op: str, dtype: str, *shape: int) -> Array:
    if dtype == "bool":
        return floats(*shape) > 0
    positive = op in _POSITIVE or dtype == "uint8"
    return values(dtype, shape, *_DOMAINS.get(op, (1 if positive else -5, 5)))


def from_signature(domain: str, op: dict[str, Any], opset: int) -> Iterator[Case]:
    """`op` is a registry entry. Gives nothing unless it is unary or binary elementwise."""
    name, relations = op["name"], " ".join(op["relations"])
    if domain or not defs.has(name):
        return
    schema = defs.get_schema(name)
    needs = {key for key, attribute in schema.attributes.items() if attribute.required}
    attributes = _ATTRIBUTES.get(name, {})
    if needs - attributes.keys():
        return
    if "broadcast_shape(inputs, outputs)" in relations and schema.min_input <= 2:
        arity = 2
    elif "same_shape(input 0, output 0)" in relations and schema.min_input == 1:
        arity = 1
    else:
        return
    versions = [version for version in op["versions"] if version["since"] <= opset]
    types = [dtype for dtype in _TYPES if dtype in versions[-1]["types"]]
    shapes = [(dtype, (_COUNT,)) for dtype in types] + [(types[0], (3, 100, 3001))]
    for dtype, shape in shapes:
        operands = [_operand(name, dtype, *shape) for _ in range(arity)]
        yield node_case(name, f"{dtype} {label_of(shape)}", operands, **attributes)
    if arity == 2:
        operands = [_operand(name, types[0], *shape) for shape in ((200, 300), (300,))]
        yield node_case(name, f"{types[0]} by a row", operands, **attributes)


def _broadcasts() -> Iterator[Case]:
    for shapes in (
        ((256, 1), (256,)),
        ((1000, 1), (48,)),
        ((64, 1), (2000,)),
        ((8, 1, 64), (8, 100, 1)),
        ((20000, 3), (20000, 1)),
        ((1, 12, 128, 128), (1, 1, 1, 128)),
        ((1, 96, 28, 28), (96, 1, 1)),
        ((1, 960, 7, 7), (1, 960, 1, 1)),
        ((300, 400, 3), (3,)),
    ):
        yield node_case("Mul", label_of(*shapes), [floats(*shape) for shape in shapes])
    mask = np.tril(np.ones((128, 128), bool))
    yield node_case("Where", "mask of -inf", [mask, floats(12, 128, 128)], [np.float32(-np.inf)])
    for dtype in ("float32", "int64", "uint8"):
        operands = [_operand("Where", kind, _COUNT) for kind in ("bool", dtype, dtype)]
        yield node_case("Where", dtype, operands)
    image = floats(1, 32, 56, 56)
    slopes = node_case("PRelu", "by channel", [image], [floats(32, 1, 1)])
    yield from (slopes, between_convs(slopes))
    yield node_case("Clip", "to 0 and 6", [6 * image], [np.float32(0), np.float32(6)])
    yield node_case("Sum", "of five", [floats(_COUNT) for _ in range(5)])
    for op in ("Sigmoid", "HardSwish", "LeakyRelu", "Gelu"):
        yield between_convs(node_case(op, "32x56x56", [image]))
    for exponent in (2, 3, 0.5, -1, 1.7):
        base = _operand("Pow", "float32", _COUNT)
        yield node_case("Pow", f"to {exponent}", [base], [np.float32(exponent)])


def _awkward_values() -> Iterator[Case]:
    for op in ("Sin", "Cos", "Tan"):
        for spread in (1e4, 1e6, 1e9):
            yield node_case(op, f"of angles to {spread:.0e}", [floats(_COUNT, spread=spread)])
    with_nan = floats(_COUNT)
    with_nan[::1000] = np.nan
    masked = np.where(floats(_COUNT) > 0, floats(_COUNT), np.float32(-np.inf))
    for op in ("Exp", "Sigmoid", "Tanh", "Erf", "Gelu", "Softplus", "Elu"):
        yield node_case(op, "of values to 80", [floats(_COUNT, spread=80)])
        yield node_case(op, "of values near -100", [floats(_COUNT, spread=5) - 100])
        yield node_case(op, "with a NaN", [with_nan])
    yield node_case("Exp", "of a mask of -inf", [masked])
    sparse = np.maximum(floats(_COUNT), 0)
    yield node_case("Log", "with zeros", [sparse])
    yield node_case("Pow", "with zeros", [sparse], [np.float32(0.3)])
    yield node_case("Pow", "of negative bases", [floats(_COUNT)], [np.float32(4)])
    for spread in (1e7, 1e12):
        operands = [floats(_COUNT, spread=spread), np.abs(floats(_COUNT)) + 0.5]
        yield node_case("Mod", f"of values to {spread:.0e}", operands, fmod=1)
    large = [values("int64", (_COUNT,), 1, limit) for limit in (1e18, 1e6)]
    yield node_case("Mod", "of large int64", large)
    yield node_case("Div", "of large int64", large)


def _casts() -> Iterator[Case]:
    for other in _TYPES[1:]:
        for source, target in (("float32", other), (other, "float32")):
            code = helper.np_dtype_to_tensor_dtype(np.dtype(target))
            operand = _operand("Log", source, _COUNT)
            yield node_case("Cast", f"{source} to {target}", [operand], to=code)
    yield node_case("CastLike", "int64", [floats(_COUNT)], [np.int64(0)])


def cases() -> Iterator[Case]:
    for group in (_broadcasts, _awkward_values, _casts):
        yield from group()
