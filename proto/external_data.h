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

  // Subtracts `bytes` from the budget, or throws Error if too little is left.
  void Spend(size_t bytes);

  // Where locations that are not in `in_memory` are looked for. May be empty.
  std::filesystem::path folder{};
  std::map<std::string, std::string_view, std::less<>> in_memory{};
  // The bytes left for external and sparse tensors, which can be far larger than the model file.
  size_t budget = DefaultMemoryLimit();
  // Options::confine_external_data.
  bool confined = false;
  // Empty for a model that was given as bytes.
  std::filesystem::path model_file{};
  // The locations that have been read.
  std::set<std::string> used{};
};

}  // namespace lanewise

#endif  // LANEWISE_PROTO_EXTERNAL_DATA_H_
