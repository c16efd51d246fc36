"""Write opset/onnx/type_histories.h from the onnx package. Run it as `tools/dev operators`."""

from pathlib import Path

import onnx

HEADER = Path(__file__).resolve().parents[2] / "opset/onnx/type_histories.h"
OLDEST_OPSET = 7

# Operators whose main operand is their result. For the others it is the first input, if any.
BY_RESULT = {"ConstantOfShape", "If", "Loop", "Scan", "Where"}
# Where lanewise departs from the schemas. Exporters wrote Constants of integers before opset 9
# allowed them, and opset 28 drops integer types that released programs may use.
EARLIEST = {"Constant": 9}
LATEST = {"ReduceLogSum": 27, "ReduceLogSumExp": 27}

_OPENING = """\
// For each ONNX operator, the types of its main operand from each opset version on, as a bit for
// each type code. `tools/dev operators` writes this file from ONNX's schemas.
#ifndef LANEWISE_OPSET_ONNX_TYPE_HISTORIES_H_
#define LANEWISE_OPSET_ONNX_TYPE_HISTORIES_H_

#include <cstdint>
#include <string_view>

namespace lanewise {

struct SchemaRevision {
  std::string_view name;
  int64_t since;
  uint32_t type_bits;
};

// By name, and then by version.
inline constexpr SchemaRevision kSchemaRevisions[] = {
    // clang-format off
"""
_CLOSING = """\
    // clang-format on
};

}  // namespace lanewise

#endif  // LANEWISE_OPSET_ONNX_TYPE_HISTORIES_H_
"""


def _type_bits(name: str, version: int) -> int:
    version = min(max(version, EARLIEST.get(name, version)), LATEST.get(name, version))
    schema = onnx.defs.get_schema(name, version)
    operand = schema.outputs[0] if name in BY_RESULT or not schema.inputs else schema.inputs[0]
    spellings = " ".join(operand.types)
    codes = onnx.TensorProto.DataType.items()
    return sum(1 << code for word, code in codes if f"tensor({word.lower()})" in spellings)


def _revisions(name: str) -> dict[int, int]:
    revisions: dict[int, int] = {}
    for version in range(OLDEST_OPSET, onnx.defs.onnx_opset_version() + 1):
        if onnx.defs.has(name, version):
            bits = _type_bits(name, version)
            if bits != next(reversed(revisions.values()), None):
                revisions[onnx.defs.get_schema(name, version).since_version] = bits
    return revisions


def render() -> str:
    names = sorted(schema.name for schema in onnx.defs.get_all_schemas() if not schema.domain)
    rows = (
        f'    {{"{name}", {since}, 0x{bits:08x}}},\n'
        for name in names
        for since, bits in _revisions(name).items()
    )
    return _OPENING + "".join(rows) + _CLOSING


if __name__ == "__main__":
    HEADER.write_text(render())
