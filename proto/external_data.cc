#include "proto/external_data.h"

#include <algorithm>

#include "core/fail.h"
#include "core/file.h"
#include "core/memory.h"

namespace lanewise {
namespace {

namespace fs = std::filesystem;

// Looks only at the text. ResolveConfined deals with symbolic links.
void CheckLocation(const std::string& location) {
  const fs::path path(location);
  if (location.empty()) FailModel("its external data has no location");
  if (path.has_root_path() || std::ranges::find(path, fs::path("..")) != path.end() ||
      location.find('\0') != std::string::npos) {
    FailModel("its external data ", Quoted(location), " lies outside the model's folder");
  }
}

bool LiesBelow(const fs::path& path, const fs::path& folder) {
  const auto [in_path, in_folder] = std::ranges::mismatch(path, folder);
  return in_folder == folder.end() && in_path != path.end();
}

// Whether `blobs` holds the contents of the Hugging Face repository that the model belongs to. That
// cache keeps each file in REPO/blobs/, and links to it from REPO/snapshots/REVISION/ or below. All
// three paths are free of links, so a blobs/ that is itself a link never matches.
bool IsBlobFolderOfModel(const fs::path& blobs, const fs::path& folder,
                         const fs::path& model_file) {
  if (blobs.filename() != "blobs") return false;
  const fs::path snapshots = blobs.parent_path() / "snapshots";
  return LiesBelow(folder, snapshots) || model_file.parent_path() == blobs;
}

fs::path WithoutLinks(const fs::path& path) {
  std::error_code error;
  fs::path real = fs::canonical(path, error);
  if (error) Fail(ErrorCode::kFile, "cannot open the file: ", error.message());
  return real;
}

// The file that `path` leads to. Throws Error if links take it out of the model's folder.
fs::path ResolveConfined(const fs::path& path, const ExternalData& external) {
  fs::path real = WithoutLinks(path);
  const fs::path folder = WithoutLinks(external.folder);
  if (LiesBelow(real, folder)) return real;
  const fs::path model_file = external.model_file.empty() ? "" : WithoutLinks(external.model_file);
  if (IsBlobFolderOfModel(real.parent_path(), folder, model_file)) return real;
  FailModel("a symbolic link leads outside the model's folder, to ", Quoted(real.string()),
            ", and external data is confined");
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
    const InputFile file(confined ? ResolveConfined(path, *this) : path);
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
