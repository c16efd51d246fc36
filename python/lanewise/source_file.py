"""The files that a session needs again when it is pickled."""

import os
import pickle
from io import FileIO
from pathlib import Path

# A session keeps a copy of a model file up to this size, and so pickles even if the file is gone.
# A larger one is read again, since keeping it would hold the weights twice.
_MOST_KEPT_BYTES = 1 << 20


class SourceFile:
    """A file that a session was loaded from, as it was then.

    If `confined`, only that very file is read again, wherever links on its path now lead.
    """

    def __init__(self, path: bytes, confined: bool) -> None:
        self._path = path
        self._confined = confined
        self._contents = None
        # A bare descriptor, since a file object's system calls slow a small model's load.
        descriptor = self._open()
        try:
            self._version = self._version_of(descriptor)
            if (size := self._version[0]) <= _MOST_KEPT_BYTES:
                self._contents = os.read(descriptor, size)
            else:
                self._path = os.path.realpath(path)
        finally:
            os.close(descriptor)

    def _open(self) -> int:
        # Without O_NONBLOCK, a named pipe in the file's place would hang here.
        return os.open(self._path, os.O_RDONLY | os.O_NONBLOCK)

    def _version_of(self, descriptor: int) -> tuple[int, ...]:
        status = os.fstat(descriptor)
        identity = (status.st_dev, status.st_ino) if self._confined else ()
        return status.st_size, status.st_mtime_ns, *identity

    def read(self) -> bytes:
        if self._contents is not None:
            return self._contents
        path = Path(os.fsdecode(self._path))
        if path.is_file():
            with FileIO(self._open()) as file:
                if self._version_of(file.fileno()) == self._version:
                    return file.read()
        raise pickle.PicklingError(f"{path} was changed or removed after the session loaded it")
