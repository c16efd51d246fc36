"""RNN, GRU, LSTM and DynamicQuantizeLSTM, against their equations."""

import numpy as np
import pytest
from single_node import Node, in_onnxruntime, wide

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
FUNCTIONS = {
    "Sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "Tanh": np.tanh,
    "Relu": lambda x: np.maximum(x, 0),
    "Softsign": lambda x: x / (1 + abs(x)),
    "Softplus": lambda x: np.log1p(np.exp(x)),
    # These have the alphas and betas that `test_activations` gives them.
    "HardSigmoid": lambda x: np.clip(0.25 * x + 0.5, 0, 1),
    "Affine": lambda x: 0.25 * x + 0.5,
    "ScaledTanh": lambda x: 0.25 * np.tanh(0.5 * x),
    "LeakyRelu": lambda x: np.where(x < 0, 0.25 * x, x),
    "Elu": lambda x: np.where(x < 0, 0.25 * np.expm1(x), x),
    "ThresholdedRelu": lambda x: np.where(x > 0.25, x, 0),
}
USUAL = {"RNN": ["Tanh"], "GRU": ["Sigmoid", "Tanh"], "LSTM": ["Sigmoid", "Tanh", "Tanh"]}


def step(op, x, r, rb, h, c, p, attributes):
    """One time step. `x` is the input already multiplied by W, with W's bias added."""
    f, g, last = ([FUNCTIONS[name] for name in attributes.get("activations", USUAL[op])] * 3)[:3]
    limit = attributes.get("clip", np.inf)

    def clipped(sums):
        return np.clip(sums, -limit, limit)

    sums = np.split(x + r @ h + rb, GATES[op])
    if op == "RNN":
        return f(clipped(sums[0])), c
    if op == "GRU":
        z, reset = f(clipped(sums[0])), f(clipped(sums[1]))
        xn, rn, bn = (np.split(whole, 3)[2] for whole in (x, r, rb))
        share = (
            reset * (rn @ h + bn)
            if attributes.get("linear_before_reset")
            else rn @ (reset * h) + bn
        )
        return (1 - z) * g(clipped(xn + share)) + z * h, c
    pi, po, pf = np.split(p, 3)
    i = f(clipped(sums[0] + pi * c))
    forget = 1 - i if attributes.get("input_forget") else f(clipped(sums[2] + pf * c))
    c = forget * c + i * g(clipped(sums[3]))
    return f(clipped(sums[1] + po * c)) * last(c), c


def reference(op, inputs, attributes):
    x, w, r, b = wide(*inputs[:4])
    lengths, ways, units = inputs[4], len(w), r.shape[2]
    h, c, p = wide(*(inputs + [None] * 2)[5:8])
    h, c = (np.zeros((ways, x.shape[1], units)) + state for state in (h, c))
    p = np.zeros((ways, 3 * units)) + p
    y = np.zeros((len(x), *h.shape))
    for way, row in np.ndindex(h.shape[:2]):
        steps = range(len(x) if lengths is None else lengths[row])
        wb, rb = np.split(b[way], 2)
        for t in reversed(steps) if way or attributes.get("direction") == "reverse" else steps:
            share = w[way] @ x[t, row] + wb
            h[way, row], c[way, row] = step(
                op, share, r[way], rb, h[way, row], c[way, row], p[way], attributes
            )
            y[t, way, row] = h[way, row]
        if lengths is not None and lengths[row] == 0:
            h[way, row] = c[way, row] = 0
    return [y, h, c][: 3 if op == "LSTM" else 2]


def operands(normal, op, units, batch=3, ways=1, dtype=np.float32, steps=5, width=7, lengths=None):
    rows = GATES[op] * units
    inputs = [
        normal(steps, batch, width),
        normal(ways, rows, width) / width**0.5,
        normal(ways, rows, units) / units**0.5,
        normal(ways, 2 * rows) / 2,
        *(normal(ways, batch, units) / 2 for _ in range(2 if op == "LSTM" else 1)),
    ]
    inputs = [x.astype(dtype) for x in inputs]
    inputs.insert(4, None if lengths is None else np.array(lengths, np.int32))
    return inputs


def layer(op, inputs, constants=(1, 2, 3), **attributes):
    outputs = ["y", "h", "c"][: 3 if op == "LSTM" else 2]
    return Node(op, inputs, outputs, constants, 22, hidden_size=inputs[2].shape[2], **attributes)


def check(op, inputs, constants=(1, 2, 3), peer=True, **attributes):
    expected = reference(op, inputs, attributes)
    layer(op, inputs, constants, **attributes).check(expected, inputs[0].dtype.type, peer)


