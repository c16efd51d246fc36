"""Small graphs with their inputs, which the suites `assorted` and `sweep` race."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from onnx import NodeProto, TensorProto, helper

from .graphs import values
from .race import Array


class Case(NamedTuple):
    name: str
    nodes: list[NodeProto]
    feed: dict[str, Array]
    constants: dict[str, Array]


def floats(*shape: int, spread: float = 1) -> Array:
    return values("float32", shape, -spread, spread)


def integers(limit: int, *shape: int, dtype: str = "int64") -> Array:
    return values(dtype, shape, 0, limit)


def label_of(*shapes: Sequence[int]) -> str:
    return " and ".join("x".join(map(str, shape)) or "scalar" for shape in shapes)


def node_case(
    op: str,
    label: str,
    fed: Sequence[Array],
    constants: Sequence[Any] = (),
    outputs: int = 1,
    **attributes: Any,
) -> Case:
    """One node, whose inputs are `fed` and then `constants`. A None there omits that input."""
    feed = {f"x{i}": value for i, value in enumerate(fed)}
    names = ["" if value is None else f"w{i}" for i, value in enumerate(constants)]
    weights = {
        name: np.asarray(value) for name, value in zip(names, constants, strict=True) if name
    }
    results = ["y", *(f"y{i}" for i in range(1, outputs))]
    node = helper.make_node(op, [*feed, *names], results, **attributes)
    return Case(f"{op} {label}", [node], feed, weights)


def body(nodes: list[NodeProto], inputs: str, outputs: str) -> Any:
    """A subgraph of float32 tensors, whose names are single letters."""

    def infos(names: str) -> list[Any]:
        return [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names]

    return helper.make_graph(nodes, "body", infos(inputs), infos(outputs))
