"""Write a model and its inputs for each operator, which lanewise_bench then times on each ISA.

The cases are the sweep's, so a new operator joins by itself. Each goes in FOLDER/OPERATOR/LABEL, as
model.onnx and input_0.pb, input_1.pb and so on.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.loader import load_model_tests
from races import sweep

# Larger inputs would time the memory, and fill the disk.
_MOST_BYTES = 4 << 20

# The operator, a label, the model and its inputs.
Candidate = tuple[sweep.Key, str, bytes, list[Any]]


def _candidates(wanted: dict[sweep.Key, dict[str, Any]]) -> Iterator[Candidate]:
    """Cases of the operators that are still in `wanted`: the sweep's, and then ONNX's own."""
    for case, model in sweep.models(wanted):
        name, _, label = case.name.partition(" ")
        key = next(((n.domain, name) for n in case.nodes if n.op_type == name), None)
        size = sum(array.nbytes for array in case.feed.values())
        if key is not None and key in wanted and size <= _MOST_BYTES:
            yield key, label, model(), list(case.feed.values())
    tests = load_model_tests(kind="node")
    for test in sorted(tests, key=lambda test: len(test.model.graph.node) if test.model else 0):
        assert test.model is not None and test.data_sets is not None
        for node in test.model.graph.node:
            if (key := (node.domain, node.op_type)) in wanted:
                yield key, test.name, test.model.SerializeToString(), list(test.data_sets[0][0])


def _as_message(value: Any, declared: onnx.TypeProto) -> Any:
    if isinstance(value, onnx.TensorProto):
        return value
    if declared.HasField("optional_type"):
        return numpy_helper.from_optional(value)
    if declared.HasField("sequence_type"):
        return numpy_helper.from_list(value)
    return numpy_helper.from_array(np.asarray(value))


def main() -> None:
    root = Path(sys.argv[1])
    wanted = sweep.read_registry()
    for (domain, name), label, model, inputs in _candidates(wanted):
        del wanted[domain, name]
        folder = root / f"{domain}.{name}".lstrip(".") / label.replace("/", " ").replace(" ", "_")
        folder.mkdir(parents=True)
        (folder / "model.onnx").write_bytes(model)
        declared = onnx.load_from_string(model).graph.input
        for i, value in enumerate(inputs):
            message = _as_message(value, declared[i].type)
            (folder / f"input_{i}.pb").write_bytes(message.SerializeToString())
    if wanted:
        sys.exit(f"bench/races/sweep needs a recipe for: {sorted(wanted)}")


if __name__ == "__main__":
    main()
