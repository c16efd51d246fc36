"""Whole models, with OpenVINO beside ONNX Runtime."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import openvino

from . import zoo
from .race import BYSTANDER, Contender, Race, Settings, session_contenders


def openvino_contender(path: Path, feed: zoo.Feed, settings: Settings) -> Contender:
    configuration = {
        "INFERENCE_PRECISION_HINT": "f32",
        "KV_CACHE_PRECISION": "f32",
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": settings.threads,
    }
    # Shapes stay dynamic, as they are for the others.
    request = openvino.Core().compile_model(path, "CPU", configuration).create_infer_request()
    return lambda: list(request.infer(feed, share_inputs=True).values())


def _race(name: str, path: Path, feed: zoo.Feed, settings: Settings) -> Race:
    contenders = session_contenders(str(path), feed, settings)
    return Race(name, contenders | {BYSTANDER: openvino_contender(path, feed, settings)}, 1e-4)


def suite(settings: Settings) -> Iterator[Race]:
    def export(name: str) -> Callable[[], Path]:
        return partial(zoo.exported, name, "dynamo")

    cases = [
        ("MiniLM-L6 1x16", zoo.published_minilm, zoo.sentences(1, 16)),
        ("MiniLM-L6 1x128", zoo.published_minilm, zoo.sentences(1, 128)),
        ("MiniLM-L6 8x128", zoo.published_minilm, zoo.sentences(8, 128)),
        ("distilgpt2 prompt of 64", export("distilgpt2"), zoo.gpt2_step(64, 0)),
        ("distilgpt2 decode after 64", export("distilgpt2"), zoo.gpt2_step(1, 64)),
        ("ViT-S/16", export("vit_small"), zoo.images(1)),
        ("ResNet-18", export("resnet18"), zoo.images(1)),
        ("MobileNetV2", export("mobilenetv2"), zoo.images(1)),
        ("ConvNeXt-T", export("convnext_tiny"), zoo.images(1)),
    ]
    for name, find, feed in cases:
        if settings.wants(name):
            yield _race(name, find(), feed, settings)
