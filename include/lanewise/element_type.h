// Element types, and sets of them.
#ifndef LANEWISE_ELEMENT_TYPE_H_
#define LANEWISE_ELEMENT_TYPE_H_

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <type_traits>
#include <vector>

#include "lanewise/export.h"

namespace lanewise {

// The values are ONNX's TensorProto.DataType codes.
enum class ElementType : int32_t {
  kUndefined = 0,
  kFloat32 = 1,
  kUint8 = 2,
  kInt8 = 3,
  kUint16 = 4,
  kInt16 = 5,
  kInt32 = 6,
  kInt64 = 7,
  kBool = 9,
  kFloat16 = 10,
  kFloat64 = 11,
  kUint32 = 12,
  kUint64 = 13,
  kBFloat16 = 16,
};

// One more than the highest code above, for arrays indexed by type.
inline constexpr size_t kElementTypeLimit = 17;

// Storage for the 16-bit floats. The Cast operator converts them.
struct Float16 {
  uint16_t bits;
};
struct BFloat16 {
  uint16_t bits;
};

// Bytes per element, or 0 for a code that lanewise does not compute with.
constexpr size_t ElementSize(ElementType type) {
  constexpr uint8_t kSizes[kElementTypeLimit] = {0, 4, 1, 1, 2, 2, 4, 8, 0, 1, 2, 8, 4, 8, 0, 0, 2};
  const auto code = static_cast<uint32_t>(type);
  return code < kElementTypeLimit ? kSizes[code] : 0;
}

// "float32", "uint8" and so on. Also names the ONNX types that lanewise lacks.
LANEWISE_API std::string ToString(ElementType type);

template <typename T>
consteval ElementType ElementTypeOf() {
  using enum ElementType;
  using Plain = std::remove_cv_t<T>;
  if constexpr (std::is_same_v<Plain, float>) {
    return kFloat32;
  } else if constexpr (std::is_same_v<Plain, double>) {
    return kFloat64;
  } else if constexpr (std::is_same_v<Plain, Float16>) {
    return kFloat16;
  } else if constexpr (std::is_same_v<Plain, BFloat16>) {
    return kBFloat16;
  } else if constexpr (std::is_same_v<Plain, bool>) {
    return kBool;
  } else {
    static_assert(std::is_integral_v<Plain>, "not a lanewise element type");
    constexpr auto kByWidth = std::is_signed_v<Plain>
                                  ? std::array{kInt8, kInt16, kInt32, kInt64}
                                  : std::array{kUint8, kUint16, kUint32, kUint64};
    return kByWidth[std::countr_zero(sizeof(Plain))];
  }
}

// A set of the element types above.
class TypeSet {
 public:
  constexpr TypeSet() = default;
  constexpr TypeSet(std::initializer_list<ElementType> types) {
    for (const ElementType type : types) bits_ |= Bit(type);
  }

  constexpr bool contains(ElementType type) const { return (bits_ & Bit(type)) != 0; }
  constexpr bool empty() const { return bits_ == 0; }
  constexpr size_t size() const { return static_cast<size_t>(std::popcount(bits_)); }

  // The sole member, or kUndefined unless there is exactly one.
  constexpr ElementType only() const {
    return static_cast<ElementType>(size() == 1 ? std::countr_zero(bits_) : 0);
  }

  // Floats first, then integers by width, then bool.
  LANEWISE_API std::vector<ElementType> members() const;

  friend constexpr TypeSet operator|(TypeSet a, TypeSet b) { return FromBits(a.bits_ | b.bits_); }
  friend constexpr TypeSet operator&(TypeSet a, TypeSet b) { return FromBits(a.bits_ & b.bits_); }
  friend constexpr TypeSet operator-(TypeSet a, TypeSet b) { return FromBits(a.bits_ & ~b.bits_); }
  friend constexpr bool operator==(TypeSet, TypeSet) = default;

 private:
  static constexpr uint32_t Bit(ElementType type) {
    return ElementSize(type) == 0 ? 0 : uint32_t{1} << static_cast<uint32_t>(type);
  }
  static constexpr TypeSet FromBits(uint32_t bits) {
    TypeSet set;
    set.bits_ = bits;
    return set;
  }

  uint32_t bits_ = 0;
};

// "float32", or "float32, float64 or int32".
LANEWISE_API std::string ToString(TypeSet types);

inline constexpr TypeSet kFloatTypes{ElementType::kFloat32, ElementType::kFloat64,
                                     ElementType::kFloat16, ElementType::kBFloat16};
inline constexpr TypeSet kSignedTypes{ElementType::kInt8, ElementType::kInt16, ElementType::kInt32,
                                      ElementType::kInt64};
inline constexpr TypeSet kUnsignedTypes{ElementType::kUint8, ElementType::kUint16,
                                        ElementType::kUint32, ElementType::kUint64};
inline constexpr TypeSet kIntegerTypes = kSignedTypes | kUnsignedTypes;
inline constexpr TypeSet kNumericTypes = kFloatTypes | kIntegerTypes;
inline constexpr TypeSet kAllTypes = kNumericTypes | TypeSet{ElementType::kBool};

// The types that an operator takes, at each ONNX opset version where they changed.
class TypeHistory {
 public:
  struct Revision {
    int64_t since = 0;
    TypeSet types;
  };

  // Oldest first.
  constexpr TypeHistory(std::initializer_list<Revision> revisions) {
    for (const Revision& revision : revisions) revisions_.at(count_++) = revision;
  }
  // The same types in every version.
  constexpr TypeHistory(TypeSet types) : TypeHistory({Revision{1, types}}) {}

  constexpr int64_t since() const { return revisions_.front().since; }
  constexpr TypeSet newest() const { return at(INT64_MAX); }

  // Empty before since().
  constexpr TypeSet at(int64_t version) const {
    TypeSet types;
    for (size_t i = 0; i < count_ && revisions_[i].since <= version; ++i) {
      types = revisions_[i].types;
    }
    return types;
  }

 private:
  std::array<Revision, 4> revisions_{};
  size_t count_ = 0;
};

}  // namespace lanewise

#endif  // LANEWISE_ELEMENT_TYPE_H_
