"""An operator that is prepared once, with its weights packed, and run many times."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from . import _native, operators
from .arguments import as_targets, copy_results, dtype_of, plain_attributes
from .context import Context
from .errors import InvalidArgumentError

# An elementwise operator's name, alone or with its further inputs and then its attributes.
Step = str | tuple[str, Sequence[Any]] | tuple[str, Sequence[Any], Mapping[str, Any]]
# Given an output's position, shape and type, returns the array to write it in.
Allocator = Callable[[int, tuple[int, ...], np.dtype[Any]], Any]


class OutputInfo(NamedTuple):
    """What cannot be known before the run is None: a dimension, or the whole shape."""

    shape: tuple[int | None, ...] | None
    dtype: np.dtype[Any]


def _code_or_constant(value: Any) -> object:
    if value is None:
        return 0
    is_array = hasattr(value, "__dlpack__") and not isinstance(value, type)
    if is_array or isinstance(value, np.generic):
        return _native.as_array(value, 0)
    return _native.type_code(value)


def _stage(
    name: str, inputs: Sequence[Any] = (), attributes: Mapping[str, Any] | None = None
) -> "_native.Stage":
    return name, list(map(_code_or_constant, inputs)), plain_attributes(attributes or {})


class Operator:
    """Each of `inputs` is the type of an array that calls pass, a constant array, or None.

    dense = Operator("Gemm", [np.float32, weights, bias], {"transB": 1}, epilogue=["Relu"])
    y = dense(x)

    The steps of `epilogue` apply in turn to the sole output. `output_count` is for operators such
    as Split. Without a `context`, the settings are those that `configure` made.
    """

    def __init__(
        self,
        name: str,
        inputs: Sequence[Any],
        attributes: Mapping[str, Any] | None = None,
        *,
        epilogue: Sequence[Step] = (),
        output_count: int = 0,
        opset: int = _native.newest_opset,
        domain: str = "",
        context: Context | None = None,
    ) -> None:
        self.name = name
        stages = [_stage(name, inputs, attributes)]
        stages += [_stage(step) if isinstance(step, str) else _stage(*step) for step in epilogue]
        self._native = _native.Operator(
            context or operators.current_context(), stages, output_count, opset, domain
        )
        self.input_dtypes = list(map(dtype_of, self._native.input_codes()))
        self.output_dtypes = list(map(dtype_of, self._native.output_codes()))

    def infer(self, *inputs: Any) -> list[OutputInfo]:
        """Describe the outputs without a run. Each input is an array, or a tuple for its shape."""
        return [
            OutputInfo(
                None if dims is None else tuple(d if isinstance(d, int) else None for d in dims),
                dtype_of(code),
            )
            for _, _, code, dims in self._native.infer(inputs)
        ]

    def __call__(self, *inputs: Any, out: Any = None, allocate: Allocator | None = None) -> Any:
        """Return the output, or a list if there are several. `out` has the same form."""
        several = len(self.output_dtypes) != 1
        if out is not None:
            results = list(out) if several else [out]
            self._run_into(inputs, results)
        elif allocate is not None:
            results = self._run_allocating(inputs, allocate)
        else:
            results = self._native.run(inputs, ())
        return results if several else results[0]

    def _run_into(self, inputs: tuple[Any, ...], out: list[Any]) -> None:
        if not out:
            raise InvalidArgumentError(f"{self.name}: out is empty")
        targets = as_targets(self.name, out)
        copy_results(self._native.run(inputs, targets), targets)

    def _run_allocating(self, inputs: tuple[Any, ...], allocate: Allocator) -> list[Any]:
        outputs: list[Any] = self.infer(*(_native.as_array(value, 0) for value in inputs))
        known = all(output.shape is not None and None not in output.shape for output in outputs)
        if not known:
            # Only the run can tell a shape such as NonZero's, so the results are copied.
            outputs = self._native.run(inputs, ())
        out = [allocate(i, output.shape, output.dtype) for i, output in enumerate(outputs)]
        if known:
            self._run_into(inputs, out)
            return out
        for target, result in zip(as_targets(self.name, out), outputs, strict=True):
            if (target.shape, target.dtype) != (result.shape, result.dtype):
                raise InvalidArgumentError(f"{self.name}: allocate gave the wrong shape or type")
            np.copyto(target, result)
        return out
