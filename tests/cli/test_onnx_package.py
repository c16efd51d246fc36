"""The declarations and the results, against the onnx package's schemas and backend tests."""

import json
import re
from pathlib import Path

import onnx
from node_cases import write_node_cases
from onnx import TensorProto

DATA = Path(onnx.__file__).parent / "backend/test/data"
NOT_IN_ONNX = {"Dot", "Zeros", "Ones", "SimplifiedLayerNormalization"}
# docs/results.md gives the reason for each.
UNMEETABLE = re.compile(
    r"test_logsoftmax_small_log_probability_.*_expanded(_ver18)?"
    r"|test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"
    r"|test_bernoulli.*|test_dft_inverse(_opset19)?"
)
# Opset 28 drops their integer types, which released programs may use.
KEEP_INTEGERS = {"ReduceLogSum", "ReduceLogSumExp"}
ORDINARY = {"float32", "float64", "float16", "bfloat16", "bool"} | {
    f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}


def onnx_name(name):
    return {"float32": "float", "float64": "double"}.get(name, name)


def type_codes(names):
    return {TensorProto.DataType.Value(onnx_name(name).upper()) for name in names}


def schema_types(schema, among):
    """Those of the types that the operator's main operand may have."""
    by_result = schema.name in {"Where", "Constant", "ConstantOfShape", "If", "Loop", "Scan"}
    operand = schema.outputs[0] if by_result or not schema.inputs else schema.inputs[0]
    return {name for name in among if f"tensor({onnx_name(name)})" in " ".join(operand.types)}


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
            schema = onnx.defs.get_schema(
                name, min(version, 27) if name in KEEP_INTEGERS else version
            )
            assert set(ours) & ORDINARY == schema_types(schema, ORDINARY), (name, version)
            # An operator may lack a kernel for a narrow type.
            assert set(ours) <= schema_types(schema, ours), (name, version)


def element_type(proto):
    kind = proto.WhichOneof("value")
    if kind in ("sequence_type", "optional_type"):
        return element_type(getattr(proto, kind).elem_type)
    return proto.tensor_type.elem_type


def graph_is_declared(graph, opset, declared):
    values = [*graph.input, *graph.output, *graph.value_info]
    types = {element_type(value.type) for value in values if value.HasField("type")}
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
    # Only the main operand's types are listed, and QuantizeLinear makes what its inverse takes.
    names = [{"QuantizeLinear": "DequantizeLinear"}.get(n.op_type, n.op_type) for n in graph.node]
    handled = [type_codes(declared[name]["types"]) for name in names]
    return all(types <= codes | type_codes(ORDINARY) for codes in handled)


def trains(path):
    """Whether the case drops elements at random, or updates statistics."""
    name = path.parent.name
    return "training" in name and "zero_ratio" not in name


def is_declared(path, declared):
    model = onnx.load(path)
    opset = next((i.version for i in model.opset_import if not i.domain), 0)
    return graph_is_declared(model.graph, opset, declared)


def test_every_declared_case_passes_on_each_isa_and_the_rest_are_skipped(
    lanewise, declared, tmp_path
):
    write_node_cases(tmp_path)
    models = [*tmp_path.glob("*/model.onnx"), *DATA.glob("simple/*/model.onnx")]
    runnable = {path.parent for path in models if is_declared(path, declared) and not trains(path)}
    unmeetable = {str(case) for case in runnable if UNMEETABLE.fullmatch(case.name)}
    expected = set(map(str, runnable)) - unmeetable
    assert len(expected) >= 2131
    for isa in json.loads(lanewise("info", "--json").stdout)["available"]:
        output = lanewise("test", tmp_path, DATA / "simple", "--isa", isa, status=1).stdout
        *lines, summary = output.splitlines()
        passed = {line[5:] for line in lines if line.startswith("PASS ")}
        failed = {line[5:].split(": ")[0] for line in lines if line.startswith("FAIL ")}
        # A Bernoulli case draws ten random bits, which sometimes match the expected ones.
        lucky = {case for case in passed if "test_bernoulli" in case}
        assert passed - lucky == expected
        assert failed | lucky == unmeetable and len(unmeetable) == 27
        assert all("unsupported" in line for line in lines if line.startswith("SKIP "))
        skipped = len(models) - len(runnable)
        assert summary == f"{len(passed)} passed, {len(failed)} failed, {skipped} skipped"
