"""The kinds of shape and value that have a kernel of their own, against NumPy on each ISA."""

import lanewise
import numpy as np
import pytest
from onnx import helper
from single_node import Node, serialized

pytestmark = pytest.mark.parametrize("isa", lanewise.available_isas())
same = np.testing.assert_array_equal


def run(isa, op, *inputs, **attributes):
    return Node(op, list(inputs), opset=21, **attributes).run(isa=isa, threads=3)[0]


@pytest.mark.parametrize("columns", [2, 3, 5, 9, 33])
def test_lines_down_few_columns(isa, columns, normal):
    x = normal(3, 1001, columns)
    axis = np.array([1])
    wide = x.astype(np.float64)
    np.testing.assert_allclose(
        run(isa, "ReduceSum", x, axis), wide.sum(1, keepdims=True), atol=1e-4
    )
    powers = np.exp(wide)
    np.testing.assert_allclose(
        run(isa, "Softmax", x, axis=1), powers / powers.sum(1, keepdims=True), rtol=1e-5
    )
    x[1, 777, columns - 1] = np.nan
    same(run(isa, "ReduceMax", x, axis), x.max(1, keepdims=True))
    same(run(isa, "ReduceMin", x, axis), x.min(1, keepdims=True))


@pytest.mark.parametrize("length", [25, 63, 64, 65, 1000, 70001])
def test_ties_in_arg_max(isa, length):
    x = np.random.default_rng(length).integers(-40, 40, (5, length)).astype(np.float32)
    for op, find in (("ArgMax", np.argmax), ("ArgMin", np.argmin)):
        same(run(isa, op, x, axis=1, keepdims=0), find(x, 1))
        last = run(isa, op, x, axis=1, keepdims=0, select_last_index=1)
        same(last, length - 1 - find(x[:, ::-1], 1))


@pytest.mark.parametrize("length", [64, 65, 127, 128, 200])
def test_arg_max_at_each_position(isa, length):
    x = np.eye(length, dtype=np.float32)
    for op, marked in (
        ("ArgMax", x),
        ("ArgMin", -x),
        ("ArgMax", np.where(x, np.float32("nan"), x)),
    ):
        same(run(isa, op, marked, axis=1, keepdims=0), np.arange(length))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_remainders_of_large_quotients_are_exact(isa, dtype):
    random = np.random.default_rng(2)
    x, y = (random.standard_normal((2, 4099)) * 10.0 ** random.uniform(-30, 30, (2, 4099))).astype(
        dtype
    )
    same(run(isa, "Mod", x, y, fmod=1), np.fmod(x, y))


def test_powers_of_small_whole_numbers_are_exact(isa):
    base, exponent = np.meshgrid(np.arange(-10.0, 11), np.arange(8.0))
    same(run(isa, "Pow", base.astype(np.float32), exponent.astype(np.float32)), base**exponent)


def test_huge_angles_among_small_ones(isa, normal):
    x = normal(1003)
    x[::3] *= np.logspace(4, 37, x[::3].size, dtype=np.float32)
    for op, function in (("Sin", np.sin), ("Cos", np.cos)):
        np.testing.assert_allclose(run(isa, op, x), function(x.astype(np.float64)), rtol=3e-7)


def test_movement_of_single_elements_and_bands(isa, normal):
    x = normal(300, 701)
    random = np.random.default_rng(3)
    indices = random.permuted(np.tile(np.arange(-701, 0), (300, 1)), axis=1)[:, :333].copy()
    same(run(isa, "GatherElements", x, indices, axis=1), np.take_along_axis(x, indices, 1))
    updates, scattered = normal(*indices.shape), x.copy()
    np.put_along_axis(scattered, indices, updates, 1)
    same(run(isa, "ScatterElements", x, indices, updates, axis=1), scattered)
    for diagonal in (-400, -3, 0, 5, 800):
        same(run(isa, "Trilu", x, np.array(diagonal)), np.triu(x, diagonal))
        same(run(isa, "Trilu", x, np.array(diagonal), upper=0), np.tril(x, diagonal))
    same(run(isa, "Range", *map(np.array, (5, -900000, -3))), np.arange(5, -900000, -3))


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
@pytest.mark.parametrize(
    ("rows", "widths"),
    [
        (70001, [1, 2, 5]),
        (1, [700001, 0, 3, 900002]),
        (7, [0, 100003, 1, 90001, 0]),
        (97, [7001, 0, 6007]),
        (43, [*range(300)]),
    ],
)
def test_threads_share_the_parts_of_a_whole(isa, dtype, rows, widths):
    whole = np.random.default_rng(0).integers(0, 256, (rows, sum(widths))).astype(dtype)
    parts = [part.copy() for part in np.split(whole, np.cumsum(widths)[:-1], 1)]
    same(run(isa, "Concat", *parts, axis=1), whole)
    names = [f"y{i}" for i in range(len(widths))]
    split = Node("Split", [whole, np.array(widths)], names, opset=21, axis=1)
    for found, part in zip(split.run(isa=isa, threads=3), parts, strict=True):
        same(found, part)


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_one_float_out_of_range_among_many(isa, dtype, normal):
    limits = np.iinfo(dtype)
    to = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    for odd in (2.0**31 - 128, 2.0**31, -(2.0**31), -(2.0**31) - 256, 2.0**63, -np.inf, np.nan):
        x = normal(1000) * np.float32(1e6)
        expected = x.astype(dtype)
        x[333] = odd
        expected[333] = 0 if np.isnan(odd) else min(max(odd, limits.min), limits.max)
        same(run(isa, "Cast", x, to=to), expected)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_subnormal_sigmoids(isa, dtype):
    limits = np.finfo(dtype)
    x = np.linspace(
        np.log(limits.smallest_subnormal) - 3, np.log(limits.tiny) + 3, 1001, dtype=dtype
    )
    expected = np.exp(x.astype(np.longdouble)).astype(dtype)
    np.testing.assert_array_max_ulp(run(isa, "Sigmoid", x), expected, 4)
    flushed = Node("Sigmoid", [x], opset=21).run(isa=isa, flush_to_zero=True)[0]
    same(flushed == 0, expected < limits.tiny)


