// The narrow types, which are only stored. Kernels see their codes, each in a byte of its own.
#ifndef LANEWISE_DISPATCH_QUANTIZED_NARROW_H_
#define LANEWISE_DISPATCH_QUANTIZED_NARROW_H_

#include <utility>
#include "dispatch/device.h"
#include "dispatch/elementwise/program.h"
#include "kernels/quantized/quantize_kernels.h"

namespace lanewise {

// The type of a tensor that holds the elements of `type` in whole bytes.
constexpr ElementType UnpackedType(ElementType type) {
  return IsPacked(type) ? ElementType::kUint8 : type;
}

// The integer types of 2 and 4 bits.
inline constexpr TypeSet kNarrowIntegerTypes{ElementType::kInt2, ElementType::kUint2,
                                             ElementType::kInt4, ElementType::kUint4};

// The lowest and the highest of some codes.
using CodeRange = std::pair<int32_t, int32_t>;

// All codes of an integer type of up to 8 bits.
constexpr CodeRange RangeOfCodes(ElementType type) {
  using enum ElementType;
  const int32_t count = 1 << ElementBits(type);
  const int32_t lowest = type == kInt8 || type == kInt4 || type == kInt2 ? -count / 2 : 0;
  return {lowest, lowest + count - 1};
}

// Between `count` codes of 2, 4 or 6 bits in a stream, and the same codes in a byte each.
void UnpackStream(Device& device, const void* stream, size_t bits, size_t count, void* codes);
void PackStream(Device& device, const void* codes, size_t bits, size_t count, void* stream);

// A tensor of a packed type as uint8 codes.
Tensor Unpacked(Device& device, const Tensor& packed);

// Holds integer codes within `range`.
ProgramBuilder::Value Clamp(ProgramBuilder& builder, ProgramBuilder::Value code, CodeRange range);

// Cast's attributes.
struct NarrowRounding {
  bool saturates = true;
  ExponentRounding exponent = ExponentRounding::kUp;
};

// The exact value of a code of `type`, as int8 or float32. A value of any other type is returned.
ProgramBuilder::Value Decode(ProgramBuilder& builder, ProgramBuilder::Value code, ElementType type);

// Cast to any type, with a result of its UnpackedType. Beyond a narrow integer type's range, a
// float gives 0, as in ml_dtypes, and an integer wraps once it is packed.
ProgramBuilder::Value Encode(ProgramBuilder& builder, ProgramBuilder::Value value, ElementType type,
                             NarrowRounding rounding = {});

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_QUANTIZED_NARROW_H_
