"""ONNX Runtime's names, so that moving from it is a change of import."""

import enum
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from . import _native

Provider = str | tuple[str, object]

_CPU = "CPUExecutionProvider"
_TYPE_NAMES = {
    1: "float", 2: "uint8", 3: "int8", 4: "uint16", 5: "int16", 6: "int32", 7: "int64", 9: "bool",
    10: "float16", 11: "double", 12: "uint32", 13: "uint64", 16: "bfloat16",
}  # fmt: skip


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
        name, code, dims = description
        return cls(name, f"tensor({_TYPE_NAMES[code]})", dims or [])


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
