"""The methods of ONNX Runtime's InferenceSession, on top of the native session's `run`."""

import warnings
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property
from typing import Any

from .. import _native
from .descriptions import ModelMetadata, NodeArg, describe, outputs_with_inferred_shapes
from .environment import CPU, Provider, check_providers
from .options import SessionOptions
from .profiler import Profiler
from .values import IOBinding, OrtValue


class CompatibleSession(_native.Session):
    _profiling_start_time_ns = 0
    # Writes the profile, once: when asked, or else when the session or the process ends.
    _write_profile: Callable[[], str | None] | None = None

    @cached_property
    def _sess_options(self) -> SessionOptions:
        return SessionOptions()

    @cached_property
    def _background(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(self.threads, "lanewise")

    @cached_property
    def _merged_outputs(self) -> list["_native.Description"]:
        return outputs_with_inferred_shapes(self)

    def _follow(self, options: SessionOptions) -> None:
        """Apply those of the options that do not affect loading."""
        self._sess_options = options
        if path := options.optimized_model_filepath:
            warnings.warn(f"lanewise ignores optimized_model_filepath={path!r}", stacklevel=3)
        if options.enable_profiling:
            profiler = Profiler(options.profile_file_prefix, self._steps())
            self._profiling_start_time_ns = profiler.start_time_ns
            self._write_profile = weakref.finalize(self, profiler.write)
            self._profile_to(profiler.record)

    def get_inputs(self) -> list[NodeArg]:
        return describe(self._inputs(), self._sess_options._fixed_symbols)

    def get_overridable_initializers(self) -> list[NodeArg]:
        """The inputs that have a default."""
        return describe(self._optional_inputs(), self._sess_options._fixed_symbols)

    def get_outputs(self) -> list[NodeArg]:
        """Dimensions that the model leaves open are inferred where they can be."""
        return describe(self._merged_outputs, self._sess_options._fixed_symbols)

    def get_modelmeta(self) -> ModelMetadata:
        return ModelMetadata(self._metadata(), *self._description())

    def get_session_options(self) -> SessionOptions:
        return self._sess_options

    def get_providers(self) -> list[str]:
        return [CPU]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {CPU: {}}

    def set_providers(
        self, providers: Sequence[Provider] | None = None, provider_options: object = None
    ) -> None:
        check_providers(providers or [], provider_options)

    def disable_fallback(self) -> None:
        """Has no effect, since there is only one provider."""

    enable_fallback = disable_fallback

    def run_async(
        self,
        output_names: Iterable[str] | None,
        input_feed: Mapping[str, object],
        callback: Callable[[list[Any], Any, str], object],
        user_data: object,
        run_options: object = None,
    ) -> None:
        """Run on another thread, which then calls callback(results, user_data, error message)."""
        feed = dict(input_feed)

        def run_and_call_back() -> None:
            try:
                results, message = self.run(output_names, feed, run_options), ""
            except Exception as error:
                results, message = [], str(error) or repr(error)
            callback(results, user_data, message)

        # Asking for the result has the pool log an exception from the callback.
        self._background.submit(run_and_call_back).add_done_callback(Future.result)

    def run_with_ort_values(
        self,
        output_names: Iterable[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: object = None,
    ) -> list[OrtValue]:
        feed = {name: value._value for name, value in input_dict_ort_values.items()}
        return list(map(OrtValue, self.run(output_names, feed, run_options)))

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(self, iobinding: IOBinding, run_options: object = None) -> None:
        iobinding._run(self, run_options)

    def get_profiling_start_time_ns(self) -> int:
        return self._profiling_start_time_ns

    def end_profiling(self) -> str:
        """Write the profile and return its path, or "" if none is being taken."""
        self._profile_to(None)
        return (self._write_profile and self._write_profile()) or ""
