"""What lanewise raises. Each class is also the built-in exception that one would expect."""


class Error(RuntimeError):
    """The base of all of them. The message names the file, node or input at fault."""


class InvalidArgumentError(Error, ValueError):
    """An array, option or call does not fit."""


class InvalidModelError(Error, ValueError):
    """The model is damaged, or breaks a rule of ONNX."""


class UnsupportedError(Error, NotImplementedError):
    """The model needs an operator, opset or type that lanewise lacks."""


class FileError(Error, OSError):
    """A file cannot be read."""


class OutOfMemoryError(Error, MemoryError):
    """An allocation failed. The session is still usable."""


class CancelledError(Error):
    """A run was stopped by its RunOptions. The session is still usable."""


# Keyed by the value of the C++ ErrorCode.
BY_CODE: dict[int, type[Error]] = {
    1: InvalidArgumentError,
    2: InvalidModelError,
    3: UnsupportedError,
    4: FileError,
    5: OutOfMemoryError,
    6: CancelledError,
}
