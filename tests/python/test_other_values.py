"""Sequences, optional values and packed tensors, through Identity, If and Loop."""

import lanewise
import ml_dtypes
import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal
from onnx import helper
from typed_graphs import COUNT, FLAG, FLOATS, NIBBLES, SEQUENCE, graph, load

ARRAYS = [np.ones((2, 3), np.float32), np.arange(999, dtype=np.float32)]


def swapper(kind, optimize):
    """If picks a or b, and then a Loop swaps it with b, n times."""
    then_branch = graph([helper.make_node("Identity", ["a"], ["t"])], {}, {"t": kind})
    else_branch = graph([], {}, {"b": kind})
    body = graph(
        [helper.make_node("Identity", ["u"], ["w"])],
        {"i": COUNT, "go": FLAG, "u": kind, "v": kind},
        {"go": FLAG, "v": kind, "w": kind},
    )
    nodes = [
        helper.make_node("If", ["c"], ["p"], then_branch=then_branch, else_branch=else_branch),
        helper.make_node("Loop", ["n", "", "p", "b"], ["q", "unread"], body=body),
        helper.make_node("Identity", ["q"], ["y"]),
    ]
    inputs = {"a": kind, "b": kind, "c": FLAG, "n": COUNT}
    return load(nodes, inputs, {"y": kind}, optimize=optimize)


def assert_same(actual, expected):
    assert type(actual) is type(expected)
    if isinstance(expected, list):
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair)
    elif expected is not None:
        assert_array_equal(actual, expected, strict=True)
        assert not np.shares_memory(actual, expected)


def nibbles(*values):
    return np.array(values, ml_dtypes.int4)


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize(
    ("kind", "spelling", "a", "b"),
    [
        (NIBBLES, "tensor(int4)", nibbles(-8, 7, 1), nibbles(3)),
        (SEQUENCE, "seq(tensor(float))", ARRAYS, []),
        (helper.make_optional_type_proto(FLOATS), "optional(tensor(float))", ARRAYS[1], None),
        (helper.make_optional_type_proto(SEQUENCE), "optional(seq(tensor(float)))", None, ARRAYS),
    ],
)
def test_values_pass_through(kind, spelling, a, b, optimize):
    session = swapper(kind, optimize)
    assert session.get_inputs()[0].type == session.get_outputs()[0].type == spelling
    for c, n, expected in [(True, 0, a), (True, 1, b), (True, 4, a), (False, 2, b)]:
        assert_same(session.run(None, {"a": a, "b": b, "c": c, "n": n})[0], expected)


def test_a_loop_stacks_rows_that_end_within_a_byte():
    body = graph([], {"i": COUNT, "go": FLAG}, {"go": FLAG, "row": NIBBLES})
    nodes = [helper.make_node("Loop", ["n", ""], ["rows"], body=body)]
    session = load(nodes, {"n": COUNT, "row": NIBBLES}, {"rows": NIBBLES})
    row = nibbles(-8, 7, 1)
    assert_same(session.run(None, {"n": 37, "row": row})[0], np.tile(row, (37, 1)))


@pytest.mark.parametrize(
    ("a", "words"),
    [
        (ARRAYS[0], "'a' is a sequence: give it a list"),
        ([ARRAYS[0].astype(int)], "'a' has the wrong type"),
        (None, "'a' is missing"),
    ],
)
def test_a_wrong_sequence_is_refused(a, words):
    with pytest.raises(lanewise.InvalidArgumentError, match=words):
        swapper(SEQUENCE, True).run(None, {"a": a, "b": [], "c": True, "n": 1})


def test_an_operator_on_tensors_refuses_a_sequence_at_load():
    with pytest.raises(lanewise.InvalidModelError, match=r"Neg.*sequence"):
        load([helper.make_node("Neg", ["a"], ["y"])], {"a": SEQUENCE}, {"y": FLOATS})


def test_an_operator_without_a_kernel_for_a_narrow_type_is_unsupported():
    with pytest.raises(lanewise.UnsupportedError, match="int4"):
        load([helper.make_node("Neg", ["a"], ["y"])], {"a": NIBBLES}, {"y": NIBBLES})


def test_a_bool_that_a_branch_passes_on_becomes_zeros_and_ones():
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 21]>
        model (bool[2] x, bool c) => (bool[2] y) <bool yes = {1}> {
            a = If(c) <then_branch = one () => (bool[2] x) {},
                       else_branch = two () => (bool[2] x) {}>
            y = Equal(a, yes)
        }""")
    feed = {"x": np.uint8([2, 0]).view(bool), "c": np.array(True)}
    assert lanewise.InferenceSession(model).run(None, feed)[0].tolist() == [True, False]
