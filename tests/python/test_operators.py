import pickle
import tracemalloc

import lanewise
import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

X = np.arange(6, dtype=np.float32).reshape(2, 3)


class OnlyDlpack:
    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **arguments):
        return self.array.__dlpack__(**arguments)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


def same(actual, expected):
    assert_array_equal(actual, expected, strict=True)


def test_functions_come_from_the_registry():
    assert {"add", "matmul", "reduce_sum", "leaky_relu", "global_average_pool"} <= set(
        dir(lanewise)
    )
    assert lanewise.MatMul is lanewise.matmul is pickle.loads(pickle.dumps(lanewise.matmul))
    assert not hasattr(lanewise, "frobnicate")


@pytest.mark.parametrize(
    "dtype", [np.float64, np.float16, ml_dtypes.bfloat16, np.int8, np.uint64, np.longlong]
)
def test_types_broadcast(dtype):
    same(lanewise.add(X.astype(dtype), X[0].astype(dtype)), (X + X[0]).astype(dtype))


def test_python_values_take_the_arrays_type():
    same(lanewise.sub(1, X), 1 - X)
    same(lanewise.where([True, False, True], X, 0.5), np.where([True, False, True], X, 0.5))
    same(lanewise.gather(X, [1, 0]), X[::-1])
    same(lanewise.pow(np.int32([4]), 0.5), np.int32([2]))
    same(lanewise.sqrt(4), np.array(2, np.float32))
    with pytest.raises(ValueError, match=r"int8.*float64"):
        lanewise.add(X.astype(np.int8), 0.5)
    with pytest.raises(OverflowError):
        lanewise.add(X.astype(np.int8), 300)
    with pytest.raises(ValueError, match=r"float32.*float64"):
        lanewise.add(X, X.astype(float))


def test_attributes_and_keyword_inputs():
    same(lanewise.leaky_relu(-X, alpha=2), -2 * X)
    same(lanewise.leaky_relu(-X, alpha=np.float32(0.5)), -X / 2)
    same(lanewise.reduce_sum(X, axes=[1], keepdims=False), X.sum(1))
    same(lanewise.slice(X, starts=[-1], ends=[-9], steps=[-1]), X[::-1])
    same(lanewise.transpose(X, perm=(1, 0)), X.T)
    same(lanewise.cast(X, to=np.int16), X.astype(np.int16))
    same(lanewise.ones(dims=[2], dtype="bool"), np.ones(2, bool))
    assert [part.shape for part in lanewise.split(X, [1, 2], axis=1)] == [(2, 1), (2, 2)]
    assert len(lanewise.split(X, num_outputs=2)) == 2
    assert_allclose(lanewise.gelu(X[0], approximate="tanh"), [0, 0.841192, 1.954598], rtol=1e-6)
    for value in (X, X + 1e-3):
        same(lanewise.constant(value=value), value)
    with pytest.raises(ValueError, match="no attribute 'axes'"):
        lanewise.softmax(X, axes=[0])


def test_out():
    out = X.copy()
    assert lanewise.add(out, X, out=out) is out
    same(out, 2 * X)
    wide = np.zeros((2, 6), np.float32)
    lanewise.neg(X, out=wide[:, ::2])
    same(wide[:, ::2], -X)
    lanewise.neg(X, out=OnlyDlpack(out))
    same(out, -X)
    for bad, words in [
        (X.T.copy(), r"\[3, 2\]"),
        (X.astype(int), "int64"),
        (np.broadcast_to(X, X.shape), "read-only"),
    ]:
        with pytest.raises(ValueError, match=words):
            lanewise.neg(X, out=bad)


def test_dlpack_in_any_layout():
    for array in (X, X.T, X[:, ::-1], np.broadcast_to(X, (2, 2, 3)), X > 2):
        same(lanewise.identity(OnlyDlpack(array)), array)


@pytest.mark.parametrize("wrap", [np.asarray, OnlyDlpack])
def test_inputs_are_not_copied(wrap):
    large = np.ones((1000, 1000), np.float32)

    def peak(array):
        tracemalloc.start()
        assert lanewise.reduce_sum(wrap(array)) == 1e6
        result = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return result

    assert max(peak(large), peak(large.T)) < large.nbytes / 10
    # This shows that a copy would be seen.
    if wrap is np.asarray:
        assert peak(large.astype(">f4")) >= large.nbytes


def test_configure():
    tiny = np.float32([1e-40])
    try:
        lanewise.configure(threads=1, flush_to_zero=True)
        assert lanewise.add(tiny, tiny) == 0
    finally:
        lanewise.configure()
    assert lanewise.add(tiny, tiny) == 2 * tiny


def test_any_byte_but_zero_is_true():
    for length in (3, 40):
        mask = np.array([0] * length + [2, 255, 1], np.uint8).view(bool)
        assert lanewise.not_(mask).view(np.uint8).tolist() == [1] * length + [0, 0, 0]
        lanewise.less(np.zeros(mask.shape), np.ones(mask.shape), out=mask)
        assert (mask.view(np.uint8) == 1).all()
