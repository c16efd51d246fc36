"""OrtValue and IOBinding, over NumPy arrays."""

import copy
import ctypes
import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from .. import _native
from ..arguments import Array, dtype_of
from ..errors import InvalidArgumentError, UnsupportedError
from .descriptions import spell_type

# A NumPy type, or the code of one of ONNX's.
ElementType = DTypeLike | int


def _require_cpu(device_type: str) -> None:
    if device_type != "cpu":
        raise UnsupportedError(f"lanewise has no memory on the device {device_type!r}")


def _as_dtype(element_type: ElementType) -> np.dtype[Any]:
    if not isinstance(element_type, int):
        return np.dtype(element_type)
    dtype = dtype_of(element_type)
    if _native.type_bits(element_type) < 8:
        raise UnsupportedError(f"ONNX Runtime packs {dtype}, and lanewise's arrays do not")
    return dtype


def _array_at(address: int, element_type: ElementType, shape: Sequence[int]) -> Array:
    dtype = _as_dtype(element_type)
    size = math.prod(shape) * dtype.itemsize
    if min(shape, default=0) < 0 or (size and not address):
        raise InvalidArgumentError(f"no array of shape {list(shape)} lies at address {address}")
    memory = memoryview((ctypes.c_char * size).from_address(address))
    return np.frombuffer(memory, dtype).reshape(shape)


class OrtValue:
    """Holds an array, a list of arrays, or None. It shares the memory of a contiguous array."""

    def __init__(self, value: Array | list[Array] | None) -> None:
        self._value = value

    @classmethod
    def ortvalue_from_numpy(
        cls, numpy_obj: Array, /, device_type: str = "cpu", device_id: int = 0, vendor_id: int = -1
    ) -> Self:
        _require_cpu(device_type)
        return cls(np.asarray(numpy_obj, order="C"))

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(cls, data: Array, /, onnx_element_type: int) -> Self:
        return cls(np.asarray(data, order="C").view(_as_dtype(onnx_element_type)))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: ElementType,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
    ) -> Self:
        _require_cpu(device_type)
        return cls(np.zeros(shape, _as_dtype(element_type)))

    @classmethod
    def from_dlpack(cls, data: object, /) -> Self:
        return cls.ortvalue_from_numpy(_native.as_array(data, 0))

    def numpy(self) -> Array:
        if not isinstance(self._value, np.ndarray):
            raise InvalidArgumentError("the OrtValue holds no tensor")
        return self._value

    def update_inplace(self, data: "Array | OrtValue") -> None:
        np.copyto(self.numpy(), np.reshape(data, self.numpy().shape), casting="no")

    def data_ptr(self) -> int:
        return self.numpy().ctypes.data

    def device_name(self) -> str:
        return "cpu"

    def shape(self) -> list[int]:
        return list(self.numpy().shape)

    def element_type(self) -> int:
        first = self._value[0] if isinstance(self._value, list) and self._value else self.numpy()
        return _native.type_code(first.dtype)

    def data_type(self) -> str:
        kind = "sequence" if self.is_tensor_sequence() else "tensor"
        return spell_type(kind, self.element_type())

    def tensor_size_in_bytes(self) -> int:
        return self.numpy().nbytes

    def has_value(self) -> bool:
        return self._value is not None

    def is_tensor(self) -> bool:
        return isinstance(self._value, np.ndarray)

    def is_tensor_sequence(self) -> bool:
        return isinstance(self._value, list)

    def is_sparse_tensor(self) -> bool:
        return False

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.array(self.numpy(), dtype, copy=copy)

    def __dlpack__(self, **arguments: Any) -> Any:
        return self.numpy().__dlpack__(**arguments)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.numpy().__dlpack_device__()


class IOBinding:
    """The inputs and outputs of runs to come. Bound memory is read and written in place."""

    def __init__(self, session: _native.Session) -> None:
        self._inputs: dict[str, object] = {}
        # None stands for an output that each run allocates.
        self._outputs: dict[str, Array | None] = {}
        self._results: dict[str, Any] = {}

    def bind_cpu_input(self, name: str, arr_on_cpu: object) -> None:
        self._inputs[name] = arr_on_cpu

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self._inputs[name] = ortvalue._value

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: ElementType,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        _require_cpu(device_type)
        self._inputs[name] = _array_at(buffer_ptr, element_type, shape)

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._outputs[name] = self._results[name] = ortvalue.numpy()

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: ElementType | None = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        _require_cpu(device_type)
        array = None
        if buffer_ptr is not None:
            if element_type is None or shape is None:
                raise InvalidArgumentError("a buffer_ptr needs an element_type and a shape")
            array = _array_at(buffer_ptr, element_type, shape)
        self._outputs[name] = self._results[name] = array

    def get_outputs(self) -> list[OrtValue]:
        """In the order in which they were first bound."""
        return list(map(OrtValue, self._results.values()))

    def copy_outputs_to_cpu(self) -> list[Any]:
        return [copy.deepcopy(result) for result in self._results.values()]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._outputs.clear()
        self._results.clear()

    def synchronize_inputs(self) -> None:
        """Has nothing to wait for on the CPU."""

    synchronize_outputs = synchronize_inputs

    def _run(self, session: _native.Session, run_options: object) -> None:
        if not self._outputs:
            raise InvalidArgumentError("no output is bound")
        out = {name: array for name, array in self._outputs.items() if array is not None}
        results = session.run(self._outputs, self._inputs, run_options, out)
        self._results = dict(zip(self._outputs, results, strict=True))
