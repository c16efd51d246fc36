"""Whole models, with OpenVINO beside ONNX Runtime."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import openvino

from . import published_zoo, zoo
from .race import Contender, Race, Settings, session_contenders


def openvino_contender(
    path: Path, feed: zoo.Feed, settings: Settings, precision: str | None = "f32"
) -> Contender:
    """Without a precision, OpenVINO computes in bfloat16 where the CPU has that."""
    configuration = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": settings.threads}
    if precision is not None:
        configuration |= {"INFERENCE_PRECISION_HINT": precision, "KV_CACHE_PRECISION": precision}
    # Shapes stay dynamic, as they are for the others.
    request = openvino.Core().compile_model(path, "CPU", configuration).create_infer_request()
    return lambda: list(request.infer(feed, share_inputs=True).values())


def openvino_has_bfloat16() -> bool:
    return "BF16" in openvino.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")


def _race(name: str, path: Path, feed: zoo.Feed, settings: Settings) -> Race:
    contenders = session_contenders(str(path), feed, settings)
    contenders["openvino"] = openvino_contender(path, feed, settings)
    if settings.precision == "exact":
        return Race(name, contenders, 1e-4)
    exact = replace(settings, precision="exact").load_ours(str(path))
    bystanders: dict[str, Contender] = {"exact": lambda: exact.run(None, feed)}
    if openvino_has_bfloat16():
        bystanders["openvino bf16"] = openvino_contender(path, feed, settings, None)
    # Untrained networks magnify rounding errors. check_precision.py holds trained ones to 1e-3.
    return Race(name, contenders | bystanders, 5e-3, tuple(bystanders))


def cases(settings: Settings) -> Iterator[tuple[str, Path, zoo.Feed]]:
    def export(name: str) -> Callable[[], Path]:
        return partial(zoo.exported, name, "dynamo")

    known = [
        ("MiniLM-L6 1x16", zoo.published_minilm, zoo.sentences(1, 16)),
        ("MiniLM-L6 1x128", zoo.published_minilm, zoo.sentences(1, 128)),
        ("MiniLM-L6 8x128", zoo.published_minilm, zoo.sentences(8, 128)),
        ("distilgpt2 prompt of 64", export("distilgpt2"), zoo.gpt2_step(64, 0)),
        ("distilgpt2 decode after 64", export("distilgpt2"), zoo.gpt2_step(1, 64)),
        ("ViT-S/16", export("vit_small"), zoo.images(1)),
        ("ResNet-18", export("resnet18"), zoo.images(1)),
        ("MobileNetV2", export("mobilenetv2"), zoo.images(1)),
        ("MobileNetV3", export("mobilenetv3"), zoo.images(1)),
        ("EfficientNet-B0", export("efficientnet_b0"), zoo.images(1)),
        ("ConvNeXt-T", export("convnext_tiny"), zoo.images(1)),
    ]
    for name in ("rapidocr detector", "rapidocr recogniser"):
        known.append((name, published_zoo.FILES[name].find, published_zoo.FILES[name].feed()))
    for name, find, feed in known:
        if settings.wants(name):
            yield name, find(), feed


def suite(settings: Settings) -> Iterator[Race]:
    yield from (_race(*case, settings) for case in cases(settings))
