"""The declarations and the results, against the onnx package's schemas and backend tests."""

import json
import shutil
from pathlib import Path

import onnx
from onnx import TensorProto

DATA = Path(onnx.__file__).parent / "backend/test/data"
NOT_IN_ONNX = {"Dot", "Zeros", "Ones"}
TYPE_NAMES = {"float": "float32", "double": "float64"} | {
    name: name
    for name in ["float16", "bfloat16", "bool"]
    + [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
}
TYPE_CODES = {TensorProto.DataType.Value(name.upper()) for name in TYPE_NAMES}


def schema_types(schema):
    """The ordinary types of the operator's main operand."""
    by_result = schema.name in {"Where", "Constant", "ConstantOfShape", "If", "Loop"}
    operand = schema.outputs[0] if by_result else schema.inputs[0]
    return {ours for theirs, ours in TYPE_NAMES.items() if f"tensor({theirs})" in operand.types}


def test_declarations_match_the_schemas(lanewise, declared):
    newest = json.loads(lanewise("info", "--json").stdout)["newest_onnx_opset"]
    assert newest == onnx.defs.onnx_opset_version()
    for name, op in declared.items():
        assert onnx.defs.has(name) == (name not in NOT_IN_ONNX)
        if name in NOT_IN_ONNX:
            continue
        first = next(v for v in range(7, newest + 1) if onnx.defs.has(name, v))
        assert op["since"] == onnx.defs.get_schema(name, first).since_version, name
        # Constant also takes the integers that exporters wrote before opset 9 allowed them.
        for version in range(9 if name == "Constant" else first, newest + 1):
            ours = [v["types"] for v in op["versions"] if v["since"] <= version][-1]
            assert set(ours) == schema_types(onnx.defs.get_schema(name, version)), (name, version)


def graph_is_declared(graph, opset, declared):
    values = [*graph.input, *graph.output, *graph.value_info]
    types = {value.type.tensor_type.elem_type for value in values if value.HasField("type")}
    for node in graph.node:
        if node.domain or node.op_type not in declared or opset < declared[node.op_type]["since"]:
            return False
        for attribute in node.attribute:
            if attribute.HasField("g") and not graph_is_declared(attribute.g, opset, declared):
                return False
            if attribute.HasField("t"):
                types.add(attribute.t.data_type)
            if attribute.name == "to":
                types.add(attribute.i)
    return types <= TYPE_CODES


def trains(path):
    """Whether the case drops elements at random, or updates statistics."""
    name = path.parent.name
    return "training" in name and "zero_ratio" not in name


def is_declared(path, declared):
    model = onnx.load(path)
    opset = next((i.version for i in model.opset_import if not i.domain), 0)
    return graph_is_declared(model.graph, opset, declared)


def test_every_declared_case_passes_on_each_isa_and_the_rest_are_skipped(lanewise, declared):
    models = list(DATA.glob("*/*/model.onnx"))
    expected = {
        str(path.parent) for path in models if is_declared(path, declared) and not trains(path)
    }
    assert len(expected) > 1093
    for isa in json.loads(lanewise("info", "--json").stdout)["available"]:
        *lines, summary = lanewise("test", DATA, "--isa", isa).stdout.splitlines()
        assert {line[5:] for line in lines if line.startswith("PASS ")} == expected
        assert all("unsupported" in line for line in lines if not line.startswith("PASS "))
        assert summary == f"{len(expected)} passed, 0 failed, {len(models) - len(expected)} skipped"


def test_older_pytorch_cases_pass_once_converted(lanewise, declared, tmp_path):
    converted = 0
    for path in DATA.glob("pytorch-*/*/model.onnx"):
        model = onnx.load(path)
        if is_declared(path, declared) or not graph_is_declared(model.graph, 7, declared):
            continue
        try:
            model = onnx.version_converter.convert_version(model, 7)
        except RuntimeError:
            continue  # The package has no adapter for it.
        if model.graph.node[0].op_type == "PRelu":
            # The converter overlooks that a slope went by channel before opset 7.
            rank = len(model.graph.input[0].type.tensor_type.shape.dim)
            model.graph.initializer[0].dims.extend([1] * (rank - 2))
        onnx.save(model, shutil.copytree(path.parent, tmp_path / path.parent.name) / "model.onnx")
        converted += 1
    assert converted > 20
    assert lanewise("test", tmp_path).stdout.endswith(f"{converted} passed, 0 failed, 0 skipped\n")
