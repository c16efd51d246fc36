"""The plug-in that runs lanewise's kernels inside ONNX Runtime.

onnxruntime.register_execution_provider_library("lanewise", ort_plugin.library_path())
options = onnxruntime.SessionOptions()
options.add_provider_for_devices(ort_plugin.devices(), {"precision": "exact"})
"""

from pathlib import Path
from typing import Any

from .errors import FileError

PROVIDER_NAME = "LanewiseExecutionProvider"


def library_path() -> str:
    path = Path(__file__).parent / "lib/liblanewise_ort.so"
    if not path.exists():
        raise FileError(f"{path} is missing: lanewise was built without LANEWISE_BUILD_ORT_PLUGIN")
    return str(path)


def devices() -> list[Any]:
    """The plug-in's entries in onnxruntime.get_ep_devices(), once its library is registered."""
    import onnxruntime

    return [device for device in onnxruntime.get_ep_devices() if device.ep_name == PROVIDER_NAME]
