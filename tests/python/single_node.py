"""Models of one node, held to a float64 reference on each ISA, and to ONNX Runtime."""

import lanewise
import numpy as np
import onnxruntime
import pytest
from onnx import helper, numpy_helper

MICROSOFT = "com.microsoft"
TOLERANCE = {np.float64: 1e-12, np.float32: 2e-5, np.float16: 8e-3}
each_type = pytest.mark.parametrize("dtype", [np.float32, np.float16])


def serialized(nodes, feed, outputs, weights, opset=21):
    graph = helper.make_graph(
        nodes,
        "test",
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in feed.items()
        ],
        [helper.make_empty_tensor_value_info(name) for name in outputs if name],
        [numpy_helper.from_array(value, name) for name, value in weights.items()],
    )
    imports = [helper.make_opsetid("", opset), helper.make_opsetid(MICROSOFT, 1)]
    return helper.make_model(graph, ir_version=10, opset_imports=imports).SerializeToString()


def in_onnxruntime(model, feed):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model, options).run(None, feed)


def assert_same_as_unfused(model, feed, isa):
    settings = {"isa": isa, "precision": "exact"}
    expected = lanewise.InferenceSession(model, optimize=False, **settings).run(None, feed)
    for threads in (1, 3):
        results = lanewise.InferenceSession(model, threads=threads, **settings).run(None, feed)
        for result, wanted in zip(results, expected, strict=True):
            np.testing.assert_array_equal(result, wanted)


class Node:
    """An input of None is omitted, and so is an output named "".

    The operator is ONNX's if an opset is given, and else Microsoft's.
    """

    def __init__(self, op, inputs, outputs=("y",), constants=(), opset=None, **attributes):
        names = ["" if value is None else f"x{i}" for i, value in enumerate(inputs)]
        self.feed = {name: value for name, value in zip(names, inputs, strict=True) if name}
        weights = {f"x{i}": self.feed.pop(f"x{i}") for i in constants if names[i]}
        node = helper.make_node(op, names, outputs, domain="" if opset else MICROSOFT, **attributes)
        self.model = serialized([node], self.feed, outputs, weights, opset or 17)

    def session(self, **options):
        return lanewise.InferenceSession(
            self.model, **{"threads": 1, "precision": "exact"} | options
        )

    def run(self, **options):
        return self.session(**options).run(None, self.feed)

    def check(self, expected, dtype=np.float32, peer=True):
        def compare(results, tolerance):
            for result, wanted in zip(results, expected, strict=True):
                assert result.shape == wanted.shape
                np.testing.assert_allclose(result, wanted, rtol=tolerance, atol=tolerance)

        for isa in lanewise.available_isas():
            results = self.run(isa=isa)
            assert results[0].dtype == dtype
            compare(results, TOLERANCE[dtype])
        for shared, alone in zip(self.run(threads=3), self.run(), strict=True):
            np.testing.assert_array_equal(shared, alone)
        if peer and dtype == np.float32:
            compare(in_onnxruntime(self.model, self.feed), 2e-4)

    def refuses(self, message):
        with pytest.raises(lanewise.Error, match=message):
            self.run()


def wide(*arrays):
    return [0.0 if array is None else array.astype(np.float64) for array in arrays]
