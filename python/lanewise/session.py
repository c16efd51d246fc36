"""Running whole models."""

import os
import pickle
from collections.abc import Sequence
from io import FileIO
from pathlib import Path
from typing import Any, Protocol

from . import _native, compat
from .compat import GraphOptimizationLevel, ModelMetadata, NodeArg, Provider, SessionOptions


class _Message(Protocol):
    def SerializeToString(self) -> bytes: ...


ModelSource = str | os.PathLike[str] | bytes | bytearray | memoryview | _Message

_PICKLE_FORMAT = 3
# Each format adds settings at the end. These stand in for those that an older pickle lacks,
# whatever the environment says.
_SETTINGS_OF_OLD_PICKLES = (None, None, True, False, None, True, False, True, "exact")
# A session keeps a copy of a model file up to this size, and so pickles even if the file is gone.
# A larger one is read again, since keeping it would hold the weights twice.
_MOST_KEPT_BYTES = 1 << 20


class _SourceFile:
    """A file that a session was loaded from, as it was then.

    If `confined`, only that very file is read again, wherever links on its path now lead.
    """

    def __init__(self, path: bytes, confined: bool) -> None:
        self._path = path
        self._confined = confined
        self._contents = None
        # A bare descriptor, since a file object's system calls slow a small model's load.
        descriptor = self._open()
        try:
            self._version = self._version_of(descriptor)
            if (size := self._version[0]) <= _MOST_KEPT_BYTES:
                self._contents = os.read(descriptor, size)
            else:
                self._path = os.path.realpath(path)
        finally:
            os.close(descriptor)

    def _open(self) -> int:
        # Without O_NONBLOCK, a named pipe in the file's place would hang here.
        return os.open(self._path, os.O_RDONLY | os.O_NONBLOCK)

    def _version_of(self, descriptor: int) -> tuple[int, ...]:
        status = os.fstat(descriptor)
        identity = (status.st_dev, status.st_ino) if self._confined else ()
        return status.st_size, status.st_mtime_ns, *identity

    def read(self) -> bytes:
        if self._contents is not None:
            return self._contents
        path = Path(os.fsdecode(self._path))
        if path.is_file():
            with FileIO(self._open()) as file:
                if self._version_of(file.fileno()) == self._version:
                    return file.read()
        raise pickle.PicklingError(f"{path} was changed or removed after the session loaded it")


class InferenceSession(_native.Session):
    """A model, ready to run. Any number of threads may run it at once.

    `threads` is the most that one run uses; by default, as many as the process may. `isa` is one
    of `available_isas()`; by default, the best. `optimize=False` runs the graph as it is written.
    `memory_limit` is the most bytes of weights, buffers and results; by default, the machine's
    or the cgroup's. `winograd=False` computes 3 x 3 convolutions directly: slower, and more exact.
    `confine_external_data=True` refuses external data that links lead out of the model's folder.
    `cpu_features=False` keeps to the ISA's own instructions, without those such as VNNI.
    `precision="fast"` computes products in scaled int16; the default is LANEWISE_PRECISION's, or
    else "exact".
    The keyword arguments from `sess_options` on are ONNX Runtime's, and as there, a SessionOptions
    and the providers may come second and third.

    A pickle holds the model and its weights, so it loads on a machine that has neither.
    """

    def __init__(
        self,
        path_or_bytes: ModelSource,
        threads: int | SessionOptions | None = None,
        isa: str | Sequence[Provider] | None = None,
        optimize: bool = True,
        *,
        flush_to_zero: bool = False,
        memory_limit: int | None = None,
        winograd: bool = True,
        confine_external_data: bool = False,
        cpu_features: bool = True,
        precision: str | None = None,
        sess_options: SessionOptions | None = None,
        providers: Sequence[Provider] | None = None,
        provider_options: object = None,
    ) -> None:
        if isinstance(threads, SessionOptions):
            threads, sess_options = None, threads
        if isa is not None and not isinstance(isa, str):
            isa, providers = None, isa
        if providers:
            compat.warn_of_other_providers(providers)
        if sess_options is not None:
            threads = threads or sess_options.intra_op_num_threads
            optimize &= (
                sess_options.graph_optimization_level != GraphOptimizationLevel.ORT_DISABLE_ALL
            )
        self._settings: tuple[Any, ...] = (
            threads,
            isa,
            optimize,
            flush_to_zero,
            memory_limit,
            winograd,
            confine_external_data,
            cpu_features,
            _native.default_precision() if precision is None else precision,
        )

        if isinstance(path_or_bytes, (str, os.PathLike)):
            self._load_file(os.fsencode(path_or_bytes), confine_external_data)
        elif isinstance(path_or_bytes, (bytes, bytearray, memoryview)):
            self._load_bytes(bytes(path_or_bytes), {})
        elif hasattr(path_or_bytes, "SerializeToString"):
            self._load_bytes(path_or_bytes.SerializeToString(), {})
        else:
            raise TypeError(
                f"expected a path, bytes or a ModelProto, not {type(path_or_bytes).__name__}"
            )

    def _load_file(self, path: bytes, confined: bool) -> None:
        super().__init__(path, _native.Options(*self._settings))
        self._model: bytes | _SourceFile = _SourceFile(path, confined)
        folder = path[: path.rfind(b"/") + 1]
        self._files: dict[bytes, bytes | _SourceFile] = {
            name: _SourceFile(folder + name, confined) for name in self._external_files()
        }

    def _load_bytes(self, model: bytes, files: dict[bytes, bytes]) -> None:
        super().__init__(model, files, _native.Options(*self._settings))
        self._model, self._files = model, dict(files)

    def __getstate__(self) -> dict[str, Any]:
        def read(source: bytes | _SourceFile) -> bytes:
            return source if isinstance(source, bytes) else source.read()

        files = {name: read(source) for name, source in self._files.items()}
        return {
            "format": _PICKLE_FORMAT,
            "model": read(self._model),
            "files": files,
            "settings": self._settings,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["format"] > _PICKLE_FORMAT:
            raise pickle.UnpicklingError("this session was pickled by a newer lanewise")
        self._settings = (*state["settings"], *_SETTINGS_OF_OLD_PICKLES[len(state["settings"]) :])
        self._load_bytes(state["model"], state["files"])

    def get_inputs(self) -> list[NodeArg]:
        return list(map(NodeArg._from_native, self._inputs()))

    def get_overridable_initializers(self) -> list[NodeArg]:
        """The inputs that have a default."""
        return list(map(NodeArg._from_native, self._optional_inputs()))

    def get_outputs(self) -> list[NodeArg]:
        return list(map(NodeArg._from_native, self._outputs()))

    def get_modelmeta(self) -> ModelMetadata:
        return ModelMetadata(self._metadata())

    def get_providers(self) -> list[str]:
        return compat.get_available_providers()
