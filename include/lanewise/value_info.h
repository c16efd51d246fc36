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

// What a model declares of an input or output.
struct ValueInfo {
  std::string name;
  ElementType type = ElementType::kUndefined;
  // Absent if even the rank is open. A dynamic dimension is kUnknownDim.
  std::optional<std::vector<int64_t>> dims;
  // For each of `dims`, its symbol, such as "batch", or "".
  std::vector<std::string> dim_names;
};

// "float32[batch, 3]".
LANEWISE_API std::string ToString(const ValueInfo& info);

}  // namespace lanewise

#endif  // LANEWISE_VALUE_INFO_H_
