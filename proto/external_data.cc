#include "proto/external_data.h"

#include <algorithm>

#include "core/fail.h"
#include "core/file.h"
#include "core/memory.h"

namespace lanewise {
namespace {

namespace fs = std::filesystem;

// Symbolic links are followed, since model caches are made of them.
void CheckLocation(const std::string& location) {
  const fs::path path(location);
  if (location.empty()) FailModel("its external data has no location");
  if (path.has_root_path() || std::ranges::find(path, fs::path("..")) != path.end() ||
      location.find('\0') != std::string::npos) {
    FailModel("its external data ", Quoted(location), " lies outside the model's folder");
  }
}

}  // namespace

void ExternalData::Spend(size_t bytes) {
  if (bytes > budget)
    Fail(ErrorCode::kOutOfMemory, "out of memory: with these ", bytes,
         " bytes, the weights are above the memory limit");
  budget -= bytes;
}

Tensor ExternalData::Read(const std::string& location, uint64_t offset, ElementType type,
                          const Shape& shape) {
  CheckLocation(location);

  const size_t bytes = ByteSize(type, shape);
  Spend(bytes);
  if (const auto found = in_memory.find(location); found != in_memory.end()) {
    const std::string_view contents = found->second;
    if (offset > contents.size() || bytes > contents.size() - offset) {
      FailModel("its external data ", Quoted(location), " is truncated (cut short)");
    }
    Tensor tensor(type, shape);
    std::copy_n(contents.data() + offset, bytes, static_cast<char*>(tensor.mutable_data()));
    used.insert(location);
    return tensor;
  }
  if (folder.empty()) {
    FailArgument("its weights are in the external data file ", Quoted(location),
                 ", so the model must be loaded by its path or given a folder");
  }
  const fs::path path = folder / location;
  if (std::error_code error; !fs::exists(path, error) && !error) {
    Fail(ErrorCode::kFile, "missing weights file: the external data ", Quoted(path.string()),
         " was not found");
  }
  try {
    const InputFile file(path);
    file.RequireRange(offset, bytes);
    Tensor tensor(type, shape);
    file.Read(offset, bytes, tensor.mutable_data());
    used.insert(location);
    return tensor;
  } catch (...) {
    RethrowAt(Text("external data ", Quoted(path.string())));
  }
}

}  // namespace lanewise
