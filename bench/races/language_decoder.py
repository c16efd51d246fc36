"""Decoding with a key-value cache that grows in place, in lanewise and in ONNX Runtime."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .race import Array, Settings


class Decoder:
    """Feeds one sequence to a model from onnxruntime-genai's builder, in lanewise.

    Each layer's past and present share one array with room for `capacity` tokens.
    """

    def __init__(self, folder: Path, capacity: int, settings: Settings) -> None:
        model = json.loads((folder / "genai_config.json").read_text())["model"]
        sizes = model["decoder"]
        shape = (1, sizes["num_key_value_heads"], capacity, sizes["head_size"])
        self._past: dict[str, Array] = {}
        self._present: dict[str, Array] = {}
        for layer in range(sizes["num_hidden_layers"]):
            for part in (f"{layer}.key", f"{layer}.value"):
                # Unlike np.zeros, this touches the pages, so that no token pays for their faults.
                array = np.full(shape, 0, np.float32)
                self._past[f"past_key_values.{part}"] = self._present[f"present.{part}"] = array
        self.cache_bytes_per_token = sum(array.nbytes for array in self._past.values()) // capacity
        self.session = self._load(str(folder / "model.onnx"), settings)
        self._last_logits_only = self.session.get_outputs()[0].shape[1] == 1
        self._logits: Array = np.empty((1, 0, model["vocab_size"]), np.float32)
        self._length = 0

    def append(self, tokens: Sequence[int]) -> Array:
        """The logits, with a row for each token, in an array that the next call overwrites."""
        self._length += len(tokens)
        rows = 1 if self._last_logits_only else len(tokens)
        if self._logits.shape[1] != rows:
            self._logits = np.empty((1, rows, self._logits.shape[2]), np.float32)
        mask = np.ones((1, self._length), np.int64)
        self._run({"input_ids": np.array([tokens], np.int64), "attention_mask": mask})
        return np.asarray(self._logits[0])

    def rewind(self, length: int) -> None:
        """Forget all but the first `length` tokens."""
        self._length = length

    def _load(self, path: str, settings: Settings) -> Any:
        return settings.load_ours(path)

    def _run(self, feed: dict[str, Array]) -> None:
        self.session.run(None, feed | self._past, out=self._present | {"logits": self._logits})


class OnnxRuntimeDecoder(Decoder):
    """The same in ONNX Runtime, which shares a buffer only through IO binding."""

    def _load(self, path: str, settings: Settings) -> Any:
        session = settings.load_theirs(path)
        self._binding = session.io_binding()
        for name, array in self._past.items():
            self._binding.bind_input(name, *self._in_place(array))
        for name, array in self._present.items():
            self._binding.bind_output(name, *self._in_place(array))
        return session

    def _run(self, feed: dict[str, Array]) -> None:
        for name, array in feed.items():
            self._binding.bind_cpu_input(name, array)
        self._binding.bind_output("logits", *self._in_place(self._logits))
        self.session.run_with_iobinding(self._binding)

    @staticmethod
    def _in_place(array: Array) -> tuple[Any, ...]:
        return "cpu", 0, array.dtype.type, array.shape, array.ctypes.data
