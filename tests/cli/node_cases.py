"""ONNX's node cases, which its package makes in memory, as folders for `lanewise test`."""

import json
import warnings

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.loader import load_model_tests


def as_tensor(value):
    """None for a sequence or an absent optional."""
    if isinstance(value, np.ndarray | np.generic):
        return numpy_helper.from_array(np.asarray(value))
    return value if isinstance(value, onnx.TensorProto) else None


def node_cases():
    with warnings.catch_warnings(action="ignore"):
        return load_model_tests(kind="node")


def write_node_cases(root):
    for case in node_cases():
        folder = root / case.name
        folder.mkdir(parents=True)
        onnx.save(case.model, folder / "model.onnx")
        (folder / "data.json").write_text(json.dumps({"rtol": case.rtol, "atol": case.atol}))
        for number, (inputs, outputs) in enumerate(case.data_sets):
            data_set = folder / f"test_data_set_{number}"
            data_set.mkdir()
            for role, values in (("input", inputs), ("output", outputs)):
                for i, tensor in enumerate(map(as_tensor, values)):
                    if tensor is not None:
                        onnx.save_tensor(tensor, data_set / f"{role}_{i}.pb")
