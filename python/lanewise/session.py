"""Running whole models."""

import os
import pickle
import warnings
from collections.abc import Sequence
from typing import Any, Protocol

from . import _native, stand_in
from .compat.environment import Provider, check_providers
from .compat.options import GraphOptimizationLevel, SessionOptions
from .compat.session import CompatibleSession
from .context import Context, Settings
from .errors import InvalidArgumentError
from .graph import Graph
from .source_file import SourceFile


class _Message(Protocol):
    def SerializeToString(self) -> bytes: ...


ModelSource = str | os.PathLike[str] | bytes | bytearray | memoryview | _Message | Graph

# Each format adds settings at the end. An older pickle gets their defaults, and exact precision
# whatever the environment says.
_PICKLE_FORMAT = 3
_SETTINGS_OF_OLD_PICKLES = Settings(precision="exact")
# Keyword arguments of ONNX Runtime's constructor that only concern its internals.
_IGNORED_ARGUMENTS = {"disabled_optimizers", "enable_fallback", "read_config_from_model"}


def _native_source(model: ModelSource, options: SessionOptions | None) -> "_native.Source":
    if isinstance(model, (str, os.PathLike)):
        return os.fsencode(model)
    if isinstance(model, Graph):
        return model._native
    if isinstance(model, (bytes, bytearray, memoryview)):
        contents = bytes(model)
    elif hasattr(model, "SerializeToString"):
        contents = model.SerializeToString()
    else:
        kind = type(model).__name__
        raise TypeError(f"expected a path, bytes, a ModelProto or a Graph, not {kind}")
    if options is None:
        return contents, b"", {}
    folder = options._entries.get("session.model_external_initializers_file_folder_path", "")
    return contents, os.fsencode(folder), dict(options._files)


def check(model: ModelSource) -> list[str]:
    """Each operator, type and attribute that the model needs and lanewise lacks."""
    return _native.problems_of(_native_source(model, None))


def _with_session_options(settings: Settings, options: SessionOptions) -> Settings:
    disabled = int(options.graph_optimization_level) == GraphOptimizationLevel.ORT_DISABLE_ALL
    flushes = options._entries.get("session.set_denormal_as_zero") == "1"
    return settings._replace(
        threads=settings.threads or options.intra_op_num_threads or None,
        optimize=settings.optimize and not disabled,
        flush_to_zero=settings.flush_to_zero or flushes,
    )


def _reject_arguments(names: set[str]) -> None:
    message = f"InferenceSession has no argument {', '.join(sorted(names))}"
    # ONNX Runtime ignores them, so programs that were written for it may pass some.
    if not stand_in.is_active():
        raise TypeError(message)
    warnings.warn(message, stacklevel=3)


class InferenceSession(CompatibleSession):
    """A model, ready to run. Any number of threads may run it at once.

    `threads` is the most that one run uses; by default, as many as the process may. `isa` is one
    of `available_isas()`; by default, the best. `optimize=False` runs the graph as it is written.
    `memory_limit` is the most bytes of weights, buffers and results; by default, the machine's
    or the cgroup's. `winograd=False` computes 3 x 3 convolutions directly: slower, and more exact.
    `confine_external_data=True` refuses external data that links lead out of the model's folder.
    `cpu_features=False` keeps to the ISA's own instructions, without those such as VNNI.
    `precision="fast"` computes products in scaled int16; the default is LANEWISE_PRECISION's, or
    else "exact".
    A `context` gives all of these settings, and shares its threads and weights with other sessions.
    The keyword arguments from `sess_options` on are ONNX Runtime's, and as there, the first three
    may follow the model by position.

    A pickle holds the model and its weights, so it loads on a machine that has neither.
    """

    def __init__(
        self,
        path_or_bytes: ModelSource,
        threads: int | SessionOptions | None = None,
        isa: str | Sequence[Provider] | None = None,
        optimize: bool | list[Any] | tuple[Any, ...] | None = True,
        *,
        flush_to_zero: bool = False,
        memory_limit: int | None = None,
        winograd: bool = True,
        confine_external_data: bool = False,
        cpu_features: bool = True,
        precision: str | None = None,
        context: Context | None = None,
        sess_options: SessionOptions | None = None,
        providers: Sequence[Provider] | None = None,
        provider_options: object = None,
        **others: object,
    ) -> None:
        if isinstance(threads, SessionOptions):
            threads, sess_options = None, threads
        if isa is not None and not isinstance(isa, str):
            isa, providers = None, isa
        if optimize is None or isinstance(optimize, (list, tuple)):
            optimize, provider_options = True, optimize or provider_options
        if unknown := others.keys() - _IGNORED_ARGUMENTS:
            _reject_arguments(unknown)
        if providers:
            check_providers(providers, provider_options)
        settings = Settings(
            threads,
            isa,
            optimize,
            flush_to_zero,
            memory_limit,
            winograd,
            confine_external_data,
            cpu_features,
            precision,
        )
        if sess_options is not None:
            sess_options = SessionOptions._from_any(sess_options)
            settings = _with_session_options(settings, sess_options)
        if context is not None and settings != Settings():
            raise InvalidArgumentError("a session with a context takes its settings from that")
        self._settings = settings.resolved() if context is None else context._settings
        self._load(_native_source(path_or_bytes, sess_options), context)
        if sess_options is not None:
            self._follow(sess_options)

    def _load(self, source: "_native.Source", context: Context | None) -> None:
        """Load the model, and remember where a pickle can get it from."""
        super().__init__(source, context or _native.Options(*self._settings))
        confined = self._settings.confine_external_data
        self._model: bytes | SourceFile | None = None
        given: dict[bytes, bytes] = {}
        if isinstance(source, bytes):
            self._model = SourceFile(source, confined)
            folder = source[: source.rfind(b"/") + 1]
        elif isinstance(source, tuple):
            self._model, folder, given = source
            folder += b"/"
        else:
            return
        self._files = {
            name: given[name] if name in given else SourceFile(folder + name, confined)
            for name in self._external_files()
        }

    def __getstate__(self) -> dict[str, Any]:
        def read(source: bytes | SourceFile) -> bytes:
            return source if isinstance(source, bytes) else source.read()

        if self._model is None:
            raise pickle.PicklingError("a session that was built from a Graph has no ONNX file")
        files = {name: read(source) for name, source in self._files.items()}
        return {
            "format": _PICKLE_FORMAT,
            "model": read(self._model),
            "files": files,
            "settings": tuple(self._settings),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["format"] > _PICKLE_FORMAT:
            raise pickle.UnpicklingError("this session was pickled by a newer lanewise")
        stored = state["settings"]
        self._settings = Settings._make((*stored, *_SETTINGS_OF_OLD_PICKLES[len(stored) :]))
        self._load((state["model"], b"", state["files"]), None)
