#include "dispatch/quantized/quantization.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>

#include "core/type_sets.h"
#include "dispatch/interruption.h"
#include "dispatch/quantized/narrow.h"

namespace lanewise {

namespace {

// An atomic maximum of floats' bit patterns. Of two floats of one sign, the one further from 0, or
// a NaN, has the larger pattern.
void Widen(std::atomic<uint32_t>& bits, float extreme) {
  const auto candidate = std::bit_cast<uint32_t>(extreme);
  for (uint32_t known = bits; known < candidate && !bits.compare_exchange_weak(known, candidate);) {
  }
}

}  // namespace

ProgramBuilder::Value Quantize(ProgramBuilder& builder, ProgramBuilder::Value value,
                               ProgramBuilder::Value scale, ProgramBuilder::Value zero_point,
                               ElementType type, bool saturates) {
  using enum ElementType;
  const ByType<ElementwiseFn>& kernels = builder.kernels().quantize.quantize;
  if (!kNarrowTypes.contains(type))
    return builder.Call(kernels[TypeIndex(type)], {value, scale, zero_point}, type);
  if (!kNarrowIntegerTypes.contains(type)) {
    // As in ONNX's reference, a float8 keeps a quotient of -0, which adding +0 would not.
    const auto shift =
        ElementBits(type) == 8
            ? builder.Apply("Neg",
                            {builder.Apply("Sub", {builder.Constant(0, kFloat32), zero_point})})
            : zero_point;
    return Encode(builder, builder.Apply("Add", {builder.Apply("Div", {value, scale}), shift}),
                  type, {saturates});
  }
  const ProgramBuilder::Value code = Quantize(builder, value, scale, zero_point, kInt8);
  return Encode(builder, Clamp(builder, code, RangeOfCodes(type)), type);
}

ProgramBuilder::Value Dequantize(ProgramBuilder& builder, ProgramBuilder::Value code,
                                 ProgramBuilder::Value scale, ProgramBuilder::Value zero_point,
                                 ElementType type) {
  code = Decode(builder, code, type);
  if (const ElementwiseFn kernel = builder.kernels().quantize.dequantize[TypeIndex(code.type)])
    return builder.Call(kernel, {code, scale, zero_point}, ElementType::kFloat32);
  return builder.Apply(
      "Mul",
      {builder.Apply("Sub", {builder.Cast(code, ElementType::kFloat32), zero_point}), scale});
}

int32_t ByteQuantization::CodeOf(float value) const {
  const auto [low, high] = RangeOfCodes(type);
  const float code = std::nearbyint(value / scale) + static_cast<float>(zero_point);
  return static_cast<int32_t>(std::clamp(code, static_cast<float>(low), static_cast<float>(high)));
}

ByteCoding ByteQuantization::Coding(std::optional<CodeRange> range) const {
  const auto [low, high] = range.value_or(RangeOfCodes(type));
  const auto from_lowest = [&](int32_t code) {
    return static_cast<uint8_t>(code - RangeOfCodes(type).first);
  };
  return {from_lowest(zero_point), from_lowest(low), from_lowest(high), from_lowest(0)};
}

ElementwiseProgram ByteQuantization::Quantizer(const KernelTable& kernels) const {
  using enum ElementType;
  ProgramBuilder builder(kernels);
  const ProgramBuilder::Value value = builder.Input(kFloat32);
  return builder.Finish(Quantize(builder, value, builder.Constant(scale, kFloat32),
                                 builder.Constant(zero_point, kFloat32), type));
}

ElementwiseProgram ByteQuantization::Dequantizer(const KernelTable& kernels) const {
  using enum ElementType;
  ProgramBuilder builder(kernels);
  const ProgramBuilder::Value code = builder.Input(type);
  return builder.Finish(Dequantize(builder, code, builder.Constant(scale, kFloat32),
                                   builder.Constant(zero_point, kFloat32), type));
}

ByteQuantization QuantizeDynamically(Device& device, const Tensor& values, Tensor& codes) {
  const QuantizeKernels& kernels = device.kernels().quantize;
  const float* from = values.values<float>().data();
  std::atomic<uint32_t> least_bits = 0;
  std::atomic<uint32_t> greatest_bits = 0;
  ParallelForRuns(device, values.size(), 1, [&](size_t first, size_t count) {
    const Extremes extremes = kernels.find_extremes(from + first, count);
    Widen(least_bits, extremes.least);
    Widen(greatest_bits, extremes.greatest);
  });

  const auto least = std::bit_cast<float>(least_bits.load());
  float scale = (std::bit_cast<float>(greatest_bits.load()) - least) / 255;
  if (scale == 0) scale = 1;
  const float exact_zero = -least / scale;
  const float zero_point = exact_zero > 0 ? std::nearbyint(std::min(exact_zero, 255.0f)) : 0;

  uint8_t* to = codes.mutable_values<uint8_t>().data();
  ParallelForRuns(device, values.size(), 2, [&](size_t first, size_t count) {
    constexpr uint32_t kAllButFirst = 0b110;
    kernels.quantize[TypeIndex(ElementType::kUint8)](
        {{from + first, &scale, &zero_point}, to + first, count, kAllButFirst});
  });
  return {ElementType::kUint8, scale, static_cast<int32_t>(zero_point)};
}

}  // namespace lanewise
