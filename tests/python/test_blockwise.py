"""Weights that are quantised in blocks, against float64 and ONNX Runtime, and their rewrites."""

from dataclasses import dataclass

import lanewise
import ml_dtypes
import numpy as np
import pytest
from onnx import helper
from single_node import MICROSOFT, Node, each_type, in_onnxruntime, serialized, wide


def packed(codes, bits):
    """Rows of codes as bytes, with the first code in the lowest bits."""
    flags = (codes[..., None] >> np.arange(bits) & 1).astype(np.uint8)
    return np.packbits(flags.reshape(*codes.shape[:-1], -1), -1, "little")


@dataclass
class Weights:
    depth: int
    columns: int
    bits: int = 4
    block: int = 32
    zeros: str | None = None
    dtype: type = np.float32
    seed: int = 1

    def __post_init__(self):
        random = np.random.default_rng(self.seed)
        blocks = (self.columns, -(-self.depth // self.block))
        self.codes = random.integers(0, 2**self.bits, (*blocks, self.block))
        self.scales = (random.normal(size=blocks) / 2**self.bits / self.depth**0.5).astype(
            self.dtype
        )
        points = random.integers(0, 2**self.bits, blocks)
        self.points, self.stored_points = {
            None: (np.full(blocks, 2 ** (self.bits - 1)), None),
            "packed": (points, packed(points, self.bits)),
            "float": (points + 0.5, (points + 0.5).astype(self.dtype)),
        }[self.zeros]
        values = (self.codes - self.points[..., None]) * wide(self.scales)[0][..., None]
        self.matrix = values.reshape(self.columns, -1)[:, : self.depth].T
        self.inputs = [packed(self.codes, self.bits), self.scales, self.stored_points]
        self.attributes = {
            "K": self.depth,
            "N": self.columns,
            "bits": self.bits,
            "block_size": self.block,
        }

    def product(self, a, g_idx=None, bias=None, constants=range(1, 6), **attributes):
        inputs = [a, *self.inputs, g_idx, bias]
        return Node("MatMulNBits", inputs, constants=constants, **self.attributes | attributes)

    def in_graph(self, a, result, weights, **attributes):
        """A MatMulNBits node for a larger graph. Its constants are added to `weights`."""
        named = {f"{result}{i}": x for i, x in enumerate(self.inputs) if x is not None}
        weights |= named
        attributes |= self.attributes
        return helper.make_node(
            "MatMulNBits", [a, *named], [result], domain=MICROSOFT, **attributes
        )


@each_type
@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("zeros", [None, "packed", "float"])
@pytest.mark.parametrize(
    ("rows", "depth", "columns", "block"),
    [(1, 200, 70, 32), (2, 40, 1, 16), (19, 700, 133, 128), (300, 100, 9, 256), (3, 100, 40, 48)],
)
def test_matmul_nbits(normal, dtype, bits, zeros, rows, depth, columns, block):
    b = Weights(depth, columns, bits, block, zeros, dtype)
    a, bias = normal(1, rows, depth, dtype=dtype), normal(columns, dtype=dtype)
    y = wide(a)[0] @ b.matrix + bias
    # ONNX Runtime lacks blocks of 48, and takes float zero points only with 4 bits.
    peer = block != 48 and (zeros != "float" or bits == 4)
    b.product(a, bias=bias).check([y], dtype, peer)
    exact = b.product(a, bias=bias).run()[0]
    np.testing.assert_array_equal(b.product(a, bias=bias, constants=[]).run()[0], exact)
    for level in (1, 2, 3):
        np.testing.assert_array_equal(b.product(a, bias=bias, accuracy_level=level).run()[0], exact)

    # Rounding moves an element of A by at most half a step.
    reach = np.abs(a).max(-1, keepdims=True) * np.abs(b.matrix).sum(0)
    slack = 4 * np.finfo(dtype).eps * (np.abs(y) + 1)
    for level, precision, steps in [(4, "exact", 127), (0, "fast", 127 * 127)]:
        result = b.product(a, bias=bias, accuracy_level=level).run(precision=precision)[0]
        assert (np.abs(result - y) <= reach / (2 * steps) + slack).all()


@pytest.mark.parametrize("rows", [1, 40])
def test_int8_rows_are_as_accurate_as_in_onnxruntime(normal, rows):
    b, a = Weights(1024, 500), normal(rows, 1024) * np.exp(normal(1024))
    node = b.product(a, accuracy_level=4)
    ours, theirs = (
        np.linalg.norm(result[0] - a @ b.matrix)
        for result in (node.run(), in_onnxruntime(node.model, node.feed))
    )
    assert 0 < ours < 1.1 * theirs


@pytest.mark.parametrize("zeros", [None, "packed", "float"])
def test_depths_in_another_order(normal, zeros):
    b, a = Weights(96, 20, zeros=zeros), normal(5, 96)
    blocks = np.random.default_rng(1).permutation(np.arange(96, dtype=np.int32) // 32)
    matrix = (b.codes.reshape(20, 96) - b.points[:, blocks]) * b.scales[:, blocks]
    # Given g_idx, ONNX Runtime takes every packed zero point to be 8.
    b.product(a, g_idx=blocks).check([wide(a)[0] @ matrix.T], peer=zeros != "packed")


def test_gather_gives_zeros_for_an_index_out_of_range():
    b = Weights(64, 6)
    inputs = [b.inputs[0].reshape(6, -1), np.array([6, -1, -7]), b.scales]
    expected = np.stack([np.zeros(64), b.matrix[:, -1], np.zeros(64)])
    Node("GatherBlockQuantized", inputs, block_size=32).check([expected])


@each_type
@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("zeros", [None, "packed"])
def test_gather_block_quantized(dtype, bits, zeros):
    b, indices = Weights(96, 11, bits, zeros=zeros, dtype=dtype), np.array([[10, 0], [-2, 3]])
    inputs = [b.inputs[0].reshape(11, -1), indices, *b.inputs[1:]]
    node = Node("GatherBlockQuantized", inputs, bits=bits, block_size=32)
    node.check([b.matrix.T[indices]], dtype)


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_gather_int4(normal, axis):
    random = np.random.default_rng(1)
    codes, points = (random.integers(-8, 8, (3, n, 5)) for n in (37, 3))
    scales, indices = normal(3, 3, 5), np.array([2, 0], np.int32)
    of_code = np.arange(37) // 16
    values = (codes - points[:, of_code]) * scales[:, of_code]
    inputs = [codes.astype(ml_dtypes.int4), indices, scales, points.astype(ml_dtypes.int4)]
    node = Node("GatherBlockQuantized", inputs, constants=[0, 3], gather_axis=axis, block_size=16)
    node.check([values.take(indices, axis)])


def loaded(model, **options):
    return lanewise.InferenceSession(model, **{"threads": 1, "precision": "exact"} | options)


@pytest.mark.parametrize("code_type", [ml_dtypes.int4, ml_dtypes.uint4, np.int8, np.uint8])
@pytest.mark.parametrize("op", ["MatMul", "Gemm"])
def test_blocked_dequantize_keeps_its_codes(normal, code_type, op):
    limits = ml_dtypes.iinfo(code_type)
    b = Weights(1000, 256, limits.bits, zeros="packed")
    codes = b.codes.reshape(256, -1)[:, :1000] + limits.min
    weights = {
        name: np.ascontiguousarray(x if op == "Gemm" else x.T).astype(dtype)
        for name, x, dtype in [
            ("codes", codes, code_type),
            ("scales", b.scales, np.float32),
            ("points", b.points + limits.min, code_type),
        ]
    }
    nodes = [
        helper.make_node("DequantizeLinear", weights, ["b"], axis=int(op == "Gemm"), block_size=32),
        helper.make_node(op, ["a", "b"], ["y"], **{"transB": 1} if op == "Gemm" else {}),
    ]
    feed = {"a": normal(3, 1000)}
    session = loaded(serialized(nodes, feed, ["y"], weights))
    assert session.memory_bytes < 2 * codes.size
    np.testing.assert_allclose(session.run(None, feed)[0], feed["a"] @ b.matrix, atol=1e-5)


def test_tied_embeddings_are_held_once(normal):
    b, feed, weights = Weights(128, 8000), {"ids": np.array([[7999, 0, 33]])}, {}
    head = b.in_graph("x", "y", weights)
    weights["table"] = b.inputs[0].reshape(8000, -1)
    lookup = helper.make_node(
        "GatherBlockQuantized", ["table", "ids", "y1"], ["x"], domain=MICROSOFT, block_size=32
    )
    table = b.matrix.T.astype(np.float32)
    floats = [
        helper.make_node("Gather", ["table", "ids"], ["x"]),
        helper.make_node("MatMul", ["x", "head"], ["y"]),
    ]
    for nodes, constants in [
        ([lookup, head], weights),
        (floats, {"table": table, "head": table.T}),
    ]:
        session = loaded(serialized(nodes, feed, ["x", "y"], constants))
        assert session.memory_bytes < 1.6 * constants["table"].nbytes
        x, y = session.run(None, feed)
        np.testing.assert_array_equal(x, table[feed["ids"]])
        np.testing.assert_allclose(y, x @ b.matrix, atol=1e-6)


@each_type
@pytest.mark.parametrize("rows", [1, 2, 150])
@pytest.mark.parametrize("level", [0, 4])
@pytest.mark.parametrize("up_zeros", [None, "packed"])
def test_a_fused_layer_gives_what_its_nodes_give(normal, dtype, rows, level, up_zeros):
    weights = {"gamma": normal(100, dtype=dtype)}

    def product(a, result, depth, columns, zeros=None):
        b = Weights(depth, columns, zeros=zeros, dtype=dtype, seed=len(weights))
        return b.in_graph(a, result, weights, accuracy_level=level)

    nodes = [
        product("x", "mixed", 100, 100),
        helper.make_node(
            "SkipSimplifiedLayerNormalization",
            ["x", "mixed", "gamma"],
            ["normed", "", "", "sum"],
            domain=MICROSOFT,
        ),
        product("normed", "gate", 100, 330),
        product("normed", "up", 100, 330, up_zeros),
        helper.make_node("Sigmoid", ["gate"], ["sigmoid"]),
        helper.make_node("Mul", ["gate", "sigmoid"], ["swish"]),
        helper.make_node("Mul", ["swish", "up"], ["hidden"]),
        product("hidden", "down", 330, 100),
        helper.make_node("Add", ["sum", "down"], ["y"]),
    ]
    feed = {"x": normal(1, rows, 100, dtype=dtype)}
    model = serialized(nodes, feed, ["y"], weights)
    fused = loaded(model).run(None, feed)[0]
    np.testing.assert_array_equal(loaded(model, threads=3).run(None, feed)[0], fused)
    # A last bit may decide which way an element of A is rounded to int8.
    tolerance = 1e-2 if dtype == np.float16 else 2e-3 if level == 4 else 1e-5
    expected = loaded(model, optimize=False).run(None, feed)[0]
    np.testing.assert_allclose(fused, expected, atol=tolerance)


def test_bad_inputs(normal):
    b, a = Weights(64, 6, zeros="packed"), normal(2, 64)
    b.product(a[:, :63]).refuses("last axis must be K")
    b.product(a, N=7).refuses("'B'")
    b.product(a, N=-1).refuses("'N'")
    b.product(a, bits=3).refuses("unsupported value of 'bits'")
    b.product(a, block_size=24).refuses("multiple of 16")
    b.product(a, block_size=64).refuses("'scales'")
    b.product(a, accuracy_level=5).refuses("accuracy_level")
    b.product(a, bias=normal(5)).refuses("bias")
    b.product(a, g_idx=np.full(64, 9, np.int32)).refuses("g_idx")
    b.inputs[2] = b.inputs[2][:5]
    b.product(a).refuses("'zero_points'")
    codes = b.inputs[0].reshape(6, -1)
    Node("GatherBlockQuantized", [codes, np.array([0]), b.scales]).refuses("scales")
