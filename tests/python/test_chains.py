"""Fused chains of elementwise nodes and of convolutions keep the bits of their nodes."""

import lanewise
import ml_dtypes
import numpy as np
import pytest
from onnx import helper
from single_node import assert_same_as_unfused, serialized

UNARY = ("Neg", "Abs", "Relu", "Sqrt", "Sigmoid", "Floor")
BINARY = ("Add", "Sub", "Mul", "Div", "Min", "Max")
COMPARISONS = ("Less", "Greater", "LessOrEqual", "Equal")


@pytest.mark.parametrize("seed", range(150))
def test_random_elementwise_chains(seed):
    random = np.random.default_rng(seed)
    length = random.choice([random.integers(1, 200), random.integers(200, 40000)])
    feed = {name: random.standard_normal((3, length), np.float32) for name in "ab"}
    feed["row"] = random.standard_normal(length, np.float32)
    feed["a"].flat[random.integers(0, 3 * length, 4)] = [np.nan, np.inf, -0.0, 0.0]
    weights = {"half": np.array(0.5, np.float32)}
    values, nodes = ["half", "row", "b", "a"], []

    def add(op, *inputs):
        nodes.append(helper.make_node(op, inputs, [f"v{len(nodes)}"]))
        return nodes[-1].output[0]

    def pair():
        return random.permutation([values[-1], random.choice(values)]).tolist()

    for _ in range(random.integers(2, 10)):
        kind = random.random()
        if kind < 0.2:
            # A product with a Sigmoid could be taken for Swish, which rounds differently.
            values.append(add("Neg", add(str(random.choice(UNARY)), values[-1])))
        elif kind < 0.8:
            values.append(add(str(random.choice(BINARY)), *pair()))
        else:
            mask = add(str(random.choice(COMPARISONS)), *pair())
            values.append(add("Where", add("Not", mask) if kind < 0.9 else mask, *pair()))
    outputs = sorted({values[-1], str(random.choice([node.output[0] for node in nodes]))})
    isa = str(random.choice(lanewise.available_isas()))
    assert_same_as_unfused(serialized(nodes, feed, outputs, weights), feed, isa)


@pytest.mark.parametrize("seed", range(200))
def test_chains_with_more_live_values_than_registers(seed):
    """Operands come from any earlier node, so values move between registers and memory."""
    random = np.random.default_rng(seed)
    length = random.choice([128, 256, random.integers(129, 3000)])
    feed = {name: random.standard_normal((3, length), np.float32) for name in "abc"}
    feed["a"].flat[random.integers(0, 3 * length, 4)] = [np.nan, -np.inf, -0.0, -95.0]
    feed |= {"scale": np.array(-1.5, np.float32), "flag": np.array(seed % 2 == 0)}
    feed["mask"] = random.random((3, length)) < 0.5
    weights = {"half": np.array(0.5, np.float32)}
    floats, bools, nodes, unread = ["a", "b", "c"], ["mask"], [], []

    def add(results, op, *inputs):
        nodes.append(helper.make_node(op, inputs, [f"v{len(nodes)}"]))
        results.append(nodes[-1].output[0])
        unread[:] = [name for name in (*unread, results[-1]) if name not in inputs]

    def pick(names):
        return str(random.choice(names))

    def pair():
        return random.permutation([pick(floats), pick([*floats, "half", "scale"])]).tolist()

    for _ in range(random.integers(3, 14)):
        kind = random.random()
        if kind < 0.5:
            add(floats, pick(BINARY), *pair())
        elif kind < 0.7:
            # A product with a Sigmoid could be taken for Swish, which rounds differently.
            add([], pick(("Sigmoid", "Tanh", "Abs")), pick(floats))
            add(floats, "Neg", unread[-1])
        elif kind < 0.8:
            add(bools, pick(COMPARISONS), *pair())
        elif kind < 0.85:
            add(bools, pick(("And", "Or", "Xor")), pick(bools), pick([*bools, "flag"]))
        elif kind < 0.9:
            add(floats, "Clip", pick(floats), "scale", "half")
        else:
            add(floats, "Where", pick([*bools, "flag"]), *pair())
    # Joining the loose ends makes one region of the whole graph.
    while len(ends := [name for name in unread if name in floats]) > 1:
        add(floats, "Sub", *ends[-2:])
    model = serialized(nodes, feed, unread, weights)
    for isa in lanewise.available_isas():
        assert_same_as_unfused(model, feed, isa)


@pytest.mark.parametrize("seed", range(40))
def test_scaled_rows_of_stacked_matrices(seed):
    """Each operand repeats along its own axes, and threads start in the middle of a matrix."""
    random = np.random.default_rng(seed)
    shape = np.array([3, random.integers(2, 40), random.integers(8, 60), random.integers(16, 70)])

    def operand(columns):
        dims = np.where(random.random(3) < 0.6, shape[:3], 1)
        return random.standard_normal((*dims, columns), np.float32)

    feed = {"x": operand(shape[3]), "mean": operand(1), "scale": operand(1)}
    nodes = [
        helper.make_node("Sub", ["x", "mean"], ["centred"]),
        helper.make_node("Mul", ["centred", "scale"], ["y"]),
    ]
    model = serialized(nodes, feed, ["y"], {})
    for threads in (1, 3):
        (result,) = lanewise.InferenceSession(model, threads=threads).run(None, feed)
        np.testing.assert_array_equal(result, (feed["x"] - feed["mean"]) * feed["scale"])


