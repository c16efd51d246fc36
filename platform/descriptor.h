// The system's calls on file descriptors. A negative or false result leaves its cause in errno.
#ifndef LANEWISE_PLATFORM_DESCRIPTOR_H_
#define LANEWISE_PLATFORM_DESCRIPTOR_H_

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string_view>

namespace lanewise::platform {

// Opens without blocking, so that a named pipe can be refused instead of hanging the caller.
int OpenForReading(const std::filesystem::path& path);

// Opens a new file for writing. Fails if the path exists.
int CreateNewFile(const std::filesystem::path& path);

bool CloseFile(int descriptor);

struct FileStatus {
  bool is_directory = false;
  bool is_regular = false;
  uint64_t size = 0;
};
bool ReadStatus(int descriptor, FileStatus& status);

// These return how many bytes they moved, which may be fewer than asked.
ptrdiff_t ReadSome(int descriptor, uint64_t offset, size_t bytes, void* destination);
ptrdiff_t WriteSome(int descriptor, std::string_view bytes);

}  // namespace lanewise::platform

#endif  // LANEWISE_PLATFORM_DESCRIPTOR_H_
