"""Write the first inputs of each fuzzer into folders of their names, in the folder given."""

import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

sys.path += [str(Path(__file__).parents[1] / folder) for folder in ("cli", "python")]
from node_cases import as_tensor, node_cases
from random_graphs import make_model
from random_nodes import grow

LARGEST = 8000


def with_defaults(model, tensors):
    """Each input gets a default, and no shape or output type to hold a mutation back."""
    for value, tensor in zip(model.graph.input, tensors, strict=False):
        tensor.name = value.name
        model.graph.initializer.append(tensor)
        value.CopyFrom(helper.make_empty_tensor_value_info(value.name))
    for value in model.graph.output:
        value.ClearField("type")
    model.ir_version = 10
    return model


def one_node(op, inputs, domain="", **attributes):
    """A model of one node whose inputs are constants. An input of None is omitted."""
    names = ["" if value is None else f"x{i}" for i, value in enumerate(inputs)]
    constants = {name: x for name, x in zip(names, inputs, strict=True) if name}
    node = helper.make_node(op, names, ["y"], domain=domain, **attributes)
    model = make_model([node], {}, ["y"], constants, opset=22)
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    return model


def models():
    for case in node_cases():
        if all(value.type.HasField("tensor_type") for value in case.model.graph.input):
            yield with_defaults(case.model, map(as_tensor, case.data_sets[0][0]))
    for seed in range(600):
        graph = grow(seed)
        model = graph.model(graph.leaves())
        yield with_defaults(model, map(numpy_helper.from_array, graph.inputs.values()))
    # Neither ONNX's cases nor the random graphs have these.
    image, codes = np.ones((1, 2, 4, 4), np.float32), np.ones((1, 4, 16), np.int8)
    quantization = [np.ones(1, np.float32), np.zeros(1, np.int8)] * 2
    yield from (
        one_node("GlobalLpPool", [image], p=3),
        one_node("MaxRoiPool", [image, np.float32([[0, 0, 1, 3, 2]])], pooled_shape=[2, 2]),
        one_node("Multinomial", [image[0, 0]], sample_size=3),
        one_node("RandomNormal", [], shape=[2, 3], scale=2.0),
        one_node("RandomUniform", [], shape=[2, 3], high=2.0),
        one_node(
            "DynamicQuantizeLSTM",
            [image[0], codes, codes, *[None] * 5, *quantization],
            "com.microsoft",
        ),
    )


def main():
    folders = {name: Path(sys.argv[1], name) for name in ("load", "npy", "run")}
    for folder in folders.values():
        folder.mkdir(parents=True, exist_ok=True)
    for number, model in enumerate(models()):
        for name in ("load", "run") if model.ByteSize() <= LARGEST else ():
            onnx.save(model, folders[name] / f"{number}.onnx")
    for number, dtype in enumerate(["<f4", ">f8", "<f2", "?", "u1", ">i2", "<i8"]):
        np.save(
            folders["npy"] / f"{number}.npy",
            np.ones((2, 3, 2)[: number % 4], dtype, order="CF"[number % 2]),
        )


if __name__ == "__main__":
    main()
