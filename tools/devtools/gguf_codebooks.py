"""Write the codebooks of GGUF's IQ formats from the onnx package, for `tools/dev operators`."""

import struct
from pathlib import Path

from onnx.reference.ops._gguf_codebooks import CODEBOOKS

HEADER = Path(__file__).resolve().parents[2] / "dispatch/quantized/gguf_codebooks.h"
_ROWS_IN_LINE = 12

_OPENING = """\
// The codebooks of GGUF's IQ formats, which are ggml's; see NOTICE. A row is 8 indices of 2 bits,
// or 4 of 4 bits, from the lowest bit up. They index the codebook's levels. `tools/dev operators`
// writes this file from the onnx package.
#ifndef LANEWISE_DISPATCH_QUANTIZED_GGUF_CODEBOOKS_H_
#define LANEWISE_DISPATCH_QUANTIZED_GGUF_CODEBOOKS_H_

#include <cstdint>

namespace lanewise::gguf {

// clang-format off
"""
_CLOSING = """\
// clang-format on

}  // namespace lanewise::gguf

#endif  // LANEWISE_DISPATCH_QUANTIZED_GGUF_CODEBOOKS_H_
"""


def _codebook(name: str, levels: tuple[int, ...], packed: bytes) -> str:
    title = name.removesuffix("_grid").capitalize()
    rows = [f"0x{row:04x}," for (row,) in struct.iter_unpack("<H", packed)]
    lines = (" ".join(rows[i : i + _ROWS_IN_LINE]) for i in range(0, len(rows), _ROWS_IN_LINE))
    return (
        f"inline constexpr int8_t k{title}Levels[] = {{{', '.join(map(str, levels))}}};\n"
        f"inline constexpr uint16_t k{title}Rows[] = {{\n"
        + "".join(f"    {line}\n" for line in lines)
        + "};\n"
    )


def render() -> str:
    tables = (
        _codebook(name, levels, bytes.fromhex(text))
        for name, (_, levels, _, text) in CODEBOOKS.items()
    )
    return _OPENING + "".join(tables) + _CLOSING


if __name__ == "__main__":
    HEADER.write_text(render())
