"""Convolutions, pools and resampling, alone and between other convolutions."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from onnx import NodeProto, helper, shape_inference

from ..cases import Case, floats, label_of, node_case
from ..graphs import graph_model


def _pointwise_weights(channels: int, rank: int) -> Any:
    return floats(channels, channels, *[1] * (rank - 2), spread=channels**-0.5)


def between_convs(case: Case) -> Case:
    """Wraps a case of one node in 1 x 1 Convs, so that its images can have their channels last."""
    model = shape_inference.infer_shapes(graph_model(*case))
    channels = model.graph.output[0].type.tensor_type.shape.dim[1].dim_value
    node = NodeProto()
    node.CopyFrom(case.nodes[0])
    node.input[0], node.output[0] = "before", "after"
    image = case.feed["x0"]
    nodes = [
        helper.make_node("Conv", ["x0", "first"], ["before"]),
        node,
        helper.make_node("Conv", ["after", "last"], ["y"]),
    ]
    weights = {
        "first": _pointwise_weights(image.shape[1], image.ndim),
        "last": _pointwise_weights(channels, image.ndim),
    }
    return Case(f"{case.name}, between Convs", nodes, case.feed, case.constants | weights)


def _conv(
    op: str,
    image: tuple[int, ...],
    outputs: int,
    taps: int,
    stride: int = 1,
    group: int = 1,
    dilation: int = 1,
) -> Case:
    """`image` is the channels and the extents. The padding keeps the size, but for the stride."""
    axes = len(image) - 1
    channels = (outputs, image[0] // group) if op == "Conv" else (image[0], outputs // group)
    spread = (image[0] // group * taps**axes) ** -0.5
    weights = [floats(*channels, *[taps] * axes, spread=spread), floats(outputs)]
    label = f"{label_of(image)} to {outputs}, {taps} by {stride}"
    label += f", {group} groups" * (group > 1) + f", dilated {dilation}" * (dilation > 1)
    pad = (dilation * (taps - 1) + 2 - stride) // 2 if taps > stride else 0
    steps: dict[str, Any] = {
        "strides": [stride] * axes,
        "dilations": [dilation] * axes,
        "pads": [pad] * 2 * axes,
    }
    return node_case(op, label, [floats(1, *image)], weights, group=group, **steps)


def _convolutions() -> Iterator[Case]:
    usual = [
        _conv("Conv", (64, 56, 56), 64, 3),
        _conv("Conv", (64, 56, 56), 128, 3, 2),
        _conv("Conv", (256, 14, 14), 256, 3, dilation=2),
        _conv("Conv", (96, 56, 56), 24, 1),
        _conv("Conv", (16, 112, 112), 96, 1),
        _conv("Conv", (8, 96, 96), 8, 3),
        _conv("Conv", (16, 80, 80), 16, 3),
        _conv("Conv", (24, 64, 64), 24, 3),
        _conv("Conv", (96, 60, 92), 24, 3),
        _conv("Conv", (12, 60, 60), 20, 5),
        _conv("Conv", (32, 128, 128), 1, 3),
        _conv("Conv", (64, 96, 96), 3, 3),
        _conv("Conv", (128, 28, 28), 128, 3, group=32),
        _conv("Conv", (256, 28, 28), 256, 3, group=16),
        _conv("Conv", (240, 28, 28), 240, 1, group=3),
        _conv("Conv", (32, 112, 112), 32, 3, group=32),
        _conv("Conv", (144, 56, 56), 144, 3, 2, group=144),
        _conv("Conv", (240, 28, 28), 240, 5, group=240),
        _conv("Conv", (96, 56, 56), 96, 7, group=96),
        _conv("Conv", (768, 7, 7), 768, 7, group=768),
        _conv("ConvTranspose", (64, 32, 32), 32, 4, 2),
        _conv("ConvTranspose", (128, 28, 28), 64, 2, 2),
        _conv("ConvTranspose", (64, 40, 40), 64, 4, 2, group=64),
        _conv("ConvTranspose", (32, 64, 64), 3, 4, 2),
        _conv("ConvTranspose", (24, 120, 184), 1, 2, 2),
    ]
    yield from usual
    yield from map(between_convs, usual)
    yield _conv("Conv", (3, 224, 224), 32, 3, 2)
    yield _conv("Conv", (3, 224, 224), 16, 3, 2)
    yield _conv("Conv", (3, 160, 160), 64, 3)
    yield _conv("Conv", (3, 224, 224), 64, 7, 2)
    yield _conv("Conv", (3, 224, 224), 384, 16, 16)
    yield _conv("Conv", (1, 28, 28), 32, 5)
    yield _conv("Conv", (1, 256, 256), 1, 3)
    yield _conv("Conv", (1, 200, 200), 2, 11)
    yield _conv("Conv", (3, 256, 256), 3, 5, group=3)
    yield _conv("Conv", (3, 128, 128), 3, 3)
    yield _conv("Conv", (16, 64, 64), 32, 3, group=16)
    yield _conv("Conv", (64, 128, 128), 1, 1)
    yield _conv("Conv", (512, 7, 7), 2048, 1)
    yield _conv("Conv", (480, 1, 1), 120, 1)
    yield _conv("Conv", (1, 16000), 64, 10, 5)
    yield _conv("Conv", (1, 48000), 1, 101)
    yield _conv("Conv", (32, 8000), 1, 7)
    yield _conv("Conv", (128, 1000), 128, 7, dilation=3)
    yield _conv("Conv", (256, 500), 256, 31, group=256)
    yield _conv("Conv", (16, 16, 32, 32), 16, 3)
    yield _conv("Conv", (1, 32, 32, 32), 8, 3)
    yield _conv("ConvTranspose", (256, 100), 128, 16, 8)
    yield _conv("ConvTranspose", (514, 200), 1, 512, 128)
    yield _conv("ConvTranspose", (22, 4000), 1, 20, 5)
    yield _conv("ConvTranspose", (128, 500), 128, 12, 2, group=128)
    yield _conv("ConvTranspose", (3, 64, 64), 3, 8, 4, group=3)
    yield _conv("ConvTranspose", (64, 28, 28), 64, 3)
    yield _conv("ConvTranspose", (32, 8, 16, 16), 16, 2, 2)
    for name, nodes, feed, weights in (usual[0], usual[5], _conv("Conv", (256, 7, 7), 256, 3)):
        yield Case(f"{name}, fed weights", nodes, feed | weights, {})


def _pools() -> Iterator[Case]:
    for op in ("MaxPool", "AveragePool"):
        for image, taps, stride in (
            ((64, 112, 112), 3, 2),
            ((64, 56, 56), 2, 2),
            ((192, 28, 28), 3, 1),
            ((256, 20, 20), 13, 1),
            ((1, 512, 512), 2, 2),
            ((1, 256, 256), 3, 1),
            ((1, 240, 320), 9, 1),
            ((3, 224, 224), 3, 2),
            ((3, 256, 256), 8, 8),
            ((3, 128, 128), 31, 1),
            ((512, 14, 14), 7, 7),
            ((1, 48000), 400, 160),
            ((128, 1000), 3, 2),
            ((16, 16, 32, 32), 2, 2),
        ):
            axes = len(image) - 1
            case = node_case(
                op,
                f"{label_of(image)}, {taps} by {stride}",
                [floats(1, *image)],
                kernel_shape=[taps] * axes,
                strides=[stride] * axes,
                pads=[taps // 2 if taps > stride else 0] * 2 * axes,
            )
            yield from [case, between_convs(case)][: 2 if image[0] in (3, 64, 256) else 1]
    window: dict[str, Any] = {"kernel_shape": [2, 2], "strides": [2, 2]}
    yield node_case("MaxPool", "with indices", [floats(1, 32, 56, 56)], outputs=2, **window)
    codes = (127 * floats(1, 64, 56, 56)).astype(np.int8)
    yield node_case("MaxPool", "of int8", [codes], **window)
    for op in ("GlobalAveragePool", "GlobalMaxPool"):
        for image in ((1280, 7, 7), (32, 112, 112)):
            yield node_case(op, label_of(image), [floats(1, *image)])
        yield between_convs(node_case(op, "96x28x28", [floats(1, 96, 28, 28)]))


def _resampling() -> Iterator[Case]:
    for mode in ("nearest", "linear", "cubic"):
        for image, scale in (
            ((64, 40, 40), 2),
            ((24, 15, 23), 8),
            ((32, 30, 30), 3),
            ((3, 480, 640), 0.5),
            ((3, 200, 300), 1.37),
        ):
            scales = np.array([1, 1, scale, scale], np.float32)
            label = f"{mode} {label_of(image)} by {scale}"
            case = node_case("Resize", label, [floats(1, *image)], [None, scales], mode=mode)
            yield from [case, between_convs(case)][: 2 if scale == 2 else 1]
    shrinking = [None, np.array([1, 1, 0.4, 0.4], np.float32)]
    yield node_case(
        "Resize", "antialiased", [floats(1, 3, 480, 640)], shrinking, mode="linear", antialias=1
    )
    stretching = [None, np.array([1, 1, 4], np.float32)]
    yield node_case("Resize", "nearest 128x500 by 4", [floats(1, 128, 500)], stretching)


def cases() -> Iterator[Case]:
    for group in (_convolutions, _pools, _resampling):
        yield from group()
