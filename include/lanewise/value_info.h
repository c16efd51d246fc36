#ifndef LANEWISE_VALUE_INFO_H_
#define LANEWISE_VALUE_INFO_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "lanewise/element_type.h"
#include "lanewise/export.h"

namespace lanewise {

inline constexpr int64_t kUnknownDim = -1;

// Bit 0 says that the value is a sequence, and bit 1 that it may be absent.
enum class ValueKind : uint8_t { kTensor, kSequence, kOptionalTensor, kOptionalSequence };

constexpr bool IsSequence(ValueKind kind) { return (static_cast<int>(kind) & 1) != 0; }
constexpr bool IsOptional(ValueKind kind) { return (static_cast<int>(kind) & 2) != 0; }

// "tensor", "sequence", "optional tensor" or "optional sequence".
LANEWISE_API std::string ToString(ValueKind kind);

// What a model declares of an input or output. The type and dimensions of a sequence are those of
// each of its tensors.
struct LANEWISE_LAYOUT(2) ValueInfo {
  std::string name;
  ElementType type = ElementType::kUndefined;
  // Absent if even the rank is open. A dynamic dimension is kUnknownDim.
  std::optional<std::vector<int64_t>> dims;
  // For each of `dims`, its symbol, such as "batch", or "".
  std::vector<std::string> dim_names;
  ValueKind kind = ValueKind::kTensor;
};

// "float32[batch, 3]", or "sequence of float32[3]".
LANEWISE_API std::string ToString(const ValueInfo& info);

}  // namespace lanewise

#endif  // LANEWISE_VALUE_INFO_H_
