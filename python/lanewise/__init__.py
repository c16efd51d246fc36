"""SIMD kernels for ONNX operators, and a small runtime.

session = lanewise.InferenceSession("model.onnx")
outputs = session.run(None, {"x": x})
lanewise.add(a, b, out=c)
"""

import importlib

from . import operators
from ._native import available_isas, cpu_name
from ._native import version as __version__
from .compat import (
    ExecutionMode,
    GraphOptimizationLevel,
    ModelMetadata,
    NodeArg,
    RunOptions,
    SessionOptions,
    get_available_providers,
    get_device,
)
from .errors import (
    CancelledError,
    Error,
    FileError,
    InvalidArgumentError,
    InvalidModelError,
    OutOfMemoryError,
    UnsupportedError,
)
from .operators import OperatorFunction, configure, trim
from .session import InferenceSession

# The operator functions are left out, or `import *` would replace abs, pow and slice.
__all__ = [
    "CancelledError",
    "Error",
    "ExecutionMode",
    "FileError",
    "GraphOptimizationLevel",
    "InferenceSession",
    "InvalidArgumentError",
    "InvalidModelError",
    "ModelMetadata",
    "NodeArg",
    "OperatorFunction",
    "OutOfMemoryError",
    "RunOptions",
    "SessionOptions",
    "UnsupportedError",
    "__version__",
    "available_isas",
    "configure",
    "cpu_name",
    "get_available_providers",
    "get_device",
    "trim",
]

globals().update(operators.FUNCTIONS)


def __getattr__(name: str) -> OperatorFunction:
    if name == "backend":
        # Imported on first use, because it needs the onnx package.
        return importlib.import_module(".backend", __name__)  # type: ignore[return-value]
    return operators.find(name)
