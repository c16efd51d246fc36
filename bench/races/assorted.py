"""Recurrent, signal, vision, random and further mathematical operators, against ONNX Runtime."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from onnx import helper

from .cases import Case, body, floats, node_case
from .graphs import graph_model, values
from .race import OURS, Array, Race, Settings, session_contenders

_random = np.random.default_rng(1)


def _layer(op: str, units: int, batch: int = 1, ways: int = 1, **attributes: Any) -> Case:
    rows, spread = units * {"RNN": 1, "GRU": 3, "LSTM": 4}[op], units**-0.5
    weights = [floats(ways, rows, units, spread=spread) for _ in "WR"]
    label = f"{units} units, batch {batch}" + (", both ways" if ways == 2 else "")
    attributes |= {"hidden_size": units, "direction": "bidirectional" if ways == 2 else "forward"}
    return node_case(
        op, label, [floats(100, batch, units)], [*weights, floats(ways, 2 * rows)], **attributes
    )


def _recurrent() -> Iterator[Case]:
    for units in (32, 128, 192, 256, 384, 512):
        yield _layer("LSTM", units)
    yield _layer("LSTM", 256, ways=2)
    yield _layer("LSTM", 256, batch=4)
    yield _layer("LSTM", 256, batch=32)
    yield _layer("GRU", 128, linear_before_reset=1)
    yield _layer("GRU", 384)
    yield _layer("GRU", 256, batch=16, ways=2, linear_before_reset=1)
    yield _layer("RNN", 256)
    codes = [_random.integers(-63, 64, (2, 256, 1024), np.int8) for _ in "WR"]
    quantization = [np.full(2, 1e-3, np.float32), np.zeros(2, np.int8)] * 2
    yield node_case(
        "DynamicQuantizeLSTM",
        "256 units, both ways",
        [floats(100, 1, 256)],
        [*codes, floats(2, 2048), *[None] * 4, *quantization],
        domain="com.microsoft",
        hidden_size=256,
        direction="bidirectional",
    )
    yield node_case(
        "ReverseSequence", "100x32x256", [floats(100, 32, 256), _random.integers(1, 100, 32)]
    )


def _signal() -> Iterator[Case]:
    for batch, length in ((100, 400), (64, 1024), (16, 997), (1, 512), (1, 65536)):
        yield node_case("DFT", f"{batch}x{length} complex", [floats(batch, length, 2)])
    yield node_case("DFT", "256x512 one-sided", [floats(256, 512, 1)], onesided=1)
    yield node_case(
        "DFT", "8x64x64 inverse, middle axis", [floats(8, 64, 64, 2)], [None, 1], inverse=1
    )
    for length, step in ((400, 160), (512, 128), (20, 5)):
        window = np.hanning(length).astype(np.float32)
        yield node_case(
            "STFT", f"frames of {length}", [floats(1, 48000, 1)], [step, window, length]
        )
    for op in ("HannWindow", "HammingWindow", "BlackmanWindow"):
        yield node_case(op, "1024", [np.array(1024)])
    edges = [np.array(hertz, np.float32) for hertz in (20, 7600)]
    yield node_case("MelWeightMatrix", "80 of 512", [*map(np.array, (80, 512, 16000)), *edges])


def _boxes(count: int, side: float) -> Array:
    corners = values("float32", (count, 2), 0, 0.75 * side)
    return np.hstack([corners, corners + values("float32", (count, 2), 0.03 * side, 0.25 * side)])


def _vision() -> Iterator[Case]:
    for channels, side, mode in (
        (3, 256, "linear"),
        (64, 64, "linear"),
        (3, 256, "nearest"),
        (16, 64, "cubic"),
    ):
        operands = [floats(1, channels, side, side), floats(1, side, side, 2)]
        yield node_case("GridSample", f"{channels}x{side}x{side} {mode}", operands, mode=mode)
    yield node_case(
        "GridSample", "32x100x100 at 1200 points", [floats(8, 32, 100, 100), floats(8, 300, 4, 2)]
    )
    yield node_case("AffineGrid", "4x224x224", [floats(4, 2, 3)], [[4, 3, 224, 224]])
    features = floats(1, 256, 50, 68)
    for count in (5, 300):
        operands = [features, _boxes(count, 50), np.zeros(count, np.int64)]
        yield node_case(
            "RoiAlign",
            f"{count} regions",
            operands,
            output_height=7,
            output_width=7,
            sampling_ratio=2,
        )
    regions = np.pad(_boxes(100, 50), ((0, 0), (1, 0)))
    yield node_case("MaxRoiPool", "100 regions", [features, regions], pooled_shape=[7, 7])
    for classes, count, most_boxes, least_score in (
        (80, 8400, 100, 0.98),
        (1, 5000, 1000, 0.0),
        (1, 20000, 100, 0.0),
    ):
        operands = [_boxes(count, 640)[None], values("float32", (1, classes, count), 0, 1)]
        limits = [[most_boxes], np.array([0.5], np.float32), np.array([least_score], np.float32)]
        yield node_case("NonMaxSuppression", f"{classes}x{count}", operands, limits)
    operands = [floats(1, 64, 56, 56), floats(64, 64, 3, 3), floats(1, 18, 56, 56, spread=2)]
    name, nodes, feed, _ = node_case("DeformConv", "64x56x56", operands, pads=[1] * 4)
    yield Case(name, nodes, feed, {"x1": feed.pop("x1")})
    for taps, step, windows in ((3, 1, 54), (4, 2, 27), (8, 8, 7)):
        columns = floats(1, 32 * taps**2, windows**2)
        yield node_case(
            "Col2Im",
            f"{taps}x{taps} by {step}",
            [columns],
            [[56, 56], [taps] * 2],
            strides=[step] * 2,
        )
    image = floats(1, 64, 56, 56)
    yield node_case("LRN", "64x56x56", [image], size=5)
    yield node_case("LpPool", "64x56x56", [image], kernel_shape=[3, 3], strides=[2, 2])
    yield node_case("GlobalLpPool", "64x56x56", [image])
    places = np.arange(image.size * 4).reshape(1, 64, 112, 112)[..., ::2, ::2].copy()
    yield node_case("MaxUnpool", "64x56x56", [image, places], kernel_shape=[2, 2], strides=[2, 2])
    yield node_case("CenterCropPad", "3x256x256", [floats(3, 256, 256)], [[3, 224, 300]])
    for mode in ("nearest", "linear"):
        yield node_case(
            "Upsample", f"64x56x56 {mode}", [image], [np.array([1, 1, 2, 2], np.float32)], mode=mode
        )


def _math() -> Iterator[Case]:
    operand_shapes: dict[str, list[tuple[int, ...]]] = {
        "bhid,bhjd->bhij": [(1, 8, 128, 64)] * 2,
        "bihd,bjhd->bhij": [(2, 128, 8, 64)] * 2,
        "bsd,dhk->bshk": [(1, 128, 256), (256, 8, 32)],
        "bqc,bchw->bqhw": [(1, 100, 128), (1, 128, 32, 32)],
        "ij,j->i": [(512, 512), (512,)],
        "bd,bd->b": [(1000, 128)] * 2,
        "i,j->ij": [(512,), (64,)],
        "ij,jk,kl->il": [(256, 256), (256, 256), (256, 8)],
        "bii->b": [(64, 32, 32)],
    }
    for equation, shapes in operand_shapes.items():
        yield node_case("Einsum", equation, [floats(*shape) for shape in shapes], equation=equation)
    for batch, order in ((1000, 3), (100, 16), (1, 256)):
        near_identity = floats(batch, order, order, spread=0.3 / order) + np.eye(
            order, dtype=np.float32
        )
        yield node_case("Det", f"{batch}x{order}x{order}", [near_identity])
    for axis in (0, 1):
        yield node_case("CumProd", f"axis {axis}", [1 + floats(320, 320, spread=0.01)], [axis])
        yield node_case("LogCumSumExp", f"axis {axis}", [floats(320, 320)], axis=axis)
    for op in ("Log1p", "Expm1"):
        yield node_case(op, "100000", [floats(100000, spread=0.9)])
    yield node_case("MeanVarianceNormalization", "4x64x28x28", [floats(4, 64, 28, 28)])
    for op in ("NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"):
        yield node_case(op, "256x1000", [floats(256, 1000), _random.integers(0, 1000, 256)])
    yield node_case("Unique", "50000 of 20", [_random.integers(0, 20, 50000)])
    yield node_case("Unique", "50000 floats", [floats(50000)])
    yield node_case("Unique", "5000 rows", [_random.integers(0, 20, (5000, 3))], axis=0)


def _random_cases() -> Iterator[Case]:
    for op in ("RandomUniformLike", "RandomNormalLike", "Bernoulli"):
        yield node_case(op, "100000", [np.abs(floats(100000))])
    yield node_case("Multinomial", "1 of 32000", [floats(1, 32000)])
    yield node_case("Multinomial", "1000 of 16x100", [floats(16, 100)], sample_size=1000)


def _sequences() -> Iterator[Case]:
    node = helper.make_node
    feed = {"x": floats(200, 256)}
    split = node("SplitToSequence", ["x"], ["parts"])
    yield Case(
        "SplitToSequence and back",
        [split, node("ConcatFromSequence", ["parts"], ["y"], axis=1)],
        feed,
        {},
    )
    mapped = node(
        "SequenceMap", ["parts"], ["all"], body=body([node("Tanh", ["a"], ["b"])], "a", "b")
    )
    yield Case(
        "SequenceMap of 200",
        [split, mapped, node("ConcatFromSequence", ["all"], ["y"], axis=0)],
        feed,
        {},
    )
    step = body([node("Add", ["s", "a"], ["t"]), node("Tanh", ["t"], ["b"])], "sa", "tb")
    scan = node("Scan", ["start", "x"], ["y", "all"], body=step, num_scan_inputs=1)
    yield Case("Scan of 200", [scan], feed, {"start": floats(256)})


_OPSETS = {"Upsample": 9, "CumProd": 26}
# ONNX Runtime lacks opset 29, so PyTorch stands in.
_IN_PYTORCH = ("LogCumSumExp", "Log1p", "Expm1")
# Prefixes of the cases whose results are not compared, as they are random or quantised differently.
UNCHECKED = ("Random", "Bernoulli", "Multinomial", "DynamicQuantize")


def _race(case: Case, settings: Settings) -> Race:
    name, nodes, feed, _ = case
    op = nodes[-1].op_type
    if op not in _IN_PYTORCH:
        contenders = session_contenders(graph_model(*case, _OPSETS.get(op, 21)), feed, settings)
        return Race(name, contenders, None if name.startswith(UNCHECKED) else 1e-3)
    import torch  # Here, so that write_cases.py can do without it.

    ours = settings.load_ours(graph_model(*case, 29))
    operands = [*map(torch.from_numpy, feed.values()), *(axis.i for axis in nodes[0].attribute)]
    theirs = partial(getattr(torch, op.lower()), *operands)
    contenders = {OURS: lambda: ours.run(None, feed), "torch": theirs}
    return Race(name, contenders, 1e-3)


def cases() -> Iterator[Case]:
    for group in (_recurrent, _signal, _vision, _math, _random_cases, _sequences):
        yield from group()


def suite(settings: Settings) -> Iterator[Race]:
    yield from (_race(case, settings) for case in cases() if settings.wants(case.name))
