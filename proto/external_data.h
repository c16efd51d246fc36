#ifndef LANEWISE_PROTO_EXTERNAL_DATA_H_
#define LANEWISE_PROTO_EXTERNAL_DATA_H_

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <string_view>

#include "core/memory.h"
#include "lanewise/tensor.h"

namespace lanewise {

// The files that hold a model's external data, in memory or in a folder.
struct ExternalData {
  // The tensor that starts at `offset` in the file `location`.
  Tensor Read(const std::string& location, uint64_t offset, ElementType type, const Shape& shape);

  // Takes from the budget, or throws Error.
  void Spend(size_t bytes);

  // Empty if there is none.
  std::filesystem::path folder{};
  std::map<std::string, std::string_view, std::less<>> in_memory{};
  // For the tensors whose size the model's own does not bound.
  size_t budget = DefaultMemoryLimit();
  std::set<std::string> used{};
};

}  // namespace lanewise

#endif  // LANEWISE_PROTO_EXTERNAL_DATA_H_
