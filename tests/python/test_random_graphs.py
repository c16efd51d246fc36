"""Seeded random graphs, against onnx.reference and with rewrites on against off."""

import os

import lanewise
import numpy as np
import pytest
from random_graphs import reference
from random_nodes import MAKERS, grow

# More find more, and take a minute for each few thousand.
SEEDS = int(os.environ.get("LANEWISE_RANDOM_GRAPHS", "600"))


def assert_close(actual, expected, message):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), message
    scale = np.abs(expected[np.isfinite(expected)].astype(float)).max(initial=1)
    np.testing.assert_allclose(
        actual,
        expected,
        rtol=0,
        atol=1e-4 * scale if actual.dtype.kind == "f" else 0,
        err_msg=message,
    )


def test_every_operator_is_covered():
    # ONNX has dropped Scatter by this opset, and never had the other three.
    assert set(lanewise._native.operators()) - set(MAKERS) == {"Scatter", "Dot", "Zeros", "Ones"}


@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_graph(seed):
    graph = grow(seed)
    names = [name for node in graph.nodes for name in node.output]
    isas = lanewise.available_isas()
    isa = isas[seed % len(isas)]
    plain = lanewise.InferenceSession(graph.model(names), isa=isa, optimize=False)
    values = graph.values | dict(zip(names, plain.run(None, graph.inputs), strict=True))
    # Node by node on our own operands, so that a rounding cannot tip a later comparison.
    for node in graph.nodes:
        for name, expected in zip(node.output, reference(node, values), strict=True):
            assert_close(values[name], expected, f"{node.op_type} giving {name}")

    outputs = [name for name in names if name in graph.leaves() or graph.random.random() < 0.1]
    session = lanewise.InferenceSession(graph.model(outputs), isa=isa)
    for _ in range(2):
        for name, result in zip(outputs, session.run(None, graph.inputs), strict=True):
            assert_close(result, values[name], f"{name}, rewritten")
