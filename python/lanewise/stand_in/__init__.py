"""A package named onnxruntime, which `replace_onnxruntime` puts ahead of any other."""

import sys
import warnings
from pathlib import Path

_FOLDER = str(Path(__file__).parent)


def is_active() -> bool:
    return _FOLDER in sys.path


def replace_onnxruntime() -> None:
    """From here on, `import onnxruntime` gives lanewise, in multiprocessing's workers too."""
    if is_active():
        sys.path.remove(_FOLDER)
    sys.path.insert(0, _FOLDER)
    imported = sys.modules.get("onnxruntime")
    if imported is not None and not hasattr(imported, "lanewise_version"):
        warnings.warn(
            "onnxruntime was imported before replace_onnxruntime(), and the modules that did so "
            "still use it",
            stacklevel=2,
        )
        for name in [name for name in sys.modules if name.partition(".")[0] == "onnxruntime"]:
            del sys.modules[name]
