"""The cost of loading and of calling, on models too small to hide it."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import onnx

from .race import OURS, Array, Race, Settings, session_contenders

_DIGITS = Path(__file__).resolve().parents[2] / "examples/digits"


def _load_and_run(
    name: str, model: Path, feed: Mapping[str, Array], settings: Settings
) -> Iterator[Race]:
    path = str(model)
    yield Race(f"{name}, run", session_contenders(path, feed, settings), 1e-4)
    yield Race(
        f"{name}, load",
        {OURS: lambda: settings.load_ours(path), "onnxruntime": lambda: settings.load_theirs(path)},
        None,
    )


def suite(settings: Settings) -> Iterator[Race]:
    yield from _load_and_run(
        "digits", _DIGITS / "model.onnx", {"pixels": np.load(_DIGITS / "images.npy")[:1]}, settings
    )


def from_folder(folder: Path, settings: Settings) -> Iterator[Race]:
    model = folder / "model.onnx"
    feed = {
        info.name: onnx.numpy_helper.to_array(
            onnx.load_tensor(folder / f"test_data_set_0/input_{i}.pb")
        )
        for i, info in enumerate(settings.load_ours(str(model)).get_inputs())
    }
    yield from _load_and_run(folder.name, model, feed, settings)
