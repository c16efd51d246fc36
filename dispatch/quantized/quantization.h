// Linear quantisation, as steps of elementwise programs:
//
//   code  = saturate(round(value / scale) + zero_point)
//   value = (code - zero_point) * scale
//
// The division is a true one, and ties round to even. A code of a float type is not rounded to an
// integer. Values, scales and zero points are float32, and codes have their type's UnpackedType.
#ifndef LANEWISE_DISPATCH_QUANTIZED_QUANTIZATION_H_
#define LANEWISE_DISPATCH_QUANTIZED_QUANTIZATION_H_

#include <optional>

#include "dispatch/device.h"
#include "dispatch/elementwise/program.h"
#include "dispatch/quantized/narrow.h"

namespace lanewise {

ProgramBuilder::Value Quantize(ProgramBuilder& builder, ProgramBuilder::Value value,
                               ProgramBuilder::Value scale, ProgramBuilder::Value zero_point,
                               ElementType type, bool saturates = true);

ProgramBuilder::Value Dequantize(ProgramBuilder& builder, ProgramBuilder::Value code,
                                 ProgramBuilder::Value scale, ProgramBuilder::Value zero_point,
                                 ElementType type);

// One scale and zero point for a whole tensor of int8 or uint8.
struct ByteQuantization {
  ElementType type = ElementType::kUint8;
  float scale = 1;
  int32_t zero_point = 0;

  bool operator==(const ByteQuantization&) const = default;

  // `value` is not NaN.
  int32_t CodeOf(float value) const;
  ByteCoding Coding(std::optional<CodeRange> range = std::nullopt) const;
  // Programs of one input, from float32 and to float32.
  ElementwiseProgram Quantizer(const KernelTable& kernels) const;
  ElementwiseProgram Dequantizer(const KernelTable& kernels) const;
};

// DynamicQuantizeLinear: fills the uint8 `codes` from the float32 `values`, and returns the
// quantisation that just covers those and 0. If any is NaN, so is the scale.
ByteQuantization QuantizeDynamically(Device& device, const Tensor& values, Tensor& codes);

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_QUANTIZED_QUANTIZATION_H_
