"""Seeded random graphs, against onnx.reference and with rewrites on against off."""

import os
import warnings

import lanewise
import numpy as np
import pytest
from onnx.backend.test.loader import load_model_tests
from random_graphs import reference
from random_nodes import MAKERS, grow

# More seeds find more faults. A few thousand take a minute.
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


def operators_in(nodes):
    inner = (operators_in(attribute.g.node) for node in nodes for attribute in node.attribute)
    return {node.op_type for node in nodes}.union(*inner)


def test_every_operator_has_a_maker_or_cases_of_onnx():
    with warnings.catch_warnings(action="ignore"):
        cases = load_model_tests(kind="node")
    in_cases = set().union(*(operators_in(case.model.graph.node) for case in cases))
    in_graphs = set().union(*(operators_in(grow(seed).nodes) for seed in range(len(MAKERS))))
    not_in_onnx = {"Dot", "Zeros", "Ones", "SimplifiedLayerNormalization"}
    # onnx.reference cannot run these. Their own tests are in this folder.
    lack_reference = {"MaxRoiPool", "Multinomial", "RandomNormal", "RandomUniform"}
    without = set(lanewise._native.operators()) - set(MAKERS) - in_cases - in_graphs
    assert without == not_in_onnx | lack_reference


@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_graph(seed):
    graph = grow(seed)
    names = [name for node in graph.nodes for name in node.output]
    isas = lanewise.available_isas()
    isa = isas[seed % len(isas)]
    plain = lanewise.InferenceSession(graph.model(names), isa=isa, optimize=False)
    values = graph.values | dict(zip(names, plain.run(None, graph.inputs), strict=True))
    # The reference gets our operands for each node, so that a difference in rounding cannot flip a
    # later comparison.
    for node in graph.nodes:
        for name, expected in zip(node.output, reference(node, values), strict=True):
            assert_close(values[name], expected, f"{node.op_type} giving {name}")

    outputs = [name for name in names if name in graph.leaves() or graph.random.random() < 0.1]
    session = lanewise.InferenceSession(graph.model(outputs), isa=isa)
    for _ in range(2):
        for name, result in zip(outputs, session.run(None, graph.inputs), strict=True):
            assert_close(result, values[name], f"{name}, rewritten")


def assert_inferred(session, feed, results):
    """Whatever the session has inferred of its outputs' shapes is true of these results."""
    sizes = {f"{name}[{i}]": dim for name, x in feed.items() for i, dim in enumerate(x.shape)}
    for (name, _, _, dims), result in zip(session._inferred_outputs(), results, strict=True):
        if dims is not None:
            assert len(dims) == result.ndim, name
            for dim, real in zip(dims, result.shape, strict=True):
                assert sizes.get(dim, dim) in (None, real), f"{name}: {dims}, not {result.shape}"


def try_run(session, feed):
    try:
        return session.run(None, feed)
    except lanewise.InvalidArgumentError:
        return None


@pytest.mark.parametrize("seed", range(SEEDS))
def test_values_and_shapes_change_between_runs(seed):
    graph = grow(seed)
    graph.unfreeze()
    names = [name for node in graph.nodes for name in node.output]
    # A session reuses the result of Shape between runs if it holds that the input shapes decide it.
    for name in graph.random.choice(names, 3):
        graph.add("Shape", str(name))
    present = sorted({dim for x in graph.inputs.values() for dim in x.shape} - {0, 1})
    changing = graph.choice(*present, None)
    dims = {
        name: [None if dim == changing else graph.choice(dim, dim, None) for dim in x.shape]
        for name, x in graph.inputs.items()
        if graph.random.random() < 0.9
    }
    model = graph.model(graph.leaves(), dims)
    whole = lanewise.InferenceSession(graph.model(names, dims), optimize=False)
    plain = lanewise.InferenceSession(model, optimize=False)
    session = lanewise.InferenceSession(model)
    resized = [{}, {}, {changing: graph.integer(1, 7)}, {changing: graph.integer(1, 7)}, {}]
    for feed in [graph.inputs, *map(graph.varied_inputs, resized), graph.inputs]:
        expected = try_run(plain, feed)
        results = try_run(session, feed)
        if expected is None:
            assert feed is not graph.inputs
            continue
        assert_inferred(whole, feed, whole.run(None, feed))
        assert_inferred(session, feed, results)
        for name, result, value in zip(graph.leaves(), results, expected, strict=True):
            assert_close(result, value, name)
