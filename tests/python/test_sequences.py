"""The operators on sequences and optional values, and Scan. ONNX's cases cover their plain uses."""

import lanewise
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from onnx import helper
from typed_graphs import COUNT, FLAG, FLOATS, SEQUENCE, graph, load

node = helper.make_node
OPTIONAL = helper.make_optional_type_proto(FLOATS)


def numbers(sequence):
    return [float(item) for item in sequence]


@pytest.mark.parametrize("optimize", [False, True])
def test_sequences_that_grew_from_one_stay_apart(optimize):
    nodes = [
        node("SequenceInsert", ["s", "a"], ["sa"]),
        node("SequenceInsert", ["s", "b"], ["sb"]),
        node("SequenceErase", ["sa"], ["back"]),
        node("SequenceInsert", ["back", "b"], ["again"]),
        node("SequenceInsert", ["sa", "b", "zero"], ["front"]),
        node("SequenceErase", ["sa", "zero"], ["tail"]),
    ]
    outputs = dict.fromkeys(["sa", "sb", "back", "again", "front", "tail", "s"], SEQUENCE)
    session = load(
        nodes, {"s": SEQUENCE, "a": FLOATS, "b": FLOATS, "zero": COUNT}, outputs, optimize=optimize
    )
    one, two, three = (np.array(value, np.float32) for value in (1, 2, 3))
    for _ in range(2):
        results = session.run(None, {"s": [one], "a": two, "b": three, "zero": np.array(0)})
        assert list(map(numbers, results)) == [[1, 2], [1, 3], [1], [1, 3], [3, 1, 2], [2], [1]]
        tensors = [tensor for result in results for tensor in result]
        assert (
            len({tensor.ctypes.data for tensor in [*tensors, one, two, three]}) == len(tensors) + 3
        )


def appender(in_branch):
    """Appends each iteration's number to a sequence, which the body still reads afterwards."""
    append = node("SequenceInsert", ["s", "x"], ["t"])
    if in_branch:
        append = node(
            "If",
            ["go"],
            ["t"],
            then_branch=graph([node("SequenceInsert", ["s", "x"], ["u"])], {}, {"u": SEQUENCE}),
            else_branch=graph([], {}, {"s": SEQUENCE}),
        )
    body = graph(
        [node("Cast", ["i"], ["x"], to=1), append, node("SequenceLength", ["s"], ["length"])],
        {"i": COUNT, "go": FLAG, "s": SEQUENCE},
        {"go": FLAG, "t": SEQUENCE, "length": COUNT},
    )
    nodes = [
        node("SequenceEmpty", [], ["empty"]),
        node("Loop", ["n", "", "empty"], ["all", "lengths"], body=body),
        node("ConcatFromSequence", ["all"], ["y"], axis=0, new_axis=1),
    ]
    return graph(
        nodes, {"n": COUNT}, {"y": FLOATS, "lengths": helper.make_tensor_type_proto(7, None)}
    )


def model_of(main, opset=21):
    return helper.make_model(
        main, ir_version=10, opset_imports=[helper.make_opsetid("", opset)]
    ).SerializeToString()


@pytest.mark.parametrize("in_branch", [False, True])
def test_appending_in_a_loop_is_linear(in_branch):
    """Copying the sequence in each iteration would move terabytes."""
    session = lanewise.InferenceSession(model_of(appender(in_branch)))
    for result in session.run(None, {"n": np.array(200_000)}, lanewise.RunOptions(timeout=120)):
        assert_array_equal(result, np.arange(200_000))


def test_a_sequence_counts_against_the_memory_limit():
    main = graph([node("SplitToSequence", ["x"], ["s"])], {"x": FLOATS}, {"s": SEQUENCE})
    session = lanewise.InferenceSession(model_of(main), memory_limit=1 << 20)
    with pytest.raises(lanewise.Error, match="sequence of 1000000000 tensors"):
        session.run(None, {"x": np.empty((10**9, 0), np.float32)})


def test_parts_outlive_their_whole_and_are_never_overwritten(normal):
    nodes = [
        node("Neg", ["x"], ["whole"]),
        node("SplitToSequence", ["whole"], ["s"], keepdims=0),
        node("SequenceAt", ["s", "i"], ["part"]),
        node("Neg", ["part"], ["y"]),
        node("Add", ["x", "x"], ["z"]),
    ]
    session = load(nodes, {"x": FLOATS, "i": COUNT}, {"y": FLOATS, "z": FLOATS, "s": SEQUENCE})
    x = normal(3, 100)
    y, _, parts = session.run(None, {"x": x, "i": np.array(-2)})
    assert_array_equal(y, x[1])
    assert_array_equal(parts, -x)
    with pytest.raises(lanewise.InvalidArgumentError, match="position 3 is out of range"):
        session.run(None, {"x": x, "i": np.array(3)})