@pytest.mark.parametrize("op", ["And", "Or", "Xor", "Equal"])
def test_any_byte_but_zero_is_true(isa, op):
    a, b = np.random.default_rng(4).choice(np.uint8([0, 0, 1, 2, 128, 255]), (2, 3, 333))
    function = np.equal if op == "Equal" else getattr(np, f"logical_{op.lower()}")
    for other in (b, b[:, :1].copy()):
        result = run(isa, op, a.view(bool), other.view(bool))
        same(result.view(np.uint8), function(a != 0, other != 0))


def test_a_bool_input_that_is_also_passed_on_becomes_zeros_and_ones(isa):
    feed = {"a": np.uint8([0, 1, 2, 255] * 500).view(bool)}
    nodes = [helper.make_node("Not", ["a"], ["b"]), helper.make_node("Identity", ["a"], ["c"])]
    for passed_on in "ac":
        model = serialized(nodes, feed, ["b", passed_on], {})
        results = lanewise.InferenceSession(model, isa=isa).run(None, feed)
        same(np.stack(results).view(np.uint8), [[1, 0, 0, 0] * 500, [0, 1, 1, 1] * 500])


@pytest.mark.parametrize(
    "ops", ["Sub", "Mul", "Add", "Sub Mul Add", "Mul Add", "Add Mul", "Sub Add"]
)
@pytest.mark.parametrize("seed", range(12))
def test_rows_shifted_and_scaled_by_columns(isa, ops, seed):
    random = np.random.default_rng(seed)
    batch, rows, columns = 3, random.integers(8, 300), random.integers(16, 70)

    def operand(*shapes):
        x = random.standard_normal(shapes[random.integers(len(shapes))], np.float32)
        x.flat[random.integers(0, x.size, x.size // 5)] = -0.0
        return x

    feed = {"x": operand((batch, rows, columns), (rows, columns), (columns,), (batch, 1, columns))}
    # After a Neg, the other nodes work in place on its result.
    nodes = [helper.make_node("Neg", ["x"], ["v"])] if seed % 2 else []
    expected = -feed["x"] if nodes else feed["x"]
    functions = {"Sub": np.subtract, "Mul": np.multiply, "Add": np.add}
    for op in ops.split():
        feed[op] = operand((rows, 1), (batch, rows, 1), (batch, 1, 1), (1,))
        order = -1 if random.random() < 0.3 else 1
        inputs = [nodes[-1].output[0] if nodes else "x", op][::order]
        nodes.append(helper.make_node(op, inputs, [f"after {op}"]))
        expected = functions[op](*[expected, feed[op]][::order])
    model = serialized(nodes, feed, nodes[-1].output, {})
    for optimize in (False, True):
        session = lanewise.InferenceSession(model, isa=isa, threads=3, optimize=optimize)
        same(session.run(None, feed)[0].view(np.uint32), expected.view(np.uint32))


@pytest.mark.parametrize("channels", [9, 40])
def test_threads_share_the_pixels_of_a_large_image(isa, channels, normal):
    x = normal(1, channels, 191, 197)
    weights = np.zeros((channels, 1, 3, 3), np.float32)
    weights[:, :, 1, 1] = 1
    result = run(isa, "Conv", x, weights, group=channels, pads=[1] * 4, strides=[2, 2])
    same(result, x[:, :, ::2, ::2])
