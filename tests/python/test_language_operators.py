"""Normalisations, activations and products of language models, against float64 and ONNX Runtime."""

import itertools
import math
from functools import partial

import lanewise
import numpy as np
import pytest
from single_node import TOLERANCE, Node, each_type, wide

grouped_matmul = partial(Node, "GroupedMatMul", opset=29)


def standardize(x, subtracts_mean, epsilon):
    """The standardised rows, their means and their inverse deviations."""
    mean = x.mean(-1, keepdims=True) * subtracts_mean
    inverse = 1 / np.sqrt(np.square(x - mean).mean(-1, keepdims=True) + epsilon)
    return (x - mean) * inverse, mean, inverse


def gelu(x):
    return x * (1 + np.vectorize(math.erf, otypes=[float])(x / 2**0.5)) / 2


def tanh_gelu(x):
    return x * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))) / 2


def skip_node(subtracts_mean, x, skip, gamma, beta, bias, outputs=("y",)):
    if subtracts_mean:
        return Node("SkipLayerNormalization", [x, skip, gamma, beta, bias], outputs, epsilon=1e-5)
    return Node("SkipSimplifiedLayerNormalization", [x, skip, gamma, bias], outputs, epsilon=1e-5)


@each_type
@pytest.mark.parametrize("subtracts_mean", [False, True])
@pytest.mark.parametrize(
    ("shape", "skip_shape", "has_bias"),
    [
        ((1, 1, 576), (1, 1, 576), False),
        ((3, 50, 67), (1, 50, 67), True),
        ((3, 50, 67), (50, 67), False),
        ((700, 9), (700, 9), True),
        ((2, 0, 8), (2, 0, 8), True),
    ],
)
def test_skip_normalization(normal, dtype, subtracts_mean, shape, skip_shape, has_bias):
    x, skip = normal(*shape, dtype=dtype), normal(*skip_shape, dtype=dtype)
    gamma, beta, bias = normal(3, shape[-1], dtype=dtype)
    inputs = [x, skip, gamma, beta if subtracts_mean else None, bias if has_bias else None]
    x64, skip64, gamma64, beta64, bias64 = wide(*inputs)
    total = x64 + skip64 + bias64
    rows, mean, inverse = standardize(total, subtracts_mean, 1e-5)
    y = rows * gamma64 + beta64
    skip_node(subtracts_mean, *inputs).check([y], dtype)
    skip_node(subtracts_mean, *inputs, ["y", "", "", "sum"]).check([y, total], dtype)
    node = skip_node(subtracts_mean, *inputs, ["y", "mean", "inverse"])
    node.check([y, mean, inverse], dtype, peer=False)

    summed = (x + bias if has_bias else x) + skip
    if subtracts_mean:
        plain = lanewise.layer_normalization(summed, gamma, beta)[0]
    else:
        plain = lanewise.rms_normalization(summed, gamma)
    np.testing.assert_array_equal(node.run(threads=2)[0], plain)


@pytest.mark.parametrize("dtype", list(TOLERANCE))
def test_simplified_normalization(normal, dtype):
    x, scale = normal(2, 5, 37, dtype=dtype), normal(5, 37, dtype=dtype)
    rows, _, inverse = standardize(wide(x)[0].reshape(2, -1), False, 0.125)
    y = rows.reshape(x.shape) * scale
    attributes = {"axis": 1, "epsilon": 0.125, "stash_type": 11 if dtype == np.float64 else 1}
    attributes["opset"] = 17
    op = "SimplifiedLayerNormalization"
    Node(op, [x, scale], **attributes).check([y], dtype)
    Node(op, [x, scale], ["y", "r"], **attributes).check([y, inverse[..., None]], dtype, peer=False)


def embedding_inputs(normal, dtype=np.float32, batch=3):
    random = np.random.default_rng(2)
    ids, segments = (random.integers(0, n, (batch, 20), np.int32) for n in (30, 2))
    tables = [normal(n, 70, dtype=dtype) for n in (30, 25, 2)]
    mask = (np.arange(20) < random.integers(0, 21, (batch, 1))).astype(np.int32)
    positions = random.integers(0, 25, (batch, 20), np.int32)
    return [ids, segments, *tables, *normal(2, 70, dtype=dtype), mask, positions]


@each_type
@pytest.mark.parametrize(
    ("omitted", "batch", "position_rows"),
    [((), 4, 4), ((), 4, 1), ((1, 4, 8), 4, 4), ((7, 8), 1, 1), ((), 0, 0)],
)
def test_embed_normalization(normal, dtype, omitted, batch, position_rows):
    inputs = embedding_inputs(normal, dtype, batch)
    inputs[8] = inputs[8][:position_rows]
    inputs = [None if i in omitted else value for i, value in enumerate(inputs)]
    ids, segments, *_, mask, positions = inputs
    words, places, kinds, gamma, beta = wide(*inputs[2:7])
    total = words[ids] + places[np.arange(20) if positions is None else positions]
    total += 0 if segments is None else kinds[segments]
    y = standardize(total, True, 1e-12)[0] * gamma + beta
    lengths = np.zeros(batch) if mask is None else mask.sum(1)
    node = Node("EmbedLayerNormalization", inputs, ["y", "lengths", "sum"], mask_index_type=1)
    node.check([y, lengths, total], dtype, peer=batch != 0)


