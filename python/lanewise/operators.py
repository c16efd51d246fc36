"""A function for each operator in the registry."""

import functools
import keyword
import re
from collections.abc import Hashable
from typing import Any

import numpy as np

from . import _native
from .arguments import Array, as_targets, copy_results, plain_attributes
from .context import Context

# Operators whose function names get no underscore, as in NumPy and PyTorch.
_JOINED = (
    "ArgMax",
    "ArgMin",
    "CumSum",
    "GeGLU",
    "IsInf",
    "IsNaN",
    "MatMul",
    "NonZero",
    "PRelu",
    "SwiGLU",
    "TopK",
)
# The inputs after the first that may also be given by keyword, in ONNX's order. Most were
# attributes in older opsets.
_KEYWORD_INPUTS = {
    "Clip": ("min", "max"),
    "Reshape": ("shape",),
    "Slice": ("starts", "ends", "axes", "steps"),
    "Split": ("split",),
    "Squeeze": ("axes",),
    "Unsqueeze": ("axes",),
}
_MOST_PREPARED = 256

current_context = functools.cache(Context)


def configure(
    threads: int | None = None,
    isa: str | None = None,
    flush_to_zero: bool = False,
    precision: str | None = None,
) -> None:
    """Set how the operator functions compute. Sessions have their own settings."""
    global current_context
    context = Context(threads, isa, flush_to_zero=flush_to_zero, precision=precision)
    current_context = functools.cache(lambda: context)
    for function in FUNCTIONS.values():
        function._prepared.clear()


def trim() -> None:
    """Give the operator functions' idle memory back to the system."""
    current_context().trim()


def _function_name(operator: str) -> str:
    if operator in _JOINED:
        return operator.lower()
    name = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", operator).lower()
    return f"{name}_" if keyword.iskeyword(name) else name


class OperatorFunction:
    """Call with the operator's inputs by position, and its attributes by keyword.

    Python numbers and lists take the type of the arrays beside them. `out` is an array to write
    the result in, and may be one of the inputs.
    """

    def __init__(self, operator: str, most_outputs: int) -> None:
        self.operator = operator
        self.__name__ = _function_name(operator)
        self._returns_list = most_outputs > 1
        reduces = operator.startswith("Reduce")
        self._keyword_inputs = ("axes",) if reduces else _KEYWORD_INPUTS.get(operator, ())
        self._prepared: dict[Hashable, _native.Operator] = {}

    def __repr__(self) -> str:
        return f"<lanewise.{self.__name__}: ONNX's {self.operator}>"

    def __reduce__(self) -> tuple[object, tuple[str]]:
        return find, (self.__name__,)

    def __call__(self, *inputs: Any, out: Any = None, **attributes: Any) -> Any:
        if attributes:
            inputs = self._with_keyword_inputs(inputs, attributes)
        dtypes = [value.dtype for value in inputs if isinstance(value, np.ndarray)]
        if len(dtypes) != len(inputs):
            inputs = self._as_arrays(inputs)
            dtypes = [None if value is None else value.dtype for value in inputs]
        if out is not None:
            return self._run_into(inputs, dtypes, attributes, out)
        operator = None if attributes or self._returns_list else self._prepared.get((*dtypes, 0))
        results = (operator or self._prepare(inputs, dtypes, attributes, 0)).run(inputs, ())
        return results if self._returns_list else results[0]

    def _with_keyword_inputs(
        self, inputs: tuple[Any, ...], attributes: dict[str, Any]
    ) -> tuple[Any, ...]:
        for position, name in enumerate(self._keyword_inputs, 1):
            if (value := attributes.pop(name, None)) is None:
                continue
            if position < len(inputs):
                raise TypeError(f"{self.__name__} got {name!r} twice")
            inputs += (None,) * (position - len(inputs)) + (value,)
        return inputs

    def _as_arrays(self, inputs: tuple[Any, ...]) -> tuple[Array | None, ...]:
        untyped = [type(value) in (bool, int, float, list, tuple, range) for value in inputs]
        arrays = [
            None if weak or value is None else _native.as_array(value, 0)
            for value, weak in zip(inputs, untyped, strict=True)
        ]
        codes = [0 if array is None else _native.type_code(array.dtype) for array in arrays]
        for i in (i for i, weak in enumerate(untyped) if weak):
            natural = np.asarray(inputs[i])
            own = _native.type_code(natural.dtype if natural.size else np.int64)
            allowed = _native.allowed_types(self.operator, codes, i)
            code = next((c for c in (*codes, own, *allowed) if c in allowed), own)
            arrays[i] = array = _native.as_array(inputs[i], code)
            codes[i] = _native.type_code(array.dtype)
        return tuple(arrays)

    def _prepare(
        self,
        inputs: tuple[Any, ...],
        dtypes: list[Any],
        attributes: dict[str, Any],
        output_count: int,
    ) -> _native.Operator:
        if (
            self.operator == "Split"
            and not output_count
            and len(inputs) > 1
            and inputs[1] is not None
        ):
            output_count = inputs[1].size
        plain = plain_attributes(attributes)
        # The key holds the attributes' repr, since 1 and 1.0, or 0.0 and -0.0, compare equal.
        key = (*dtypes, output_count, repr(plain)) if plain else (*dtypes, output_count)
        if (operator := self._prepared.get(key)) is None:
            codes = [0 if dtype is None else _native.type_code(dtype) for dtype in dtypes]
            operator = _native.Operator(
                current_context(), self.operator, codes, plain, output_count
            )
            if len(self._prepared) >= _MOST_PREPARED:
                self._prepared.clear()
            if all(isinstance(value, (int, float, str, tuple)) for value in plain.values()):
                self._prepared[key] = operator
        return operator

    def _run_into(
        self, inputs: tuple[Any, ...], dtypes: list[Any], attributes: dict[str, Any], out: Any
    ) -> Any:
        targets = as_targets(self.operator, out if self._returns_list else (out,))
        operator = self._prepare(inputs, dtypes, attributes, len(targets))
        copy_results(operator.run(inputs, targets), targets)
        return out


FUNCTIONS = {
    function.__name__: function
    for function in (OperatorFunction(*operator) for operator in _native.operators().items())
}


def find(name: str) -> OperatorFunction:
    """Look up a function by its name or its operator's, ignoring case and underscores."""
    wanted = name.replace("_", "").lower()
    for function in FUNCTIONS.values():
        if function.operator.lower() == wanted and not name.startswith("_"):
            return function
    raise AttributeError(f"module 'lanewise' has no attribute {name!r}")
