import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper


@pytest.fixture
def affine():
    """Makes a model of product = x @ w and negated = -product. Returns it and its square w."""

    def make(size=2):
        weight = np.arange(size * size, dtype=np.float32).reshape(size, size) % 7
        graph = helper.make_graph(
            [
                helper.make_node("MatMul", ["x", "w"], ["product"]),
                helper.make_node("Neg", ["product"], ["negated"]),
            ],
            "affine",
            [helper.make_tensor_value_info("x", TensorProto.FLOAT, ["batch", size])],
            [
                helper.make_tensor_value_info(name, TensorProto.FLOAT, [None, size])
                for name in ("product", "negated")
            ],
            [numpy_helper.from_array(weight, "w")],
        )
        return helper.make_model(
            graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)]
        ), weight

    return make


@pytest.fixture
def normal():
    random = np.random.default_rng(1)
    return lambda *shape, dtype=np.float32: random.standard_normal(shape).astype(dtype)
