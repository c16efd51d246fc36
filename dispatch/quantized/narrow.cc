#include "dispatch/quantized/narrow.h"

#include <algorithm>
#include <memory>

#include "core/type_sets.h"
#include "dispatch/interruption.h"

namespace lanewise {

namespace {

// Null for a type that is not such a float.
std::shared_ptr<const Minifloat> MinifloatOf(ElementType type) {
  using enum ElementType;
  static constexpr std::pair<ElementType, Minifloat> kFormats[] = {
      {kFloat8E4M3FN, {3, 7, 0x80, 0x7E, 0x7F}},
      {kFloat8E4M3FNUZ, {3, 8, 0x80, 0x7F, 0x80}},
      {kFloat8E5M2, {2, 15, 0x80, 0x7B, 0x7E, true}},
      {kFloat8E5M2FNUZ, {2, 16, 0x80, 0x7F, 0x80}},
      // These have no NaN, which becomes -0.
      {kFloat6E2M3, {3, 1, 0x20, 0x1F, 0x20, false, false}},
      {kFloat6E3M2, {2, 3, 0x20, 0x1F, 0x20, false, false}},
      {kFloat4E2M1, {1, 1, 0x08, 0x07, 0x08, false, false}},
  };
  for (const auto& [known, format] : kFormats) {
    if (known == type) return std::make_shared<const Minifloat>(format);
  }
  return nullptr;
}

}  // namespace

void UnpackStream(Device& device, const void* stream, size_t bits, size_t count, void* codes) {
  ParallelForRuns(device, count, 1, [&](size_t first, size_t length) {
    device.kernels().narrow.unpack(static_cast<const uint8_t*>(stream) + first * bits / 8, bits,
                                   length, static_cast<uint8_t*>(codes) + first);
  });
}

void PackStream(Device& device, const void* codes, size_t bits, size_t count, void* stream) {
  ParallelForRuns(device, count, 1, [&](size_t first, size_t length) {
    device.kernels().narrow.pack(static_cast<const uint8_t*>(codes) + first, bits, length,
                                 static_cast<uint8_t*>(stream) + first * bits / 8);
  });
}

Tensor Unpacked(Device& device, const Tensor& packed) {
  Tensor codes = device.cache().Allocate(ElementType::kUint8, packed.shape());
  UnpackStream(device, packed.data(), ElementBits(packed.type()), packed.size(),
               codes.mutable_data());
  return codes;
}

ProgramBuilder::Value Clamp(ProgramBuilder& builder, ProgramBuilder::Value code, CodeRange range) {
  code = builder.Apply("Max", {code, builder.Constant(range.first, code.type)});
  return builder.Apply("Min", {code, builder.Constant(range.second, code.type)});
}

ProgramBuilder::Value Decode(ProgramBuilder& builder, ProgramBuilder::Value code,
                             ElementType type) {
  using enum ElementType;
  const NarrowKernels& kernels = builder.kernels().narrow;
  if (!kNarrowTypes.contains(type)) return code;
  if (type == kFloat8E8M0) return builder.Call(kernels.decode_exponent, {code}, kFloat32);
  if (auto format = MinifloatOf(type))
    return builder.Call(kernels.decode_minifloat, {code}, kFloat32, {}, std::move(format));
  code = ProgramBuilder::Reinterpret(code, kInt8);
  if (type == kUint2 || type == kUint4) return code;
  const ProgramBuilder::Value sign = builder.Constant(1 << (ElementBits(type) - 1), kInt8);
  return builder.Apply("Sub", {builder.Apply("BitwiseXor", {code, sign}), sign});
}

ProgramBuilder::Value Encode(ProgramBuilder& builder, ProgramBuilder::Value value, ElementType type,
                             NarrowRounding rounding) {
  using enum ElementType;
  if (!kNarrowTypes.contains(type)) return builder.Cast(value, type);
  if (kNarrowIntegerTypes.contains(type)) {
    if (!kFloatTypes.contains(value.type)) return builder.Cast(value, kUint8);
    const ProgramBuilder::Value whole = builder.Cast(value, kInt8);
    const ProgramBuilder::Value clamped = Clamp(builder, whole, RangeOfCodes(type));
    return builder.Cast(builder.Apply("Where", {builder.Apply("Equal", {whole, clamped}), whole,
                                                builder.Constant(0, kInt8)}),
                        kUint8);
  }
  // Rounding to odd first keeps the two roundings equal to one.
  const ElementwiseFn to_odd = builder.kernels().cast.to_float32_odd[TypeIndex(value.type)];
  value =
      to_odd != nullptr ? builder.Call(to_odd, {value}, kFloat32) : builder.Cast(value, kFloat32);
  const NarrowKernels& kernels = builder.kernels().narrow;
  return builder.Call(type == kFloat8E8M0 ? kernels.encode_exponent : kernels.encode_minifloat,
                      {value}, UnpackedType(type),
                      {rounding.saturates ? 1.0f : 0.0f, static_cast<float>(rounding.exponent)},
                      MinifloatOf(type));
}

}  // namespace lanewise
