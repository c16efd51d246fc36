"""Quantised models and integer products, with OpenVINO beside ONNX Runtime.

The contenders round differently, and ONNX Runtime's sums can saturate, so their results are not
compared here. `tools/dev models` holds each model to its float original.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from . import models, quantized_zoo, zoo
from .race import Race, Settings, session_contenders

_PRODUCTS = ((1, 4096, 4096), (128, 384, 1536), (512, 768, 768), (1024, 1024, 1024))


def _product(rows: int, depth: int, columns: int, settings: Settings) -> Race:
    """The weights are spread like trained ones with one scale for the tensor."""
    random = np.random.default_rng(1)
    weights = random.normal(0, 15, (depth, columns)).round().clip(-127, 127).astype(np.int8)
    graph = helper.make_graph(
        [helper.make_node("MatMulInteger", ["a", "b"], ["y"])],
        "product",
        [helper.make_tensor_value_info("a", TensorProto.UINT8, (rows, depth))],
        [helper.make_tensor_value_info("y", TensorProto.INT32, (rows, columns))],
        [numpy_helper.from_array(weights, "b")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    feed = {"a": random.integers(0, 256, (rows, depth), np.uint8)}
    contenders = session_contenders(model.SerializeToString(), feed, settings)
    return Race(f"MatMulInteger {rows}x{depth}x{columns}", contenders, None)


def suite(settings: Settings) -> Iterator[Race]:
    cases = [
        (
            f"MiniLM-L6 int8 {batch}x{length}",
            quantized_zoo.published_minilm,
            zoo.sentences(batch, length),
        )
        for batch, length in ((1, 16), (1, 128), (8, 128))
    ] + [
        (f"{title} {form}", partial(quantized_zoo.quantized, name, form), zoo.images(1))
        for title, name in (("ResNet-50", "resnet50"), ("MobileNetV2", "mobilenetv2"))
        for form in quantized_zoo.FORMS
    ]
    for name, find, feed in cases:
        if not settings.wants(name):
            continue
        path = find()
        contenders = session_contenders(str(path), feed, settings)
        # OpenVINO lacks some operators of the QOperator form.
        if "QOperator" not in name:
            contenders["openvino"] = models.openvino_contender(path, feed, settings)
        yield Race(name, contenders, None, ("openvino",) if "openvino" in contenders else ())
    for size in _PRODUCTS:
        yield _product(*size, settings)
