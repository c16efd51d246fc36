"""The fast precision, on seeded random products against the exact one."""

import pickle

import lanewise
import numpy as np
import pytest
from onnx.helper import make_node
from random_graphs import make_model


def products(random):
    """Products of one input, in the spellings and with the epilogues that rewrites act on."""
    depth = int(random.choice([random.integers(24, 140), random.integers(500, 1100)]))
    x = random.standard_normal((*random.integers(1, 9, random.integers(0, 4)), depth))
    nodes, weights, source = [], {}, "x"
    if x.ndim >= 2 and random.random() < 0.4:
        order = random.permutation(x.ndim)
        x = x.transpose(np.argsort(order))
        nodes.append(make_node("Transpose", ["x"], [source := "t"], perm=order.tolist()))
    outputs = [f"y{i}" for i in range(random.integers(1, 4))]
    for y in outputs:
        columns = int(random.integers(128, 200))
        w = random.standard_normal((depth, columns)) / depth**0.5
        weights |= {f"{y}w": w, f"{y}b": random.standard_normal(columns)}
        if x.ndim == 2 and random.random() < 0.5:
            weights[f"{y}w"] = w.T
            operands = [source, f"{y}w", f"{y}b"]
            nodes.append(
                make_node("Gemm", operands, [f"{y}s"], transB=1, alpha=random.choice([1, 0.5]))
            )
        else:
            nodes.append(make_node("MatMul", [source, f"{y}w"], [f"{y}p"]))
            nodes.append(make_node("Add", [f"{y}p", f"{y}b"], [f"{y}s"]))
        nodes.append(make_node(random.choice(["Relu", "Tanh", "Neg"]), [f"{y}s"], [y]))
    return nodes, x, outputs, weights


def convolution(random):
    op = random.choice(["Conv", "Conv", "ConvTranspose"])
    inputs, filters = (16 * random.integers(4, 7, 2) - (random.random() < 0.3)).tolist()
    rank, taps, groups = (int(random.choice(c)) for c in ([1, 2, 2], [1, 2, 3, 3], [1, 1, 2]))
    x = random.standard_normal(
        (random.integers(1, 3), groups * inputs, *random.integers(3, 15, rank))
    )
    channels = (groups * filters, inputs) if op == "Conv" else (groups * inputs, filters)
    weights = {
        "w": random.standard_normal((*channels, *[taps] * rank)) / (inputs * taps**rank) ** 0.5,
        "b": random.standard_normal(groups * filters),
    }
    strides = [int(random.choice([1, 1, 2]))] * rank
    pads = random.integers(0, 2, 2 * rank).tolist()
    nodes = [
        make_node(op, ["x", "w", "b"], ["c"], group=groups, strides=strides, pads=pads),
        make_node("Relu", ["c"], ["y"]),
    ]
    return nodes, x, ["y"], weights


@pytest.mark.parametrize("seed", range(60))
def test_fast_is_near_exact_and_the_same_on_any_threads(seed):
    random = np.random.default_rng(seed)
    nodes, x, outputs, weights = (products, convolution)[seed % 2](random)
    dtype = np.float16 if seed % 5 == 0 else np.float32
    feed = {"x": np.ascontiguousarray(x, dtype)}
    model = make_model(nodes, feed, outputs, {name: w.astype(dtype) for name, w in weights.items()})
    isa = random.choice(lanewise.available_isas())

    def run(**settings):
        session = lanewise.InferenceSession(model, isa=isa, **settings)
        return np.concatenate([y.ravel() for y in session.run(None, feed)]).astype(float)

    exact, fast = run(precision="exact"), run(precision="fast", threads=1)
    assert 0 < np.linalg.norm(fast - exact) < 1e-3 * np.linalg.norm(exact)
    np.testing.assert_array_equal(run(precision="fast", threads=3), fast)


def test_pickles_carry_the_precision_whatever_the_environment_says(monkeypatch):
    random = np.random.default_rng(0)
    feed = {"x": random.standard_normal((3, 64), np.float32)}
    weights = {"w": random.standard_normal((64, 64), np.float32)}
    model = make_model([make_node("MatMul", ["x", "w"], ["y"])], feed, ["y"], weights)
    exact = lanewise.InferenceSession(model)
    monkeypatch.setenv("LANEWISE_PRECISION", "fast")
    fast = lanewise.InferenceSession(model)
    assert (exact.precision, fast.precision) == ("exact", "fast")
    assert 0 < np.abs(fast.run(None, feed)[0] - exact.run(None, feed)[0]).max() < 0.01
    for session, other in ((exact, "fast"), (fast, "exact")):
        monkeypatch.setenv("LANEWISE_PRECISION", other)
        copy = pickle.loads(pickle.dumps(session))
        np.testing.assert_array_equal(copy.run(None, feed)[0], session.run(None, feed)[0])

    monkeypatch.setenv("LANEWISE_PRECISION", "fast")
    state = exact.__getstate__()
    older = lanewise.InferenceSession.__new__(lanewise.InferenceSession)
    older.__setstate__(state | {"format": 1, "settings": state["settings"][:5]})
    assert older.precision == "exact"
    with pytest.raises(lanewise.InvalidArgumentError, match="exact or fast"):
        lanewise.InferenceSession(model, precision="quick")
