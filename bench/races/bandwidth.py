"""How fast some number of threads can read main memory."""

import timeit
from collections.abc import Callable

import numpy as np
import torch

# Far larger than any last-level cache that a few cores can use.
_BUFFER_BYTES = 1 << 30
_ROW_LENGTH = 4096


class Bandwidth:
    """Uses the number of threads that PyTorch and NumPy have been given."""

    def __init__(self) -> None:
        # NumPy asks for huge pages, which spare the readers most misses in the TLB.
        matrix = np.ones((_BUFFER_BYTES // 4 // _ROW_LENGTH, _ROW_LENGTH), np.float32)
        vector = np.ones(_ROW_LENGTH, np.float32)
        tensor = torch.from_numpy(matrix)
        # A product reads several rows at once, which some CPUs need to reach their limit.
        self._readers: list[Callable[[], object]] = [
            tensor.sum,
            lambda: tensor @ torch.from_numpy(vector),
            lambda: matrix @ vector,
        ]

    def bytes_per_second(self) -> float:
        """The best of several ways to sum the buffer."""
        return _BUFFER_BYTES / min(timeit.timeit(read, number=1) for read in self._readers)
