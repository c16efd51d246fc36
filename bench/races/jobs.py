"""A job for each driver, at any multiple of its usual size. The work grows as that multiple does.

`tools/dev scale drivers` times them, and tests/test_driver_limits.py holds them to their limits.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .cases import Case, node_case
from .graphs import graph_model, values
from .race import Array


def _filled(dtype: str, low: float, high: float, *shape: int) -> Array:
    """Repeats a random pattern, which is far quicker than drawing each element."""
    count = math.prod(shape)
    return np.resize(values(dtype, (min(count, 100_003),), low, high), count).reshape(shape)


_floats = partial(_filled, "float32", -1, 1)
_codes = partial(_filled, "uint8", 0, 256)
_weights = partial(_filled, "int8", -50, 50)
_BYTES = [np.float32(0.02), np.uint8(128)]
_SIGNED = [np.float32(0.02), np.int8(0)]


def _job(op: str, fed: list[Array], constants: list[Any] | None = None, **attributes: Any) -> Case:
    return node_case(op, "", fed, constants or (), **attributes)


_microsoft = partial(_job, domain="com.microsoft")


def _conv(op: str, n: int, weights: tuple[int, ...], group: int = 1, **more: Any) -> Case:
    channels = weights[0] if op == "ConvTranspose" else weights[1] * group
    image = _floats(1, channels, 56 * n, 56 if channels > 4 else 1000)
    return _job(op, [image], [_floats(*weights)], group=group, **more)


def _integer_conv(n: int, group: int) -> Case:
    constants = [*_BYTES, _weights(96, 96 // group, 3, 3), *_SIGNED, *_BYTES]
    return _job("QLinearConv", [_codes(1, 96, 56 * n, 56)], constants, group=group)


def _blocks(rows: int, columns: int) -> Case:
    blocks = [_codes(columns, 32, 16), _floats(columns, 32)]
    return _microsoft(
        "MatMulNBits", [_floats(rows, 1024)], blocks, K=1024, N=columns, block_size=32
    )


def _attention(queries: int, keys: int, heads: int = 8, key_heads: int = 8) -> Case:
    k = _floats(1, key_heads, keys, 64)
    return _job("Attention", [_floats(1, heads, queries, 64), k, k])


def _recurrent(op: str, gates: int, steps: int, batch: int) -> Case:
    weights = _floats(1, gates * 128, 128) / 16
    return _job(op, [_floats(steps, batch, 128)], [weights, weights], hidden_size=128)


def _boxes(count: int) -> Array:
    corners = _filled("float32", 0, 40, count, 2)
    return np.hstack([corners, corners + 9])


def _indices(limit: int, *shape: int) -> Array:
    return _filled("int64", 0, limit, *shape)


JOBS: dict[str, Callable[[int], Case]] = {
    "elementwise": lambda n: _job("Pow", [np.abs(_floats(n * 1000, 500)), _floats(500)]),
    "quantise": lambda n: _job("DynamicQuantizeLinear", [_floats(n * 500_000)], outputs=3),
    "narrow types": lambda n: _job("Cast", [_floats(n * 500_000)], to=22),
    "GGUF": lambda n: _job(
        "DequantizePacked",
        [_codes(n * 10_000 * 18) // 8],
        format="gguf:q4_0",
        shape=[n * 320_000],
    ),
    "reduction": lambda n: _job("ReduceLogSumExp", [_floats(n * 1000, 500)], [[0]]),
    "Softmax": lambda n: _job("Softmax", [_floats(2, n * 250_000)]),
    "normalisation": lambda n: _job("LayerNormalization", [_floats(n * 1000, 500)], [_floats(500)]),
    "running total": lambda n: _job("LogCumSumExp", [_floats(n * 100_000)], axis=0),
    "TopK": lambda n: _job("TopK", [_floats(n * 100, 1000)], [[500]], outputs=2),
    "Unique": lambda n: _job("Unique", [_floats(n * 100_000)]),
    "Transpose": lambda n: _job("Transpose", [_floats(n * 1000, 500)]),
    "gather": lambda n: _job("GatherElements", [_floats(1000), _indices(1000, n * 200_000)]),
    "scatter": lambda n: _job(
        "ScatterElements",
        [_floats(1000), _indices(1000, n * 200_000), _floats(n * 200_000)],
        reduction="add",
    ),
    "product": lambda n: _job("MatMul", [_floats(n * 128, 384)], [_floats(384, 1536)]),
    "grouped product": lambda n: _job(
        "GroupedMatMul", [_floats(n * 256, 256), _floats(8, 256, 256), _indices(8, n * 256, 2)]
    ),
    "Einsum": lambda n: _job(
        "Einsum", [_floats(n * 4, 128, 8, 64)] * 2, equation="bihd,bjhd->bhij"
    ),
    "Det": lambda n: _job("Det", [_floats(n * 10, 64, 64)]),
    "integer product": lambda n: _job(
        "MatMulInteger", [_codes(n * 512, 384)], [_weights(384, 1536)]
    ),
    "integer Conv": lambda n: _integer_conv(n, 1),
    "integer depthwise": lambda n: _integer_conv(n, 96),
    "4 bits, many rows": lambda n: _blocks(n * 64, 1024),
    "4 bits, one row": lambda n: _blocks(1, n * 4096),
    "4-bit gather": lambda n: _microsoft(
        "GatherBlockQuantized",
        [_codes(1, n * 250_000), np.zeros(1, np.int64), _floats(1, n * 15_625)],
        block_size=32,
    ),
    "Winograd": lambda n: _conv("Conv", n, (64, 64, 3, 3)),
    "direct Conv": lambda n: _conv("Conv", n, (64, 32, 5, 5)),
    "Conv by patches": lambda n: _conv("Conv", n, (128, 64, 5, 5), strides=[4, 4]),
    "Conv by planes": lambda n: _conv("Conv", n, (3, 3, 7, 7)),
    "depthwise": lambda n: _conv("Conv", n, (144, 1, 3, 3), 144, strides=[2, 2]),
    "ConvTranspose": lambda n: _conv("ConvTranspose", n, (64, 32, 4, 4), strides=[2, 2]),
    "narrow ConvTranspose": lambda n: _conv("ConvTranspose", n, (64, 1, 4, 4), strides=[2, 2]),
    "pool": lambda n: _job("MaxPool", [_floats(1, 64, 112 * n, 112)], kernel_shape=[3, 3]),
    "separable pool": lambda n: _job(
        "AveragePool", [_floats(1, 1, 500 * n, 1000)], kernel_shape=[31, 31]
    ),
    "Resize": lambda n: _job(
        "Resize", [_floats(1, 3, 200 * n, 200)], [None, np.array([1, 1, 2, 2], "f")], mode="cubic"
    ),
    "Col2Im": lambda n: _job(
        "Col2Im", [_floats(1, 1, n)], [[n * 500, 1000], [1, 1]], strides=[500, 1000]
    ),
    "attention, many queries": lambda n: _attention(n * 128, 256),
    "attention, many keys": lambda n: _attention(1, n * 1000),
    "attention, many heads": lambda n: _attention(4, 512, n * 64, 1),
    "linear attention": lambda n: _job(
        "LinearAttention",
        [_floats(1, n * 512, 256) / 10] * 3,
        outputs=2,
        update_rule="linear",
        q_num_heads=4,
        kv_num_heads=4,
    ),
    "causal Conv": lambda n: _job(
        "CausalConvWithState", [_floats(1, 512, n * 1000)], [_floats(512, 1, 4)], outputs=2
    ),
    "rotary": lambda n: _job(
        "RotaryEmbedding",
        [_floats(1, 8, n * 1000, 64)],
        [_floats(512, 32), _floats(512, 32), _indices(512, 1, n * 1000)],
    ),
    "LSTM": lambda n: _recurrent("LSTM", 4, n * 200, 1),
    "GRU": lambda n: _recurrent("GRU", 3, n * 100, 8),
    "DFT": lambda n: _job("DFT", [_floats(1, n * 65_536, 2)]),
    "STFT": lambda n: _job("STFT", [_floats(1, n * 48_000, 1)], [160, None, 400]),
    "GridSample": lambda n: _job(
        "GridSample", [_floats(1, 8, 64, 64), _floats(1, n * 200, 200, 2)]
    ),
    "RoiAlign": lambda n: _job(
        "RoiAlign",
        [_floats(1, 64, 50, 50), _boxes(n * 100), np.zeros(n * 100, np.int64)],
        output_height=7,
        output_width=7,
    ),
    "DeformConv": lambda n: _job(
        "DeformConv",
        [_floats(1, 32, n * 56, 56), _floats(32, 32, 3, 3), _floats(1, 18, n * 56, 56)],
        pads=[1] * 4,
    ),
    "NonMaxSuppression": lambda n: _job(
        "NonMaxSuppression",
        [_boxes(2000)[None], _floats(1, n * 10, 2000)],
        [[100], np.array([0.5], "f")],
    ),
    "random": lambda n: _job("RandomNormalLike", [_floats(n * 500_000)], seed=1.0),
}


def load_job(name: str, multiple: int) -> tuple[bytes, dict[str, Array]]:
    """The job's ONNX file and its inputs."""
    case = JOBS[name](multiple)
    return graph_model(*case, 29), case.feed
