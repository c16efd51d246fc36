"""Graphs whose inputs and outputs are given as names with their types."""

import lanewise
from onnx import TensorProto, helper

FLOATS = helper.make_tensor_type_proto(TensorProto.FLOAT, None)
NIBBLES = helper.make_tensor_type_proto(TensorProto.INT4, None)
SEQUENCE = helper.make_sequence_type_proto(FLOATS)
FLAG = helper.make_tensor_type_proto(TensorProto.BOOL, [])
COUNT = helper.make_tensor_type_proto(TensorProto.INT64, [])


def graph(nodes, inputs, outputs):
    def describe(values):
        return [helper.make_value_info(name, kind) for name, kind in values.items()]

    return helper.make_graph(nodes, "graph", describe(inputs), describe(outputs))


def load(*parts, optimize=True):
    model = helper.make_model(graph(*parts), opset_imports=[helper.make_opsetid("", 23)])
    return lanewise.InferenceSession(model, optimize=optimize)
