"""Operator, Graph, Context and check."""

import pickle

import lanewise
import numpy as np
import pytest
from numpy.testing import assert_array_equal

F32 = np.float32


def test_constants_and_an_epilogue(normal):
    x, weights, bias, residual = normal(5, 30), normal(20, 30), normal(20), normal(5, 20)
    expected = np.clip(lanewise.gemm(x, weights, bias, transB=1) + residual, None, 1)
    epilogue = [("Add", [F32]), ("Clip", [None, F32(1)])]
    dense = lanewise.Operator("Gemm", [F32, weights, bias], {"transB": True}, epilogue=epilogue)
    weights[:] = 0
    assert (dense.input_dtypes, dense.output_dtypes) == ([F32, F32], [F32])
    assert_array_equal(dense(x, residual), expected, strict=True)
    assert dense(x, residual, out=residual) is residual
    assert_array_equal(residual, expected)
    with pytest.raises(lanewise.InvalidArgumentError, match=r"Gemm.*float64"):
        dense(x.astype(np.float64), residual)


def test_outputs_are_described_without_a_run():
    top = lanewise.Operator("TopK", [np.float16, np.int64([3])])
    assert top.infer((7, 100)) == [((7, 3), np.float16), ((7, 3), np.int64)]
    reshape = lanewise.Operator("Reshape", [F32, np.int64])
    assert reshape.infer((3, 4), (2,))[0].shape == (None, None)
    assert reshape.infer((3, 4), np.int64([-1, 2]))[0].shape == (6, 2)
    with pytest.raises(lanewise.InvalidArgumentError, match="Add"):
        lanewise.Operator("Add", [F32, F32]).infer((2,), (3,))


@pytest.mark.parametrize(
    "name, attributes, expected",
    [
        ("Split", {"num_outputs": 2}, [F32([0, 5]), F32([0, 7])]),
        ("NonZero", {}, [np.int64([[1, 3]])]),
    ],
)
def test_the_caller_allocates(name, attributes, expected):
    given = []

    def allocate(position, shape, dtype):
        assert position == len(given)
        given.append(np.empty(shape, dtype))
        return given[-1]

    operator = lanewise.Operator(name, [F32], attributes)
    results = operator(F32([0, 5, 0, 7]), allocate=allocate)
    assert (results[0] if len(expected) > 1 else results) is given[0]
    assert_array_equal(given, expected, strict=True)
    with pytest.raises(lanewise.InvalidArgumentError, match=name):
        operator(F32([0, 5, 0, 7]), allocate=lambda *_: np.empty(9, F32))


@pytest.mark.parametrize(
    "cut",
    [np.s_[:, 3:11], np.s_[::2, ::3], np.s_[::-1], np.s_[:, ::-1], np.s_[:, 4], np.s_[5:5]],
    ids=str,
)
def test_views_as_inputs_and_outputs(normal, cut):
    x = normal(20, 24)
    for view in (x[cut], x.T[cut], np.broadcast_to(x[0], x.shape)[cut]):
        dense = view.copy()
        assert_array_equal(lanewise.reduce_sum(view, [0]), lanewise.reduce_sum(dense, [0]))
        assert_array_equal(lanewise.softmax(view), lanewise.softmax(dense))
        assert_array_equal(lanewise.mul(view, dense), dense * dense, strict=True)
    expected = x.copy()
    expected[cut] *= -1
    lanewise.neg(x[cut], out=x[cut])
    assert_array_equal(x, expected)


def dense_graph(weights):
    graph = lanewise.Graph()
    x = graph.add_input("x", F32, ["batch", len(weights)])
    graph.add_output(graph.apply("Relu", graph.apply("MatMul", x, weights)))
    return graph


def test_a_graph_built_in_code():
    session = lanewise.InferenceSession(dense_graph(F32([[1, -1, 2]])))
    assert session.get_outputs()[0].shape == ["batch", 3]
    assert_array_equal(session.run(None, {"x": F32([[2]])}), [F32([[2, 0, 4]])], strict=True)
    with pytest.raises(pickle.PicklingError, match="Graph"):
        pickle.dumps(session)


def test_a_graph_with_subgraphs_and_several_outputs():
    graph, branches = lanewise.Graph(opset=21), {}
    graph.add_node("Split", [graph.add_input("x", F32)], ["a", "b"], num_outputs=2)
    for name, value in (("then_branch", "a"), ("else_branch", "b")):
        branches[name] = body = lanewise.Graph()
        body.add_output(body.apply("Cast", value, to=np.int8))
    graph.add_output(graph.apply("If", graph.add_input("flag", bool, []), **branches))
    session = lanewise.InferenceSession(graph)
    (result,) = session.run(None, {"x": F32([1, 2]), "flag": np.array(False)})
    assert_array_equal(result, np.int8([2]), strict=True)


def test_check(affine):
    assert lanewise.check(affine()[0]) == []
    graph = dense_graph(F32([[1]]))
    image = graph.add_input("image", F32)
    graph.add_output(graph.apply("MaxPool", image, kernel_shape=[1] * 5))
    graph.add_output(graph.apply("Einsum", *["x"] * 100, equation=",".join(["ij"] * 100)))
    pool, einsum = lanewise.check(graph)
    assert "a window of 5 dimensions" in pool and "100 operands" in einsum


def test_check_sees_a_shape_that_no_run_could_take():
    graph = lanewise.Graph()
    graph.add_output(graph.apply("Conv", graph.add_input("x", F32, [1] * 6), np.ones([1] * 6, F32)))
    (problem,) = lanewise.check(graph)
    assert "Conv" in problem and "a window of 4 dimensions" in problem


def test_sessions_of_a_context_share_weights_and_settings(affine):
    model, weight = affine(512)
    context = lanewise.Context(threads=3, precision="exact")
    sessions = [lanewise.InferenceSession(model, context=context) for _ in range(4)]
    context.trim()
    assert weight.nbytes <= context.memory_bytes < 1.5 * weight.nbytes
    for session in (sessions[3], pickle.loads(pickle.dumps(sessions[0]))):
        assert session.threads == 3
        assert_array_equal(session.run(None, {"x": weight[:2]})[0], weight[:2] @ weight)
    with pytest.raises(lanewise.InvalidArgumentError, match="context"):
        lanewise.InferenceSession(model, threads=1, context=context)