@pytest.mark.parametrize(
    ("nodes", "output", "message"),
    [
        ([node("SequenceAt", ["x", "i"], ["y"])], FLOATS, "must be a sequence"),
        ([node("SequenceInsert", ["s", "s"], ["y"])], SEQUENCE, "must be a tensor"),
        (
            [node("SequenceConstruct", ["x"], ["t"]), node("Neg", ["t"], ["y"])],
            FLOATS,
            "must be a tensor",
        ),
        ([node("SequenceConstruct", ["x"], ["y"])], FLOATS, "must be a sequence"),
        ([node("Optional", ["x"], ["t"]), node("Neg", ["t"], ["y"])], FLOATS, "must be a tensor"),
        ([node("Optional", [], ["y"])], OPTIONAL, "attribute 'type'"),
    ],
)
def test_kinds_are_checked_at_load(nodes, output, message):
    with pytest.raises(lanewise.InvalidModelError, match=message):
        load(nodes, {"x": FLOATS, "s": SEQUENCE, "i": COUNT}, {"y": output})


def test_an_absent_value_has_no_element():
    nodes = [node("Optional", [], ["o"], type=FLOATS), node("OptionalHasElement", ["o"], ["y"])]
    assert load(nodes, {}, {"o": OPTIONAL, "y": FLAG}).run(None, {}) == [None, False]
    nodes[1] = node("OptionalGetElement", ["o"], ["y"])
    with pytest.raises(lanewise.InvalidArgumentError, match="is absent"):
        load(nodes, {}, {"y": FLOATS}).run(None, {})


def test_a_loop_of_no_iterations_cannot_give_an_absent_tensor():
    body = graph([], {"i": COUNT, "go": FLAG, "v": OPTIONAL}, {"go": FLAG, "x": FLOATS})
    loop = node("Loop", ["n", "", "o"], ["y"], body=body)
    session = load([loop], {"n": COUNT, "o": OPTIONAL, "x": FLOATS}, {"y": FLOATS})
    feed = {"o": None, "x": np.float32([4])}
    assert session.run(None, feed | {"n": np.array(1)})[0].tolist() == [4]
    with pytest.raises(lanewise.InvalidArgumentError, match="not optional"):
        session.run(None, feed | {"n": np.array(0)})


def test_a_single_call_takes_only_tensors():
    with pytest.raises(lanewise.UnsupportedError, match="use a Session"):
        lanewise.sequence_length(np.zeros(2, np.float32))


def scanner(inputs, opset, **attributes):
    body = graph(
        [node("Add", ["sum", "a"], ["t"]), node("Mul", ["t", "b"], ["item"])],
        dict.fromkeys(["sum", "a", "b"], FLOATS),
        dict.fromkeys(["t", "item"], FLOATS),
    )
    scan = node("Scan", list(inputs), ["last", "items"], body=body, num_scan_inputs=2, **attributes)
    types = {
        name: helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(x.dtype), None)
        for name, x in inputs.items()
    }
    return model_of(graph([scan], types, {"last": FLOATS, "items": FLOATS}), opset)


def test_scan_along_any_axis_in_either_direction(normal):
    feed = {"start": normal(2, 3), "x": normal(2, 5, 3), "y": normal(2, 3, 5)}
    model = scanner(
        feed,
        16,
        scan_input_axes=[1, -1],
        scan_input_directions=[0, 1],
        scan_output_axes=[-2],
        scan_output_directions=[1],
    )
    session = lanewise.InferenceSession(model)
    last, items = session.run(None, feed)
    sums = feed["start"][:, None] + feed["x"].cumsum(1)
    np.testing.assert_allclose(last, sums[:, -1], atol=1e-5)
    np.testing.assert_allclose(items, sums[:, ::-1] * feed["y"].swapaxes(1, 2), atol=1e-5)
    with pytest.raises(lanewise.InvalidArgumentError, match="differ in length"):
        session.run(None, feed | {"y": normal(2, 3, 4)})


def test_scan_of_opset_8_has_a_batch_and_lengths(normal):
    feed = {
        "lengths": np.array([4, 2]),
        "start": normal(2, 3),
        "x": normal(2, 4, 3),
        "y": normal(2, 4, 3),
    }
    last, items = lanewise.InferenceSession(scanner(feed, 8, directions=[0, 1])).run(None, feed)
    for row, length in enumerate(feed["lengths"]):
        sums = feed["start"][row] + feed["x"][row, :length].cumsum(0)
        np.testing.assert_allclose(last[row], sums[-1], atol=1e-5)
        np.testing.assert_allclose(
            items[row, :length], sums * feed["y"][row, :length][::-1], atol=1e-5
        )
        assert not items[row, length:].any()


@pytest.mark.parametrize("op", ["Unique", "Relu", "Identity", "Transpose"])
def test_a_stray_graph_attribute_beside_an_unknown_shape_is_refused(op):
    one = node("Constant", [], ["c"], value_float=1.0)
    stray = helper.make_graph([one], "stray", [], [helper.make_empty_tensor_value_info("c")])
    x, y = (helper.make_tensor_value_info(name, 1, None) for name in "xy")
    main = helper.make_graph([node(op, ["x"], ["y"], body=stray)], "main", [x], [y])
    with pytest.raises(lanewise.InvalidModelError, match="no GRAPH attribute 'body'"):
        lanewise.InferenceSession(helper.make_model(main))
