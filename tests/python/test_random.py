"""The random operators' distributions and seeds. Each bound is missed about once in a million."""

import math

import lanewise
import numpy as np
import pytest
from onnx import TensorProto, helper
from single_node import Node, serialized

COUNT = 200_000
each_float = pytest.mark.parametrize("dtype", [np.float32, np.float64])


def draw(op, like, **attributes):
    return Node(op, [like], opset=22, seed=5.0, **attributes).run()[0]


def assert_uniform(samples):
    """Kolmogorov and Smirnov's test, and no correlation between samples at any short distance."""
    assert (
        np.abs(np.sort(samples) - np.linspace(0, 1, len(samples))).max() < 2.7 / len(samples) ** 0.5
    )
    for lag in (1, 2, 3, 16, 256, 512, 1024):
        assert abs(np.corrcoef(samples[lag:], samples[:-lag])[0, 1]) < 5 / len(samples) ** 0.5


@each_float
def test_uniform(dtype):
    samples = draw("RandomUniformLike", np.empty(COUNT, dtype), low=-3.0, high=5.0)
    assert samples.dtype == dtype
    assert_uniform((samples + 3) / 8)


@each_float
def test_normal(dtype):
    scores = (draw("RandomNormalLike", np.empty(COUNT, dtype), mean=2.0, scale=3.0) - 2) / 3
    assert_uniform(0.5 + 0.5 * np.vectorize(math.erf)(scores / 2**0.5))
    assert 3.8 < abs(scores).max() < 7


@pytest.mark.parametrize(("low", "high"), [(0.0, 1.0), (-1.0, 0.0), (1000.0, 1001.0), (-3.0, -2.0)])
def test_rounding_never_reaches_the_upper_bound(low, high):
    samples = draw("RandomUniformLike", np.empty(COUNT, np.float16), low=low, high=high)
    assert low <= float(samples.min()) < low + 1e-3 and samples.max() < high


def test_bernoulli():
    chances = np.float32([0, 0.01, 0.5, 0.9, 1])
    hits = draw("Bernoulli", np.tile(chances, (COUNT, 1)), dtype=TensorProto.BOOL)
    assert (abs(hits.mean(0) - chances) <= 5 * np.sqrt(chances * (1 - chances) / COUNT)).all()


def test_multinomial():
    logits = np.float32([[-np.inf, 0, 1, -np.inf, 2, -np.inf], [500, 501, 499, 490, 0, 500]])
    samples = draw("Multinomial", logits, sample_size=COUNT)
    assert samples.dtype == np.int32
    for row, drawn in zip(logits.astype(float), samples, strict=True):
        chances = np.exp(row) / np.exp(row).sum()
        assert (
            abs(np.bincount(drawn, minlength=6) / COUNT - chances) <= 5 * np.sqrt(chances / COUNT)
        ).all()
    Node("Multinomial", [np.float32([[0, np.nan]])], opset=22).refuses("no probabilities")


@pytest.mark.parametrize("op", ["RandomUniform", "RandomNormal"])
def test_a_seed_fixes_the_series_of_runs(op):
    def series(node, **options):
        session = node.session(**options)
        return np.array([session.run(None, {})[0] for _ in range(3)])

    seeded = Node(op, [], opset=22, shape=[COUNT + 1], seed=0.0)
    runs = series(seeded)
    assert (runs[1:] == runs[:-1]).mean() < 1e-4
    np.testing.assert_array_equal(series(seeded, threads=3), runs)
    for isa in lanewise.available_isas():
        np.testing.assert_allclose(series(seeded, isa=isa), runs, atol=2e-6)
    assert (series(Node(op, [], opset=22, shape=[COUNT + 1], seed=1.0)) == runs).mean() < 1e-4
    unseeded = Node(op, [], opset=22, shape=[100])
    assert (series(unseeded) == series(unseeded)).mean() < 0.1


def test_twin_nodes_are_neither_merged_nor_folded():
    nodes = [helper.make_node("RandomNormalLike", ["w"], [name]) for name in "ab"]
    nodes.append(helper.make_node("Sub", ["a", "b"], ["y"]))
    session = lanewise.InferenceSession(
        serialized(nodes, {}, ["y"], {"w": np.zeros(50, np.float32)})
    )
    first, second = (session.run(None, {})[0] for _ in range(2))
    assert first.std() > 0.5 and (first - second).std() > 0.5
