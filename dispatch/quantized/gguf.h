// The block formats of GGUF files, as DequantizePacked defines them. Each block holds its own
// scales and codes, and is decoded in float32.
#ifndef LANEWISE_DISPATCH_QUANTIZED_GGUF_H_
#define LANEWISE_DISPATCH_QUANTIZED_GGUF_H_

#include <span>
#include <string_view>

#include "dispatch/device.h"

namespace lanewise {

class GgufBlock;

struct GgufFormat {
  std::string_view name;
  size_t elements;
  size_t bytes;
  void (*decode)(const GgufBlock& block, float* values);
};

std::span<const GgufFormat> GgufFormats();

// Fills `output`, which has a float type and whole blocks of elements, from as many blocks.
void DecodeGguf(Device& device, const GgufFormat& format, const uint8_t* blocks, Tensor& output);

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_QUANTIZED_GGUF_H_