@pytest.mark.parametrize("length", [7, 500, 1001, 3_000_001])
def test_chains_that_outgrow_the_caches(length, normal):
    """These take shorter chunks, prefetch the next one, and write past the caches."""
    shape = (3_000_001 // length, length)
    feed = {"a": normal(*shape), "b": normal(*shape), "row": normal(length)}
    nodes = [
        helper.make_node("Add", ["a", "row"], ["c"]),
        helper.make_node("Abs", ["c"], ["d"]),
        helper.make_node("Tanh", ["d"], ["e"]),
        helper.make_node("Mul", ["e", "b"], ["y"]),
    ]
    assert_same_as_unfused(serialized(nodes, feed, ["y"], {}), feed, None)


@pytest.mark.parametrize("isa", lanewise.available_isas())
@pytest.mark.parametrize(
    ("batch", "size", "window", "stride"),
    [(1, 112, 3, 1), (1, 111, 3, 2), (2, 57, 5, 1), (1, 90, 5, 2), (1, 23, 3, 1), (3, 5, 7, 1)],
)
def test_inverted_residual_blocks(isa, batch, size, window, stride, normal):
    narrow, wide = 12, 100
    weights = {
        "stem": normal(narrow, 3, 1, 1),
        "widen": normal(wide, narrow, 1, 1),
        "depthwise": normal(wide, 1, window, window),
        "bias": normal(wide),
        "narrow": normal(narrow, wide, 1, 1),
    }
    sliding = {"group": wide, "pads": [window // 2] * 4, "strides": [stride] * 2}
    nodes = [
        helper.make_node("Conv", ["x", "stem"], ["start"]),
        helper.make_node("Conv", ["start", "widen", "bias"], ["a"]),
        helper.make_node("Relu", ["a"], ["b"]),
        helper.make_node("Conv", ["b", "depthwise", "bias"], ["c"], **sliding),
        helper.make_node("HardSwish", ["c"], ["d"]),
        helper.make_node("Conv", ["d", "narrow"], ["e"]),
        helper.make_node("Add", ["e", "start" if stride == 1 else "e"], ["f"]),
        helper.make_node("GlobalMaxPool", ["f"], ["peaks"]),
    ]
    feed = {"x": normal(batch, 3, size, size + 3)}
    assert_same_as_unfused(serialized(nodes, feed, ["f", "peaks"], weights), feed, isa)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_convolutions_of_16_bit_floats_with_folded_normalisation(normal, dtype):
    """Folding gives these convolutions float32 weights, like those that a chain fuses."""
    nodes = [
        helper.make_node("Conv", ["x", "stem"], ["a"]),
        helper.make_node("Conv", ["a", "widening"], ["b"]),
        helper.make_node("BatchNormalization", ["b", *["ones"] * 4], ["c"]),
        helper.make_node("Conv", ["c", "depthwise"], ["d"], group=32),
        helper.make_node("BatchNormalization", ["d", *["ones"] * 4], ["e"]),
        helper.make_node("MaxPool", ["e"], ["y"], kernel_shape=[2, 2]),
    ]
    shapes = {"stem": (8, 8, 3, 3), "widening": (32, 8, 1, 1), "depthwise": (32, 1, 3, 3)}
    weights = {name: normal(*shape, dtype=dtype) for name, shape in shapes.items()}
    feed = {"x": normal(1, 8, 20, 20, dtype=dtype)}
    model = serialized(nodes, feed, ["y"], weights | {"ones": np.ones(32, dtype)}, opset=22)
    fused, plain = (
        lanewise.InferenceSession(model, optimize=optimize).run(None, feed)[0].astype(np.float32)
        for optimize in (True, False)
    )
    margin = 4 * float(ml_dtypes.finfo(dtype).eps) * np.abs(plain).max()
    np.testing.assert_allclose(fused, plain, atol=margin)


def test_a_normalisation_of_other_channels_is_refused_after_a_convolution(normal):
    nodes = [
        helper.make_node("Conv", ["x", "w"], ["a"]),
        helper.make_node("Relu", ["a"], ["b"]),
        helper.make_node("BatchNormalization", ["b", *["ones"] * 4], ["y"]),
    ]
    feed, weights = {"x": normal(1, 2, 3, 3)}, {"w": normal(1, 2, 1, 1), "ones": np.ones(3, "f")}
    with pytest.raises(lanewise.Error, match="BatchNormalization"):
        lanewise.InferenceSession(serialized(nodes, feed, ["y"], weights)).run(None, feed)
