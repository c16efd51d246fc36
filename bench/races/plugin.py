"""ONNX Runtime with the plug-in, against itself without it, and beside a Session of our own."""

import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import onnxruntime
from lanewise import ort_plugin
from onnx import helper, load_from_string
from skl2onnx import to_onnx
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from . import models, zoo
from .cases import floats
from .graphs import graph_model
from .race import OURS, Contender, Race, Settings


def _contenders(model: bytes | str, feed: zoo.Feed, settings: Settings) -> dict[str, Contender]:
    options = settings.their_options()
    provider = {"precision": settings.precision} | ({"isa": settings.isa} if settings.isa else {})
    options.add_provider_for_devices(ort_plugin.devices(), provider)
    return {
        OURS: partial(onnxruntime.InferenceSession(model, options).run, None, feed),
        "onnxruntime": partial(settings.load_theirs(model).run, None, feed),
    }


def _pipelines(settings: Settings) -> Iterator[Race]:
    """Each has nodes of ai.onnx.ml, which lanewise lacks."""
    x, labels = load_digits(return_X_y=True)
    x = x.astype(np.float32)
    stages: dict[str, list[Any]] = {
        "PCA and logistic regression": [PCA(32), LogisticRegression()],
        "random forest": [RandomForestClassifier(20, random_state=1)],
        "small perceptron": [MLPClassifier((32,), max_iter=20, random_state=1)],
        "large perceptron": [MLPClassifier((512, 256), max_iter=20, random_state=1)],
    }
    for name, steps in stages.items():
        if not settings.wants(f"scikit-learn {name}"):
            continue
        with warnings.catch_warnings(action="ignore"):
            model = to_onnx(make_pipeline(StandardScaler(), *steps).fit(x, labels), x[:1])
        for rows in (1, 1000):
            contenders = _contenders(model.SerializeToString(), {"X": x[:rows]}, settings)
            yield Race(f"scikit-learn {name}, batch of {rows}", contenders, 0)


def _interrupted(rows: int, width: int, settings: Settings) -> Race:
    """Forty layers, with a node that lanewise lacks after each."""
    nodes = []
    scaling: dict[str, Any] = {"offset": [0.1], "scale": [1 / width], "domain": "ai.onnx.ml"}
    for i in range(40):
        nodes += [
            helper.make_node("MatMul", [f"x{i}", "w"], [f"p{i}"]),
            helper.make_node("Relu", [f"p{i}"], [f"r{i}"]),
            helper.make_node("Scaler", [f"r{i}"], [f"x{i + 1}"], **scaling),
        ]
    name, feed = f"40 fragments of {rows}x{width}", {"x0": floats(rows, width)}
    model = load_from_string(graph_model(name, nodes, feed, {"w": floats(width, width)}))
    model.opset_import.append(helper.make_opsetid("ai.onnx.ml", 3))
    return Race(name, _contenders(model.SerializeToString(), feed, settings), 1e-3)


def suite(settings: Settings) -> Iterator[Race]:
    onnxruntime.register_execution_provider_library("lanewise", ort_plugin.library_path())
    for name, path, feed in models.cases(settings):
        alone = partial(settings.load_ours(str(path)).run, None, feed)
        contenders = _contenders(str(path), feed, settings) | {"own session": alone}
        tolerance = 1e-4 if settings.precision == "exact" else 5e-3
        yield Race(name, contenders, tolerance, ("own session",))
    yield from _pipelines(settings)
    for rows, width in ((1, 32), (1, 256), (8, 256), (64, 96), (64, 512)):
        yield _interrupted(rows, width, settings)
