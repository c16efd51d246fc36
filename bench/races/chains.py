"""Runs of elementwise nodes that match no pattern. Each is written once, for ONNX and PyTorch."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from onnx import NodeProto, TensorProto, helper

from .graphs import graph_race, values
from .race import Array, Race, Settings

# Takes a function that applies an operator by name, two matrices, and a row.
Chain = Callable[[Callable[..., Any], Any, Any, Any], Any]

_CHAINS: dict[str, Chain] = {
    "arithmetic": lambda f, x, y, _: f(
        "Sub", f("Mul", f("Add", f("Mul", x, y), x), f("Sub", x, y)), f("Abs", y)
    ),
    "polynomial": lambda f, x, *_: f(
        "Add", f("Mul", f("Add", f("Mul", f("Add", f("Mul", x, 0.3), 0.7), x), -1.5), x), 2.0
    ),
    "gate": lambda f, x, y, _: f(
        "Add", f("Mul", f("Sigmoid", f("Add", x, y)), f("Tanh", f("Sub", x, y))), y
    ),
    "select": lambda f, x, y, _: f(
        "Mul", f("Where", f("Greater", x, y), f("Sub", x, y), f("Neg", f("Add", x, 0.5))), y
    ),
    "broadcast": lambda f, x, y, row: f(
        "Max", f("Add", f("Relu", f("Mul", f("Sub", x, row), row)), y), f("Neg", x)
    ),
    "distance": lambda f, x, y, _: f(
        "Exp",
        f(
            "Neg",
            f(
                "Div",
                f("Sqrt", f("Add", f("Mul", x, x), f("Mul", y, y))),
                f("Add", f("Abs", x), 1.0),
            ),
        ),
    ),
    "mixed types": lambda f, x, y, _: f(
        "Add", f("Mul", f("Cast", f("And", f("Less", x, y), f("Greater", x, -1.0))), x), y
    ),
}
_IN_TORCH = {"Max": torch.maximum, "And": torch.logical_and, "Cast": torch.Tensor.float}


def _in_torch(op: str, *operands: Any) -> Any:
    return (_IN_TORCH.get(op) or getattr(torch, op.lower()))(*operands)


def _race(name: str, chain: Chain, rows: int, settings: Settings) -> Race:
    nodes: list[NodeProto] = []
    constants: dict[str, Array] = {}

    def add_node(op: str, *operands: str | float) -> str:
        constants.update(
            {str(v): np.array(v, np.float32) for v in operands if isinstance(v, float)}
        )
        attributes: dict[str, Any] = {"to": TensorProto.FLOAT} if op == "Cast" else {}
        nodes.append(
            helper.make_node(op, list(map(str, operands)), [f"v{len(nodes)}"], **attributes)
        )
        return str(nodes[-1].output[0])

    chain(add_node, "x", "y", "row")
    shapes = {"x": (rows, 256), "y": (rows, 256), "row": (256,)}
    feed = {key: values("float32", shape) for key, shape in shapes.items()}
    peers = (lambda x, y, row, *_: chain(_in_torch, x, y, row)), None
    return graph_race(name, nodes, feed, constants, peers, settings)


def suite(settings: Settings) -> Iterator[Race]:
    for size, rows in {"64K": 256, "8M": 32768}.items():
        for name, chain in _CHAINS.items():
            yield _race(f"{name}, {size}", chain, rows, settings)
