"""Write the first inputs of each fuzzer into folders of their names.

The models are ONNX's node cases, and all that the tests run, so a new operator or rewrite joins by
itself. The arguments are a build folder with the tests, and the folder to write to.
"""

import collections
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import lanewise
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

TESTS = Path(__file__).parents[1]
sys.path.append(str(TESTS / "cli"))
from node_cases import as_tensor, node_cases  # noqa: E402

LARGEST = 60_000
MOST_ALIKE = 3


def with_defaults(model, tensors):
    """Each input gets a default, and no shape or output type to hold a mutation back."""
    for value in model.graph.input:
        if (tensor := tensors.get(value.name)) is not None:
            tensor.name = value.name
            model.graph.initializer.append(tensor)
            value.CopyFrom(helper.make_empty_tensor_value_info(value.name))
    for value in model.graph.output:
        value.ClearField("type")
    model.ir_version = 10
    return model


def from_node_cases():
    for case in node_cases():
        names = (value.name for value in case.model.graph.input)
        tensors = map(as_tensor, case.data_sets[0][0])
        yield with_defaults(case.model, dict(zip(names, tensors, strict=False)))


def from_python_tests():
    models = []
    run = lanewise.InferenceSession.run

    def run_and_record(session, names, feed, *arguments, **keywords):
        results = run(session, names, feed, *arguments, **keywords)
        if isinstance(session._model, bytes) and len(session._model) <= LARGEST:
            arrays = {name: x for name, x in feed.items() if isinstance(x, np.ndarray)}
            if sum(x.nbytes for x in arrays.values()) <= LARGEST:
                tensors = {name: numpy_helper.from_array(x) for name, x in arrays.items()}
                models.append(with_defaults(onnx.load_from_string(session._model), tensors))
        return results

    lanewise.InferenceSession.run = run_and_record
    pytest.main(["-q", "--tb=no", str(TESTS / "python"), "-k", "not stopping and not plugin"])
    return models


def from_cpp_tests(build):
    with tempfile.TemporaryDirectory() as folder:
        for layer in ("opset", "runtime"):
            command = [build / f"bin/{layer}_test", "--gtest_brief=1"]
            subprocess.run(command, env=os.environ | {"LANEWISE_SAVE_MODELS": folder}, check=True)
        paths = [path for path in sorted(Path(folder).iterdir()) if path.stat().st_size <= LARGEST]
        return [onnx.load_from_string(path.read_bytes()) for path in paths]


def kind_of(model):
    nodes = [(n.op_type, len(n.input), [a.name for a in n.attribute]) for n in model.graph.node]
    return str((nodes, [tensor.data_type for tensor in model.graph.initializer]))


def operators_in(graph):
    inner = (operators_in(attribute.g) for node in graph.node for attribute in node.attribute)
    return {(node.domain, node.op_type) for node in graph.node}.union(*inner)


def main():
    build, corpus = map(Path, sys.argv[1:])
    listing = json.loads(subprocess.check_output([build / "bin/lanewise", "ops", "--json"]))
    unseeded = {
        (opset["domain"].removeprefix("ai.onnx"), op["name"])
        for opset in listing["opsets"]
        for op in opset["ops"]
    }
    models = [*from_node_cases(), *from_python_tests(), *from_cpp_tests(build)]
    for name in ("load", "npy", "run"):
        (corpus / name).mkdir(parents=True, exist_ok=True)
    alike = collections.Counter()
    for number, model in enumerate(models):
        alike[kind := kind_of(model)] += 1
        if model.ByteSize() <= LARGEST and alike[kind] <= MOST_ALIKE:
            unseeded -= operators_in(model.graph)
            for name in ("load", "run"):
                (corpus / name / f"{number}.onnx").write_bytes(model.SerializeToString())
    for number, dtype in enumerate(["<f4", ">f8", "<f2", "?", "u1", ">i2", "<i8"]):
        array = np.ones((2, 3, 2)[: number % 4], dtype, order="CF"[number % 2])
        np.save(corpus / "npy" / f"{number}.npy", array)
    if unseeded:
        sys.exit(f"No test has a small model with {sorted(unseeded)}")


if __name__ == "__main__":
    main()
