"""SIMD kernels for ONNX operators, and a small runtime.

session = lanewise.InferenceSession("model.onnx")
outputs = session.run(None, {"x": x})
lanewise.add(a, b, out=c)
"""

import importlib

from . import compat, operators, ort_plugin
from ._native import available_isas, cpu_name
from ._native import version as __version__
from .compat import *  # noqa: F403
from .context import Context
from .errors import (
    CancelledError,
    Error,
    FileError,
    InvalidArgumentError,
    InvalidModelError,
    OutOfMemoryError,
    UnsupportedError,
)
from .graph import Graph
from .operators import OperatorFunction, configure, trim
from .prepared import Operator, OutputInfo
from .session import InferenceSession, check
from .stand_in import replace_onnxruntime

# The operator functions are left out, or `import *` would replace abs, pow and slice.
__all__ = [
    "CancelledError",
    "Context",
    "Error",
    "FileError",
    "Graph",
    "InferenceSession",
    "InvalidArgumentError",
    "InvalidModelError",
    "Operator",
    "OperatorFunction",
    "OutOfMemoryError",
    "OutputInfo",
    "UnsupportedError",
    "__version__",
    "available_isas",
    "check",
    "configure",
    "cpu_name",
    "ort_plugin",
    "replace_onnxruntime",
    "trim",
]
__all__ += compat.__all__

globals().update(operators.FUNCTIONS)


def __getattr__(name: str) -> OperatorFunction:
    if name == "backend":
        # Imported on first use, because it needs the onnx package.
        return importlib.import_module(".backend", __name__)  # type: ignore[return-value]
    return operators.find(name)
