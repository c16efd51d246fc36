"""ONNX Runtime's names, so that moving from it is a change of import."""

import enum
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from . import _native

Provider = str | tuple[str, object]

_CPU = "CPUExecutionProvider"
# ONNX Runtime spells all other types as lanewise does.
_RENAMED_TYPES = {"float32": "float", "float64": "double"}
_SPELLINGS = {
    "tensor": "{}",
    "sequence": "seq({})",
    "optional tensor": "optional({})",
    "optional sequence": "optional(seq({}))",
}


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class SessionOptions:
    """Only these two settings have an effect. Any other may be set, and is ignored."""

    intra_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL

    def add_session_config_entry(self, key: str, value: str) -> None:
        """Ignored: these tune ONNX Runtime's own internals."""


@dataclass
class RunOptions:
    """Stops a run with CancelledError: after `timeout` seconds, or once any thread sets
    `terminate` to True."""

    timeout: float | None = None
    terminate: bool = False


@dataclass(frozen=True)
class NodeArg:
    """An input or output. A dimension is a number, a symbol, or None."""

    name: str
    type: str
    shape: list[int | str | None]

    @classmethod
    def _from_native(cls, description: "_native.Description") -> Self:
        name, kind, code, dims = description
        element = _native.type_name(code)
        tensor = f"tensor({_RENAMED_TYPES.get(element, element)})"
        return cls(name, _SPELLINGS[kind].format(tensor), dims or [])


@dataclass(frozen=True)
class ModelMetadata:
    custom_metadata_map: dict[str, str]


def get_available_providers() -> list[str]:
    return [_CPU]


def get_device() -> str:
    return "CPU"


def warn_of_other_providers(providers: Sequence[Provider]) -> None:
    names = [provider if isinstance(provider, str) else provider[0] for provider in providers]
    if others := [name for name in names if name != _CPU]:
        warnings.warn(f"lanewise runs on the CPU, and ignores {', '.join(others)}", stacklevel=3)
