"""What a session tells of its model, in ONNX Runtime's spelling."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from .. import _native

Dimension = int | str | None

# ONNX Runtime spells all other types as lanewise does.
_RENAMED_TYPES = {"float32": "float", "float64": "double"}
_SPELLINGS = {
    "tensor": "{}",
    "sequence": "seq({})",
    "optional tensor": "optional({})",
    "optional sequence": "optional(seq({}))",
}


@dataclass(frozen=True)
class NodeArg:
    """An input or output. A dimension is a number, a symbol, or None."""

    name: str
    type: str
    shape: list[Dimension]


@dataclass(frozen=True)
class ModelMetadata:
    custom_metadata_map: dict[str, str]
    producer_name: str = ""
    graph_name: str = ""
    domain: str = ""
    description: str = ""
    graph_description: str = ""
    version: int = 0


def spell_type(kind: str, code: int) -> str:
    element = _native.type_name(code)
    return _SPELLINGS[kind].format(f"tensor({_RENAMED_TYPES.get(element, element)})")


def describe(
    values: Sequence["_native.Description"], fixed_symbols: Mapping[str, int]
) -> list[NodeArg]:
    def fix(dim: Dimension) -> Dimension:
        return fixed_symbols.get(dim, dim) if isinstance(dim, str) else dim

    return [
        NodeArg(name, spell_type(kind, code), list(map(fix, dims or [])))
        for name, kind, code, dims in values
    ]


def outputs_with_inferred_shapes(session: _native.Session) -> list["_native.Description"]:
    """The outputs as the model declares them, with inference filling in what it leaves open."""
    # Inference names an open dimension after the input that it comes from, as in "x[0]".
    origins = {
        f"{name}[{axis}]": dim
        for name, _, _, dims in session._inputs()
        for axis, dim in enumerate(dims or [])
    }

    def merge(declared: Dimension, inferred: Dimension) -> Dimension:
        if isinstance(inferred, str):
            inferred = origins.get(inferred)
        if isinstance(inferred, int) and not isinstance(declared, int):
            return inferred
        return inferred if declared is None else declared

    outputs = []
    for (name, kind, code, dims), (*_, inferred) in zip(
        session._outputs(), session._inferred_outputs(), strict=True
    ):
        if inferred is not None and (dims is None or len(dims) == len(inferred)):
            dims = list(map(merge, dims or [None] * len(inferred), inferred))
        outputs.append((name, kind, code, dims))
    return outputs
