"""Grows small random graphs. Each node is evaluated as it is added, so the next one can fit."""

import warnings

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

OPSET = 29
MAKERS = {}


def makes(names):
    def register(maker):
        MAKERS.update(dict.fromkeys(names.split(), maker))

    return register


def make_model(nodes, inputs, outputs, constants=None, opset=OPSET, dims=None):
    """The shapes of the inputs stay open, except as `dims` declares them."""
    graph = helper.make_graph(
        nodes,
        "random",
        [
            helper.make_tensor_value_info(
                name, helper.np_dtype_to_tensor_dtype(value.dtype), (dims or {}).get(name)
            )
            for name, value in inputs.items()
        ],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [numpy_helper.from_array(value, name) for name, value in (constants or {}).items()],
    )
    return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", opset)])


def reference(node, values):
    feed = {name: values[name] for name in node.input if name}
    if node.op_type in ("If", "Loop"):
        feed = {name: value for name, value in values.items() if name not in node.output}
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        results = ReferenceEvaluator(make_model([node], feed, node.output)).run(None, feed)
    return [np.asarray(result) for result in results]


class Graph:
    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.nodes, self.inputs, self.constants, self.values = [], {}, {}, {}

    def integer(self, low, high):
        return int(self.random.integers(low, high + 1))

    def choice(self, *options):
        return options[self.integer(0, len(options) - 1)]

    def axis(self, name):
        rank = self.values[name].ndim
        return self.integer(-rank, rank - 1)

    def shape(self, name):
        return self.values[name].shape

    def constant(self, value, dtype=None):
        value = np.asarray(value, dtype)
        name = f"c{len(self.values)}"
        self.values[name] = self.constants[name] = (
            value.astype(np.float32) if value.dtype == np.float64 else value
        )
        return name

    def ints(self, values):
        return self.constant(values, np.int64)

    def fresh(self, shape, dtype=np.float32, low=-2.0, constant=False):
        value = np.asarray(self.random.uniform(low, 2, shape))
        value = (
            np.asarray(value > 0)
            if dtype is bool
            else np.asarray(value * (1 if dtype == np.float32 else 4)).astype(dtype)
        )
        if constant:
            return self.constant(value)
        name = f"x{len(self.values)}"
        self.values[name] = self.inputs[name] = value
        return name

    def weights(self, shape, low=-2.0):
        return self.fresh(shape, low=low, constant=self.random.random() < 0.8)

    def pick(self, dtype=np.float32, ranks=range(1, 6), odd=False):
        """Picks a value, mostly a recent one. `odd` allows empty ones, NaN and huge numbers."""

        def fits(value):
            plain = value.size > 0 and (np.abs(value.astype(float)) < 100).all()
            return (
                value.dtype == dtype
                and value.ndim in ranks
                and value.size < 3000
                and (odd or plain)
            )

        known = [name for name, value in self.values.items() if name[0] != "c" and fits(value)]
        if known and self.random.random() < 0.85:
            return self.choice(*known[-3:])
        empty = odd and self.random.random() < 0.15
        name = self.fresh(
            [self.integer(0 if empty else 1, 6) for _ in range(self.choice(*ranks))], dtype
        )
        if odd and dtype == np.float32 and self.values[name].size and self.random.random() < 0.3:
            self.values[name].flat[self.integer(0, self.values[name].size - 1)] = np.nan
        return name

    def partner(self, name, dtype=None, low=-2.0):
        """Something that broadcasts to the value."""
        value = self.values[name]
        dtype = dtype or (bool if value.dtype == bool else value.dtype)
        alike = [
            other for other, v in self.values.items() if v.shape == value.shape and v.dtype == dtype
        ]
        if alike and low < 0 and self.random.random() < 0.4:
            return self.choice(*alike)
        shape = [self.choice(dim, dim, 1) for dim in value.shape[self.integer(0, value.ndim) :]]
        return self.fresh(shape, dtype, low, self.choice(True, False))

    def add(self, op, *inputs, outputs=1, **attributes):
        names = [f"v{len(self.values)}_{i}" for i in range(outputs)]
        node = helper.make_node(op, inputs, names, **attributes)
        self.values |= zip(names, reference(node, self.values), strict=True)
        self.nodes.append(node)
        return names[0]

    def leaves(self):
        read = {name for node in self.nodes for name in node.input}
        return [name for node in self.nodes for name in node.output if name not in read]

    def model(self, outputs, dims=None):
        return make_model(self.nodes, self.inputs, outputs, self.constants, dims=dims)

    def unfreeze(self):
        """Turns some small constants, such as axes and sizes, into inputs."""
        for name, value in list(self.constants.items()):
            if value.size <= 8 and self.random.random() < 0.4:
                self.inputs[name] = self.constants.pop(name)

    def varied_inputs(self, sizes):
        """Inputs with other elements, and with each dimension that `sizes` maps changed."""
        varied = {}
        for name, value in self.inputs.items():
            if name[0] == "c":
                # Former constants are mostly axes and sizes, which a large change makes invalid.
                step = self.choice(0, 0, 1, -1) if value.dtype == np.int64 else 0
                varied[name] = np.asarray(value + step, value.dtype)
            else:
                shape = [sizes.get(dim, dim) for dim in value.shape]
                elements = value.ravel() if value.size > 1 else np.append(value, value == 0)
                varied[name] = np.asarray(self.random.choice(elements, shape), value.dtype)
        return varied


def subgraph(nodes, inputs, outputs):
    def describe(name):
        code = {"i": TensorProto.INT64, "go": TensorProto.BOOL}.get(
            name.split("_")[0], TensorProto.FLOAT
        )
        return helper.make_tensor_value_info(name, code, None)

    return helper.make_graph(
        nodes, "body", list(map(describe, inputs)), list(map(describe, outputs))
    )
