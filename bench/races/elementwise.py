"""Single elementwise operators on about 64K elements, each through a session."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from onnx import helper
from torch.nn import functional

from .graphs import Peer, node_race, values
from .race import Race, Settings

_COUNT = 65536
_values = partial(values, shape=(_COUNT,))

_MATH: dict[str, tuple[Peer, Peer]] = {
    "Exp": (torch.exp, np.exp),
    "Log": (torch.log, np.log),
    "Tanh": (torch.tanh, np.tanh),
    "Sin": (torch.sin, np.sin),
    "Cos": (torch.cos, np.cos),
    "Erf": (torch.erf, None),
    "Pow": (torch.pow, np.power),
    "Sigmoid": (torch.sigmoid, None),
    "Gelu": (functional.gelu, None),
    "Softplus": (functional.softplus, None),
    "Elu": (functional.elu, None),
    "Mish": (functional.mish, None),
}


def math_suite(settings: Settings) -> Iterator[Race]:
    for dtype, ops in (
        ("float32", list(_MATH)),
        ("float64", ["Exp", "Log", "Tanh", "Sin", "Erf", "Pow", "Sigmoid"]),
        ("float16", ["Exp", "Log", "Tanh", "Sigmoid", "Gelu"]),
    ):
        for op in ops:
            inputs = [_values(dtype, low=0.1 if op in ("Log", "Pow") else -5)]
            inputs += [_values(dtype, low=-3, high=3)] if op == "Pow" else []
            yield node_race(f"{op} {dtype}", op, inputs, *_MATH[op], settings)
    awkward = {
        "Sin of angles to 1e6": _values("float32", low=0, high=1e6),
        "Sigmoid of values to 100": _values("float32", low=-100, high=100),
        "Exp of a mask of -inf": np.minimum(_values("float32"), np.inf * _values("float32")),
    }
    for name, x in awkward.items():
        op = name.split()[0]
        yield node_race(name, op, [x], *_MATH[op], settings)


# Each has about as many elements in its result as the equal-shape cases.
_BROADCASTS = {
    "scalar": ((_COUNT,), ()),
    "row": ((256, 256), (256,)),
    "column": ((256, 256), (256, 1)),
    "per channel": ((1, 84, 28, 28), (84, 1, 1)),
    "per channel, 7x7": ((2, 668, 7, 7), (668, 1, 1)),
    "outer product": ((256, 1), (256,)),
    "inner run of 3": ((148, 148, 3), (3,)),
    "inner run of 7": ((9362, 7), (7,)),
    "column, run of 2": ((32768, 2), (32768, 1)),
    "column, run of 5": ((13107, 5), (13107, 1)),
    "alternating": ((16, 1, 16, 1), (16, 1, 16)),
}


def stream_suite(settings: Settings) -> Iterator[Race]:
    race = partial(node_race, settings=settings)
    a, b = _values("float32"), _values("float32")
    binary: dict[str, tuple[Peer, Peer]] = {
        "Add": (torch.add, np.add),
        "Mul": (torch.mul, np.multiply),
        "Div": (torch.div, np.divide),
        "Max": (torch.maximum, np.maximum),
        "Less": (torch.lt, np.less),
        "Equal": (torch.eq, np.equal),
    }
    for op, peers in binary.items():
        yield race(f"{op} float32", op, [a, b], *peers)
    for dtype in ("float16", "int64"):
        yield race(f"Add {dtype}", "Add", [_values(dtype), _values(dtype)], *binary["Add"])
    yield race("Relu float32", "Relu", [a], torch.relu, lambda x: np.maximum(x, 0))
    yield race("Where float32", "Where", [a > 0, a, b], torch.where, np.where)
    for dtype in ("int32", "int64"):
        operands = [_values(dtype, low=0, high=1e6), _values(dtype, low=1, high=1e3)]
        yield race(
            f"Div {dtype}",
            "Div",
            operands,
            partial(torch.div, rounding_mode="trunc"),
            np.floor_divide,
        )
    for source, target in (
        ("float32", "float16"),
        ("float32", "int32"),
        ("uint8", "float32"),
        ("int64", "float32"),
    ):
        code = helper.np_dtype_to_tensor_dtype(np.dtype(target))
        casts = (
            partial(torch.Tensor.to, dtype=getattr(torch, target)),
            partial(np.ndarray.astype, dtype=target),
        )
        yield race(
            f"Cast {source} to {target}",
            "Cast",
            [_values(source, low=0, high=200)],
            *casts,
            to=code,
        )
    for op, peers in {
        "And": (torch.logical_and, np.logical_and),
        "Xor": (torch.logical_xor, np.logical_xor),
    }.items():
        yield race(f"{op} bool", op, [a > 0, b > 0], *peers)
    yield race(
        "Mul, outer product",
        "Mul",
        [values("float32", shape) for shape in ((1365, 1), (48,))],
        *binary["Mul"],
    )
    yield race(
        "Mod float32 of large values", "Mod", [1e7 * a, np.abs(b) + 1], torch.fmod, np.fmod, fmod=1
    )
    for name, shapes in _BROADCASTS.items():
        yield race(
            f"Add, {name}", "Add", [values("float32", shape) for shape in shapes], *binary["Add"]
        )
    mask = values("float32", (74, 74)) > 0
    yield race(
        "Where, three-way",
        "Where",
        [mask, values("float32", (12, 74, 74)), values("float32", ())],
        torch.where,
        np.where,
    )
