"""Narrow types as ml_dtypes' arrays."""

import lanewise
import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from onnx import TensorProto, helper
from random_graphs import make_model

NAMES = [
    *("float8e4m3fn", "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz", "float8e8m0"),
    *("float6e2m3", "float6e3m2", "float4e2m1", "uint4", "int4", "uint2", "int2"),
]


def every_value(name, count):
    dtype = helper.tensor_dtype_to_np_dtype(getattr(TensorProto, name.upper()))
    bits = (ml_dtypes.iinfo if "int" in name else ml_dtypes.finfo)(dtype).bits
    return (np.arange(1, count + 1) * 5 % 2**bits).astype(np.uint8).view(dtype)


def same_bits(actual, expected):
    assert actual.dtype == expected.dtype
    assert_array_equal(actual.view(np.uint8), expected.view(np.uint8), strict=True)


def identity_session(x, constants=None):
    """Has no node, since ONNX's Identity does not take the 6-bit floats."""
    inputs = {} if constants else {"x": x}
    return lanewise.InferenceSession(make_model([], inputs, ["x"], constants))


@pytest.mark.parametrize("name", NAMES)
def test_arrays_pass_through_a_session(name):
    x = every_value(name, 5001)
    session = identity_session(x)
    assert session.get_inputs()[0].type == session.get_outputs()[0].type == f"tensor({name})"
    for part in (x, x[:0], x[:1].reshape(()), x[:7], x[::-3], x[:15].reshape(3, 5).T):
        same_bits(session.run(None, {"x": part})[0], part)


@pytest.mark.parametrize("name", NAMES)
def test_elements_are_in_the_order_that_onnx_packs_them(name):
    x = every_value(name, 13)
    same_bits(identity_session(x, {"x": x}).run(None, {})[0], x)


@pytest.mark.parametrize("name", [name for name in NAMES if "float6" not in name])
def test_operators_write_into_out(name):
    x = every_value(name, 7)
    same_bits(lanewise.identity(x), x)
    room = np.zeros(15, np.uint8).view(x.dtype)
    for out in (room[:7], room[1::2], x.copy()):
        assert lanewise.identity(x, out=out) is out
        same_bits(out, x)
    assert room.view(np.uint8)[14] == 0


def test_the_unused_bits_of_a_byte_do_not_reach_its_neighbour():
    x = np.int8([-1, 0, -8, 7]).view(ml_dtypes.int4)
    assert lanewise.identity(x).tolist() == [-1, 0, -8, 7]


def test_lists_are_converted_if_they_fit():
    session = identity_session(every_value("int4", 1))
    assert session.run(None, {"x": [-8, 7]})[0].tolist() == [-8, 7]
    for values, cause in ([8], "out of bounds"), ([-9], "out of bounds"), ([0.5], "wrong type"):
        with pytest.raises(lanewise.InvalidArgumentError, match=cause):
            session.run(None, {"x": values})
    floats = identity_session(every_value("float8e5m2", 1))
    assert floats.run(None, {"x": [0.5, -2]})[0].tolist() == [0.5, -2]


def test_a_dtype_that_onnx_lacks_is_named():
    with pytest.raises(TypeError, match="float8_e3m4 is not supported"):
        lanewise.identity(np.zeros(1, ml_dtypes.float8_e3m4))
