// Sets of element types that many of ONNX's schemas share, and small helpers on types.
#ifndef LANEWISE_CORE_TYPE_SETS_H_
#define LANEWISE_CORE_TYPE_SETS_H_

#include "lanewise/element_type.h"

namespace lanewise {

inline constexpr TypeSet kBoolType{ElementType::kBool};
inline constexpr TypeSet kBFloat16Type{ElementType::kBFloat16};
inline constexpr TypeSet kHalfTypes{ElementType::kFloat16, ElementType::kBFloat16};
inline constexpr TypeSet kIndexTypes{ElementType::kInt32, ElementType::kInt64};
inline constexpr TypeSet kByteTypes{ElementType::kInt8, ElementType::kUint8};
inline constexpr TypeSet kFloat8Types{ElementType::kFloat8E4M3FN, ElementType::kFloat8E4M3FNUZ,
                                      ElementType::kFloat8E5M2, ElementType::kFloat8E5M2FNUZ,
                                      ElementType::kFloat8E8M0};
inline constexpr TypeSet kIeeeTypes = kFloatTypes - kBFloat16Type;
// Floats, and integers of 32 bits or more.
inline constexpr TypeSet kWideTypes =
    kFloatTypes | kIndexTypes | TypeSet{ElementType::kUint32, ElementType::kUint64};

// The type that arithmetic on `type` is done in.
constexpr ElementType ComputeType(ElementType type) {
  return kHalfTypes.contains(type) ? ElementType::kFloat32 : type;
}

constexpr ElementType UnsignedOfSize(size_t bytes) {
  using enum ElementType;
  return std::array{kUint8, kUint16, kUint32, kUint64}[std::countr_zero(bytes)];
}

// The position of a type in arrays of kElementTypeLimit entries.
constexpr size_t TypeIndex(ElementType type) { return static_cast<size_t>(type); }

}  // namespace lanewise

#endif  // LANEWISE_CORE_TYPE_SETS_H_
