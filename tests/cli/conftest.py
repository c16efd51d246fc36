import json
import os
import shlex
import subprocess

import onnx
import pytest
from onnx import helper


@pytest.fixture(scope="session")
def lanewise():
    """Run the command that CTest names, which may be under an emulator."""

    def run(*arguments, status=0):
        command = [*shlex.split(os.environ["LANEWISE_COMMAND"]), *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, text=True, timeout=900)
        assert result.returncode == status, result.stdout[-2000:] + result.stderr
        return result

    return run


@pytest.fixture(scope="session")
def declared(lanewise):
    opsets = json.loads(lanewise("ops", "--json").stdout)["opsets"]
    return {
        op["name"]: op for opset in opsets if opset["domain"] == "ai.onnx" for op in opset["ops"]
    }


@pytest.fixture
def save_model(tmp_path):
    def save(nodes, element_type=onnx.TensorProto.FLOAT, shape=None, outputs=("y",)):
        graph = helper.make_graph(
            nodes,
            "test",
            [helper.make_tensor_value_info("x", element_type, shape)],
            [helper.make_empty_tensor_value_info(name) for name in outputs],
        )
        path = tmp_path / "model.onnx"
        onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)]), path)
        return path

    return save
