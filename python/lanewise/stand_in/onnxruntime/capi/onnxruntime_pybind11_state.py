"""ONNX Runtime's exceptions, each as the lanewise error that is raised in its place."""

from lanewise import InferenceSession as InferenceSession
from lanewise import errors
from lanewise.compat import *  # noqa: F403

Fail = RuntimeException = errors.Error
InvalidArgument = errors.InvalidArgumentError
InvalidGraph = InvalidProtobuf = errors.InvalidModelError
NoSuchFile = errors.FileError
NotImplemented = errors.UnsupportedError


class _NeverRaised(errors.Error):
    """Stands for failures of devices and providers, so that handlers can still name them."""


DeviceReset = EngineError = EPFail = NoModel = NotFound = _NeverRaised
ModelLoadCanceled = ModelLoaded = ModelRequiresCompilation = _NeverRaised
