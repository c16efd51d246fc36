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


def as_message(value, info):
    if info.type.HasField("optional_type"):
        return numpy_helper.from_optional(value)
    if info.type.HasField("sequence_type"):
        return numpy_helper.from_list(value)
    return as_tensor(value)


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
                infos = getattr(case.model.graph, role)
                for i, message in enumerate(map(as_message, values, infos)):
                    if message is not None:
                        (data_set / f"{role}_{i}.pb").write_bytes(message.SerializeToString())