@pytest.mark.parametrize("op", GATES)
@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize(
    ("units", "lengths"),
    [
        (5, [5, 0, 2]),
        (33, [1, 5, 3, 4, 2, 5, 5, 1, 3]),
        (70, [4]),
        (97, [5]),
        (70, [0]),
        (400, [3]),
        (400, [2, 5]),
    ],
)
def test_directions_and_lengths(normal, op, direction, units, lengths):
    ways = 2 if direction == "bidirectional" else 1
    check(op, operands(normal, op, units, len(lengths), ways, lengths=lengths), direction=direction)


@pytest.mark.parametrize("op", GATES)
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("constants", [(), (1, 2, 3)])
def test_types_and_fed_weights(normal, op, dtype, constants):
    check(op, operands(normal, op, 66, 1, dtype=dtype), constants)


@pytest.mark.parametrize(
    ("op", "attributes"),
    [
        ("GRU", {"linear_before_reset": 1}),
        ("GRU", {"linear_before_reset": 1, "clip": 0.4}),
        ("GRU", {"clip": 0.4}),
        ("RNN", {"clip": 0.4}),
        ("LSTM", {"clip": 0.4}),
        ("LSTM", {"input_forget": 1}),
        ("LSTM", {}),
    ],
)
def test_attributes_and_peepholes(normal, op, attributes):
    check(op, operands(normal, op, 19) + [normal(1, 57)] * (op == "LSTM"), **attributes)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_activations(normal, name):
    parameters = {"activation_alpha": [0.25], "activation_beta": [0.5]}
    check(
        "LSTM", operands(normal, "LSTM", 9), activations=["Sigmoid", name, "Softsign"], **parameters
    )


@pytest.mark.parametrize("op", GATES)
@pytest.mark.parametrize("lengths", [[3], [5, 0, 2]])
def test_batch_first(normal, op, lengths):
    inputs = operands(normal, op, 65, len(lengths), 2, lengths=lengths)
    y, *states = reference(op, inputs, {})
    for i in {0, 5, len(inputs) - 1}:
        inputs[i] = inputs[i].swapaxes(0, 1).copy()
    expected = [y.transpose(2, 0, 1, 3), *(state.swapaxes(0, 1) for state in states)]
    layer(op, inputs, direction="bidirectional", layout=1).check(expected, peer=False)


@pytest.mark.parametrize("op", GATES)
@pytest.mark.parametrize(("units", "batch"), [(80, 1), (80, 9), (520, 1)])
def test_the_fast_precision(normal, op, units, batch):
    node = layer(op, operands(normal, op, units, batch, width=64))
    error = np.abs(node.run(precision="fast")[0] - node.run()[0]).max()
    assert 0 < error < 2e-3


def test_no_steps_leave_the_initial_state(normal):
    inputs = operands(normal, "LSTM", 4, steps=0)
    y, h, c = layer("LSTM", inputs).run()
    assert y.shape == (0, 1, 3, 4)
    np.testing.assert_array_equal([h, c], inputs[5:])


@pytest.mark.parametrize(
    ("position", "value", "message"),
    [
        (0, np.zeros((5, 3, 8), np.float32), "'W' has the shape"),
        (2, np.zeros((1, 15, 4), np.float32), "'R' has the shape"),
        (3, np.zeros((1, 16), np.float32), "'B' has the shape"),
        (4, np.int32([1, 6, 2]), "'sequence_lens' has 6"),
        (4, np.int32([1, -1, 2]), "'sequence_lens' has -1"),
        (6, np.zeros((1, 2, 4), np.float32), "'initial_c' has the shape"),
    ],
)
def test_bad_operands(normal, position, value, message):
    inputs = operands(normal, "LSTM", 4)
    inputs[position] = value
    layer("LSTM", inputs).refuses(message)


@pytest.mark.parametrize(
    ("dtype", "per_column"), [(np.int8, False), (np.int8, True), (np.uint8, False)]
)
@pytest.mark.parametrize("constants", [(), (1, 2, 8, 9, 10, 11)])
def test_weights_in_bytes(normal, dtype, per_column, constants):
    inputs = operands(normal, "LSTM", 21, 2, 2, lengths=[5, 3])
    quantized = [*inputs, None]
    for i in (1, 2):
        scale = abs(inputs[i]).max(2 if per_column else (1, 2)) / 60
        codes = (inputs[i] / scale.reshape(2, -1, 1)).round()
        inputs[i] = codes * scale.reshape(2, -1, 1)
        zero = 120 if dtype == np.uint8 else 0
        quantized[i] = (codes + zero).astype(dtype).swapaxes(1, 2).copy()
        quantized += [scale, np.full(scale.shape, zero, dtype)]
    node = Node(
        "DynamicQuantizeLSTM",
        quantized,
        ["y", "h", "c"],
        constants,
        hidden_size=21,
        direction="bidirectional",
    )
    for expected in (reference("LSTM", inputs, {}), in_onnxruntime(node.model, node.feed)):
        for result, wanted in zip(node.run(), expected, strict=True):
            np.testing.assert_allclose(result, wanted, atol=0.03)