@pytest.mark.parametrize("dtype", list(TOLERANCE))
@pytest.mark.parametrize("rows", [0, 5])
def test_activations(normal, dtype, rows):
    x, linear = 2 * normal(2, rows, 37, dtype=dtype)
    bias = normal(37, dtype=dtype)
    x64, linear64, bias64 = wide(x, linear, bias)
    Node("BiasGelu", [x, bias], constants=[1]).check([gelu(x64 + bias64)], dtype)
    Node("FastGelu", [x, bias]).check([tanh_gelu(x64 + bias64)], dtype)
    Node("FastGelu", [x]).check([tanh_gelu(x64)], dtype)
    Node("QuickGelu", [x]).check([x64 / (1 + np.exp(-np.float32(1.702) * x64))], dtype)
    swish = x64 / (1 + np.exp(-0.5 * x64))
    Node("QuickGelu", [x], alpha=0.5).check([swish], dtype)
    Node("SwiGLU", [x, linear], opset=29, alpha=0.5).check([swish * linear64], dtype, peer=False)
    Node("GeGLU", [x, linear], opset=29).check([gelu(x64) * linear64], dtype, peer=False)


@pytest.mark.parametrize("dtype", list(TOLERANCE))
def test_fused_matmul(normal, dtype):
    def stored(x, transposed, batch_follows_rows):
        x = np.swapaxes(x, -1, -2) if transposed else x
        return np.ascontiguousarray(np.moveaxis(x, -2, 0) if batch_follows_rows else x)

    a, b = normal(2, 3, 5, 19, dtype=dtype), normal(2, 3, 19, 21, dtype=dtype)
    product = np.matmul(*wide(a, b))
    for flags in itertools.product([0, 1], repeat=4):
        attributes = dict(
            zip(["transA", "transBatchA", "transB", "transBatchB"], flags, strict=True)
        )
        operands = [stored(a, *flags[:2]), stored(b, *flags[2:])]
        Node("FusedMatMul", operands, alpha=0.25, **attributes).check([product / 4], dtype)
    for left, alpha in itertools.product([a, a[0, 0, 0], a[:0]], [1.0, 0.5]):
        node = Node("FusedMatMul", [left, b[0, 0].T], constants=[1], transB=1, alpha=alpha)
        node.check([alpha * np.matmul(*wide(left, b[0, 0]))], dtype)


def test_fused_matmul_scales_before_it_rounds():
    x = np.full((2, 64), 100, np.float16)
    assert (Node("FusedMatMul", [x, x], transB=1, alpha=2.0**-10).run()[0] == 625).all()


@pytest.mark.parametrize("dtype", list(TOLERANCE))
@pytest.mark.parametrize(
    ("rows", "groups", "depth", "columns"),
    [(1, 9, 40, 90), (300, 2, 33, 20), (40, 17, 70, 90), (6, 3, 50, 1), (0, 2, 3, 4), (3, 2, 0, 4)],
)
def test_grouped_matmul(normal, dtype, rows, groups, depth, columns):
    x, bias = normal(rows, depth, dtype=dtype), normal(groups, columns, dtype=dtype)
    weights = normal(groups, depth, columns, dtype=dtype) / 8
    chosen = np.random.default_rng(3).integers(0, groups, (rows, 3))
    x64, weights64, bias64 = wide(x, weights, bias)
    y = np.einsum("mk,mskn->msn", x64, weights64[chosen])
    transposed = np.ascontiguousarray(weights.transpose(0, 2, 1))
    for constants in ([], [1]):
        node = grouped_matmul([x, weights, chosen, bias], constants=constants)
        node.check([y + bias64[chosen]], dtype, peer=False)
        np.testing.assert_array_equal(node.run(threads=3)[0], node.run()[0])
        node = grouped_matmul(
            [x, transposed, chosen.astype(np.int32)], constants=constants, transB=1
        )
        node.check([y], dtype, peer=False)
        np.testing.assert_allclose(node.run(precision="fast")[0], y, atol=1e-2)


def test_bad_inputs(normal):
    x, row = normal(2, 3, 4), normal(4)
    skip_node(True, x, normal(2, 1, 4), row, None, None).refuses("skip")
    skip_node(True, x, x, normal(3), None, None).refuses("gamma")
    skip_node(True, x, x, row, normal(5), None).refuses("beta")
    skip_node(False, x, x, row, None, normal(1)).refuses("bias")
    skip_node(False, normal(), normal(), row, None, None).refuses("skip")
    skip_node(False, x[..., :0], x[..., :0], row[:0], None, None).refuses("hidden size")
    Node("BiasGelu", [x, normal(3)]).refuses("broadcast")
    Node("SwiGLU", [x, row], opset=29).refuses("must be the same")
    Node("FusedMatMul", [x, x]).refuses("inner")
    Node("FusedMatMul", [x[0], x[0]], transBatchA=1).refuses("rank of 3")
    for index in (-1, 2):
        grouped_matmul([normal(1, 3), x, np.array([[index]])]).refuses("out of range")
    grouped_matmul([normal(2, 3), x, np.array([[0]])]).refuses("group_indices")

    inputs = embedding_inputs(normal)
    ids = inputs[0]
    for changes, message in [
        ({0: ids + 30}, "input_ids is out of range"),
        ({1: ids * 0 - 1}, "segment_ids is out of range"),
        ({8: ids * 0 + 25}, "position_ids is out of range"),
        ({8: ids[:2]}, "position_ids has the shape"),
        ({7: ids[:1]}, "mask has the shape"),
        ({3: normal(19, 70), 8: None}, "20 tokens"),
        ({4: normal(2, 69)}, "70 columns"),
        ({4: None}, "together"),
        ({5: None}, "input 5 is omitted"),
    ]:
        changed = [changes.get(i, value) for i, value in enumerate(inputs)]
        Node("EmbedLayerNormalization", changed).refuses(message)
