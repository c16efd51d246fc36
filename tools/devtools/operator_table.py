"""docs/operators.md, from what `lanewise ops --json` prints."""

import json

from .shell import ROOT

PAGE = ROOT / "docs/operators.md"

_GROUPS = {
    "floats": ["float32", "float64", "float16", "bfloat16"],
    "signed": ["int8", "int16", "int32", "int64"],
    "unsigned": ["uint8", "uint16", "uint32", "uint64"],
    "float8": ["float8e4m3fn", "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz", "float8e8m0"],
}
_INTRODUCTION = """\
# Operators

`tools/dev operators` writes this page from the registry, and a test keeps it current.

"Since" is the oldest ONNX opset that a model may import to use the operator. The types are those of
its main operand in the newest opset; `lanewise ops --json` has them for each version. "floats" are
float32, float64, float16 and bfloat16. "signed" and "unsigned" are integers of 8 to 64 bits.
"float8" stands for ONNX's five 8-bit floats.

"""


def _describe(types: list[str]) -> str:
    words = []
    for name, members in _GROUPS.items():
        present = [member for member in members if member in types]
        words += [name] if present == members else present
    grouped = {member for members in _GROUPS.values() for member in members}
    return ", ".join(words + [name for name in types if name not in grouped])


def render(listing: str) -> str:
    lines = [_INTRODUCTION]
    for opset in json.loads(listing)["opsets"]:
        lines += [f"## {opset['name']} ({len(opset['ops'])})", ""]
        lines += ["| Operator | Since | Types |", "| --- | --- | --- |"]
        lines += [
            f"| {op['name']} | {op['since']} | {_describe(op['types'])} |" for op in opset["ops"]
        ]
        lines.append("")
    return "\n".join(lines)
