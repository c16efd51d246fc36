"""A model built in code."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import DTypeLike

from . import _native
from .arguments import Array, plain_attributes

# A value's name, an array that becomes a constant, or None for an omitted input.
Operand = str | Array | None


class Graph:
    """Values have names, as in ONNX. Nodes are checked by InferenceSession or `check`.

    graph = Graph()
    x = graph.add_input("x", np.float32, ["batch", 16])
    graph.add_output(graph.apply("Relu", graph.apply("MatMul", x, weights)))
    """

    def __init__(self, opset: int = _native.newest_opset) -> None:
        self._native = _native.Graph(opset)

    def import_domain(self, domain: str, version: int) -> None:
        """Domains other than ONNX's have version 1 unless they are imported."""
        self._native.import_domain(domain, version)

    def add_input(
        self, name: str, dtype: DTypeLike, shape: Sequence[int | str | None] | None = None
    ) -> str:
        """A dimension is a number, a symbol, or None. Without a shape, even the rank is open."""
        dims = None
        if shape is not None:
            dims = [-1 if dim is None or isinstance(dim, str) else dim for dim in shape]
        symbols = [dim if isinstance(dim, str) else "" for dim in shape or ()]
        return self._native.add_input(name, _native.type_code(dtype), dims, symbols)

    def add_constant(self, value: Array, name: str = "") -> str:
        """Copy the array, and return its name, which is made up if none is given."""
        return self._native.add_constant(value, name)

    def apply(self, op_type: str, *inputs: Operand, domain: str = "", **attributes: Any) -> str:
        """Add a node with one output, and return that output's name."""
        return self._native.apply(op_type, self._names(inputs), _plain(attributes), domain)

    def add_node(
        self,
        op_type: str,
        inputs: Sequence[Operand],
        outputs: Sequence[str],
        domain: str = "",
        **attributes: Any,
    ) -> None:
        """An attribute may be another Graph, which may use this one's values."""
        self._native.add_node(op_type, self._names(inputs), outputs, _plain(attributes), domain)

    def add_output(self, name: str) -> None:
        self._native.add_output(name)

    def _names(self, inputs: Sequence[Operand]) -> list[str]:
        return [
            "" if value is None else value if isinstance(value, str) else self.add_constant(value)
            for value in inputs
        ]


def _plain(attributes: dict[str, Any]) -> dict[str, object]:
    return {
        name: value._native if isinstance(value, Graph) else value
        for name, value in plain_attributes(attributes).items()
    }
