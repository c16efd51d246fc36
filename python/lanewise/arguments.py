"""Turning the arguments of an operator's call into those of the native module."""

import functools
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from .errors import InvalidArgumentError

Array = NDArray[Any]

_TYPE_ATTRIBUTES = ("to", "dtype")


@functools.cache
def dtype_of(code: int) -> np.dtype[Any]:
    """The NumPy type for one of ONNX's type codes."""
    return _native.as_array((), code).dtype


def _plain(name: str, value: Any) -> object:
    if name in _TYPE_ATTRIBUTES and not isinstance(value, int):
        return _native.type_code(value)
    if isinstance(value, (list, tuple, range)):
        return tuple(_plain("", item) for item in value)
    if isinstance(value, np.generic):
        value = value.item()
    return int(value) if isinstance(value, bool) else value


def plain_attributes(attributes: Mapping[str, Any]) -> dict[str, object]:
    """Numbers, strings, tuples of those, and arrays. An attribute that is None is left out."""
    return {name: _plain(name, value) for name, value in attributes.items() if value is not None}


def as_targets(operator: str, out: Iterable[Any]) -> tuple[Array, ...]:
    """Arrays over the memory of the caller's outputs."""
    targets = []
    for target in out:
        if not hasattr(target, "__dlpack__"):
            raise TypeError(f"out must be an array, not {type(target).__name__}")
        targets.append(_native.as_array(target, 0))
        if not targets[-1].flags.writeable:
            raise InvalidArgumentError(f"{operator}: out is read-only")
    return tuple(targets)


def copy_results(results: Iterable[Array], targets: tuple[Array, ...]) -> None:
    """Fill each target that the run could not write directly, such as an unaligned one."""
    for target, result in zip(targets, results, strict=True):
        if result is not target:
            np.copyto(target, result)
