"""Einsum, Unique, Det and the running totals, against NumPy."""

import lanewise
import numpy as np
import pytest
from single_node import Node


def random_einsum(random):
    sizes = dict(zip("abcdEF", random.integers(1, 6, 6), strict=True))
    terms, operands = [], []
    for _ in range(random.choice([1, 2, 2, 2, 3, 4, 8])):
        letters = list(
            random.choice(list(sizes), random.integers(0, 5), replace=random.random() < 0.2)
        )
        own = {letter: 1 if random.random() < 0.1 else sizes[letter] for letter in letters}
        shape = [own[letter] for letter in letters]
        if random.random() < 0.25:
            place = random.integers(0, len(letters) + 1)
            letters.insert(place, "...")
            shape[place:place] = [3, random.choice([1, 2])][random.integers(0, 3) :]
        terms.append("".join(letters))
        operands.append(random.integers(-3, 4, shape))
    equation = ", ".join(terms)
    if random.random() < 0.8:
        kept = [letter for letter in sizes if letter in equation and random.random() < 0.6]
        equation += "->" + "".join(random.permutation(kept + ["..."] * ("." in equation)))
    return equation, operands


@pytest.mark.parametrize("seed", range(20))
def test_random_equations(seed):
    random = np.random.default_rng(seed)
    for _ in range(50):
        equation, operands = random_einsum(random)
        dtype = random.choice([np.float64, np.int64, np.int32, np.int8])
        typed = [np.asarray(operand, dtype) for operand in operands]
        expected = np.asarray(np.einsum(equation, *operands)).astype(dtype)
        (result,) = Node("Einsum", typed, opset=12, equation=equation).run()
        np.testing.assert_array_equal(result, expected, equation, strict=True)


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bihd,bjhd->bhij", [(2, 33, 3, 20), (2, 70, 3, 20)]),
        ("ij,kj->ki", [(50, 70), (19, 70)]),
        ("j,ij", [(70,), (50, 70)]),
        ("ij,i", [(50, 70), (50,)]),
        ("ij,jk", [(3, 0), (0, 4)]),
    ],
)
@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_larger_products(normal, equation, shapes, dtype):
    operands = [normal(*shape, dtype=dtype) for shape in shapes]
    expected = np.einsum(equation, *(operand.astype(float) for operand in operands))
    Node("Einsum", operands, opset=12, equation=equation).check([expected], dtype, peer=False)


def test_the_order_avoids_a_huge_intermediate(normal):
    a, b, c = normal(5000, 2), normal(2, 5000), normal(5000)
    (result,) = Node("Einsum", [a, b, c], opset=12, equation="ij,jk,k").run(memory_limit=1 << 20)
    np.testing.assert_allclose(result, a @ (b @ c), atol=1e-3)


@pytest.mark.parametrize(
    ("equation", "message"),
    [
        ("ij", "1 term for 2 inputs"),
        ("ij,jk->il", "no input has"),
        ("ij,jk->ii", "repeats a label"),
        ("i.j,jk", "only letters"),
        ("...i...,jk", "only letters"),
        ("ijk,jk", "does not fit"),
        ("ij,ik", "both the sizes 2 and 3"),
        ("ii,jk", "both the sizes 2 and 3"),
    ],
)
def test_bad_equations(normal, equation, message):
    Node("Einsum", [normal(2, 3), normal(3, 4)], opset=12, equation=equation).refuses(message)


@pytest.mark.parametrize(
    "dtype", [np.float16, np.float32, np.float64, np.int8, np.int64, np.uint64, bool]
)
@pytest.mark.parametrize(
    ("shape", "axis"), [((7,), None), ((90, 70), None), ((2, 200, 1), 1), ((0, 3), None)]
)
@pytest.mark.parametrize("sorts", [0, 1])
def test_unique(normal, dtype, shape, axis, sorts):
    x = (normal(*shape) * (2 if axis else 40)).round().astype(np.int64).astype(dtype)
    values, firsts, inverse, counts = np.unique(x, True, True, True, axis)
    order = np.arange(len(firsts)) if sorts else np.argsort(firsts)
    expected = [
        values.take(order, axis),
        firsts[order],
        np.argsort(order)[inverse.ravel()],
        counts[order],
    ]
    attributes = {} if axis is None else {"axis": axis}
    results = Node("Unique", [x], ["y", "a", "b", "c"], opset=11, sorted=sorts, **attributes).run()
    for result, wanted in zip(results, expected, strict=True):
        np.testing.assert_array_equal(result, wanted, strict=True)


def test_unique_joins_zeros_and_nans():
    x = np.float32([np.nan, 0, -np.inf, -0.0, -np.nan, -1e-45])
    values, _, _, counts = Node("Unique", [x], ["y", "a", "b", "c"], opset=11).run()
    np.testing.assert_array_equal(values, np.float32([-np.inf, -1e-45, 0, np.nan]))
    assert counts.tolist() == [1, 1, 2, 2]


def test_determinants_of_special_matrices():
    def det(x):
        return Node("Det", [np.asarray(x)], opset=11).run()[0]

    assert det(np.diag([1e300, 1e300, 1e-300, 1e-300])) == pytest.approx(1)
    assert det(np.float32([[1, 2], [2, 4]])) == 0
    assert np.isnan(det(np.float32([[0, 1], [np.nan, 4]])))
    assert det(np.zeros((2, 0, 0))).tolist() == [1, 1]


@pytest.mark.parametrize(("shape", "axis"), [((2, 300_000), 1), ((100_000, 3), 0), ((40, 700), 0)])
def test_long_running_totals(normal, shape, axis):
    x = normal(*shape)
    expected = np.logaddexp.accumulate(30 * x.astype(float), axis)
    Node("LogCumSumExp", [30 * x], opset=29, axis=axis).check([expected], peer=False)
    factors = 1 + x / 1000
    expected = np.flip(np.cumprod(np.flip(factors.astype(float), axis), axis), axis)
    Node("CumProd", [factors, np.array(axis)], opset=26, reverse=1).check([expected], peer=False)


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("isa", lanewise.available_isas())
def test_special_values_in_a_running_log_sum(axis, isa):
    x = np.float32([-np.inf, -np.inf, 0, -50, -np.inf, 1000, np.inf, np.inf, 3, np.nan, *[1] * 30])
    lines = np.tile(x, (30, 1)) if axis else np.tile(x[:, None], 30)
    with np.errstate(invalid="ignore"):
        expected = np.logaddexp.accumulate(lines.astype(float), axis)
    np.testing.assert_allclose(
        Node("LogCumSumExp", [lines], opset=29, axis=axis).run(isa=isa)[0], expected, 1e-6
    )


def test_a_label_out_of_range(normal):
    Node("SoftmaxCrossEntropyLoss", [normal(2, 3), np.array([0, 3])], opset=13).refuses("label 3")
    Node("NegativeLogLikelihoodLoss", [normal(2, 3), np.array([-1, 0])], opset=13).refuses(
        "label -1"
    )
