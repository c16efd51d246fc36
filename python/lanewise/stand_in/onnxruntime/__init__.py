"""lanewise under ONNX Runtime's name. docs/onnxruntime.md says how far the likeness goes."""

import lanewise
from lanewise import InferenceSession as InferenceSession
from lanewise.compat import *  # noqa: F403

from . import capi as capi

# The release whose interface this follows. Programs compare it with the oldest that they support.
__version__ = "1.32.0"
lanewise_version = lanewise.__version__


def get_version_string() -> str:
    return __version__


def get_build_info() -> str:
    return f"lanewise {lanewise_version}"


def preload_dlls(*arguments: object, **options: object) -> None:
    """Has no effect, since lanewise needs no GPU's libraries."""
