"""SessionOptions and RunOptions. Any attribute may be set; docs/onnxruntime.md says which count."""

import enum
import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NoReturn

from ..errors import InvalidArgumentError, UnsupportedError


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(enum.IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


class _Options:
    """What both kinds of options have: a logger's settings, and entries named by strings."""

    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""

    @cached_property
    def _entries(self) -> dict[str, str]:
        return {}

    def _add_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def _get_entry(self, key: str) -> str:
        if key not in self._entries:
            raise InvalidArgumentError(f"the options have no entry {key!r}")
        return self._entries[key]


class SessionOptions(_Options):
    """ONNX Runtime's settings for a session, with its defaults."""

    intra_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    enable_profiling: bool = False
    profile_file_prefix: str = "onnxruntime_profile_"
    # A session warns if this is set, since lanewise writes no model.
    optimized_model_filepath: str = ""

    # These tune ONNX Runtime's internals, and are ignored.
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    inter_op_num_threads: int = 0
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True

    @classmethod
    def _from_any(cls, options: object) -> "SessionOptions":
        """The options themselves, or a copy of the attributes of ONNX Runtime's own."""
        if isinstance(options, cls):
            return options
        copy = cls()
        for name in cls.__annotations__:
            setattr(copy, name, getattr(options, name, getattr(copy, name)))
        return copy

    add_session_config_entry = _Options._add_entry
    get_session_config_entry = _Options._get_entry

    @cached_property
    def _fixed_symbols(self) -> dict[str, int]:
        return {}

    @cached_property
    def _files(self) -> dict[bytes, bytes]:
        return {}

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        """Show `size` for that symbol in get_inputs and get_outputs. Runs may still use any."""
        self._fixed_symbols[name] = size

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int) -> None:
        warnings.warn(f"lanewise leaves dimensions denoted {denotation} free", stacklevel=2)

    def add_external_initializers_from_files_in_memory(
        self, names: Sequence[str], buffers: Sequence[Any], lengths: Sequence[int]
    ) -> None:
        """Give the files of external data, for a model that is loaded from bytes."""
        for name, buffer, length in zip(names, buffers, lengths, strict=True):
            self._files[os.fsencode(name)] = bytes(memoryview(buffer).cast("B")[:length])

    def register_custom_ops_library(self, path: str) -> None:
        warnings.warn(f"lanewise does not load the custom operators in {path}", stacklevel=2)

    def add_initializer(self, name: object, value: object) -> NoReturn:
        """An error and not a warning, because ignoring the value would change results."""
        raise UnsupportedError(f"lanewise cannot replace {name!r} in a model's initializers")

    add_external_initializers = add_initializer


@dataclass
class RunOptions(_Options):
    """Stops a run with CancelledError: after `timeout` seconds, or once any thread sets
    `terminate` to True."""

    timeout: float | None = None
    terminate: bool = False
    only_execute_path_to_fetches: bool = False

    add_run_config_entry = _Options._add_entry
    get_run_config_entry = _Options._get_entry
