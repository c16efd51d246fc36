// Element types, and sets of them.
#ifndef LANEWISE_ELEMENT_TYPE_H_
#define LANEWISE_ELEMENT_TYPE_H_

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "lanewise/detail/type_table.h"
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
  // The narrow types. Elements of under 8 bits are packed from each byte's lowest bit up.
  kFloat8E4M3FN = 17,
  kFloat8E4M3FNUZ = 18,
  kFloat8E5M2 = 19,
  kFloat8E5M2FNUZ = 20,
  kUint4 = 21,
  kInt4 = 22,
  kFloat4E2M1 = 23,
  kFloat8E8M0 = 24,
  kUint2 = 25,
  kInt2 = 26,
  kFloat6E2M3 = 27,
  kFloat6E3M2 = 28,
};

// One more than the highest code above, for arrays indexed by type.
inline constexpr size_t kElementTypeLimit = std::size(detail::kTypeTable);

// Storage for the 16-bit floats. The Cast operator converts them.
struct Float16 {
  uint16_t bits;
};
struct BFloat16 {
  uint16_t bits;
};

// Bits per element, or 0 for a code that a Tensor cannot hold.
constexpr size_t ElementBits(ElementType type) {
  const auto code = static_cast<uint32_t>(type);
  return code < kElementTypeLimit ? detail::kTypeTable[code].bits : 0;
}

// Bytes per element. Also 0 for a type of under 8 bits.
constexpr size_t ElementSize(ElementType type) { return ElementBits(type) / 8; }

// Whether elements share bytes, as those of under 8 bits do.
constexpr bool IsPacked(ElementType type) { return ElementBits(type) % 8 != 0; }

// The bytes that `count` elements take, with a partly filled last byte counted whole.
constexpr size_t ByteCount(ElementType type, size_t count) {
  return (count * ElementBits(type) + 7) / 8;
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

  // Floats first, then integers by width, then bool, then the narrow types.
  LANEWISE_API std::vector<ElementType> members() const;

  friend constexpr TypeSet operator|(TypeSet a, TypeSet b) { return FromBits(a.bits_ | b.bits_); }
  friend constexpr TypeSet operator&(TypeSet a, TypeSet b) { return FromBits(a.bits_ & b.bits_); }
  friend constexpr TypeSet operator-(TypeSet a, TypeSet b) { return FromBits(a.bits_ & ~b.bits_); }
  friend constexpr bool operator==(TypeSet, TypeSet) = default;

 private:
  static constexpr uint32_t Bit(ElementType type) {
    return ElementBits(type) == 0 ? 0 : uint32_t{1} << static_cast<uint32_t>(type);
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

namespace detail {

constexpr TypeSet TypesOfClass(TypeClass wanted) {
  TypeSet types;
  for (int32_t code = 0; code < std::ssize(kTypeTable); ++code) {
    if (kTypeTable[code].type_class == wanted) types = types | TypeSet{ElementType{code}};
  }
  return types;
}

}  // namespace detail

inline constexpr TypeSet kFloatTypes = detail::TypesOfClass(detail::TypeClass::kFloat);
inline constexpr TypeSet kSignedTypes = detail::TypesOfClass(detail::TypeClass::kSigned);
inline constexpr TypeSet kUnsignedTypes = detail::TypesOfClass(detail::TypeClass::kUnsigned);
inline constexpr TypeSet kIntegerTypes = kSignedTypes | kUnsignedTypes;
inline constexpr TypeSet kNumericTypes = kFloatTypes | kIntegerTypes;
// All that operators compute with.
inline constexpr TypeSet kAllTypes = kNumericTypes | TypeSet{ElementType::kBool};
// Those that are only stored and passed on.
inline constexpr TypeSet kNarrowTypes = detail::TypesOfClass(detail::TypeClass::kNarrow);
inline constexpr TypeSet kStorableTypes = kAllTypes | kNarrowTypes;

// The types that an operator takes, at each ONNX opset version where they changed.
class LANEWISE_LAYOUT(2) TypeHistory {
 public:
  struct Revision {
    int64_t since = 0;
    TypeSet types;
  };

  // Oldest first, and at most four. ViewOf takes any number.
  constexpr TypeHistory(std::initializer_list<Revision> revisions) {
    for (const Revision& revision : revisions) revisions_.at(count_++) = revision;
  }
  // The same types in every version.
  constexpr TypeHistory(TypeSet types) : TypeHistory({Revision{1, types}}) {}

  // The members of `kept` in each of `revisions`, which must outlive the result.
  static constexpr TypeHistory ViewOf(std::span<const Revision> revisions, TypeSet kept) {
    TypeHistory history(kept);
    history.viewed_ = revisions;
    return history;
  }

  constexpr int64_t since() const { return revisions().front().since; }
  constexpr TypeSet newest() const { return at(INT64_MAX); }

  // Empty before since().
  constexpr TypeSet at(int64_t version) const {
    TypeSet types;
    for (const Revision& revision : revisions()) {
      if (revision.since <= version) types = revision.types;
    }
    return viewed_.empty() ? types : types & revisions_.front().types;
  }

 private:
  constexpr std::span<const Revision> revisions() const {
    return viewed_.empty() ? std::span(revisions_).first(count_ > 0 ? count_ : 1) : viewed_;
  }

  // In a view, the first holds the types that are kept.
  std::array<Revision, 4> revisions_{};
  size_t count_ = 0;
  std::span<const Revision> viewed_;
};

}  // namespace lanewise

#endif  // LANEWISE_ELEMENT_TYPE_H_
