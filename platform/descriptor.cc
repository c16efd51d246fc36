#include "platform/descriptor.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace lanewise::platform {

int OpenForReading(const std::filesystem::path& path) {
  return open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

int CreateNewFile(const std::filesystem::path& path) {
  return open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
}

bool CloseFile(int descriptor) { return close(descriptor) == 0; }

bool ReadStatus(int descriptor, FileStatus& status) {
  struct stat found{};
  if (fstat(descriptor, &found) != 0) return false;
  status = {.is_directory = S_ISDIR(found.st_mode),
            .is_regular = S_ISREG(found.st_mode),
            .size = static_cast<uint64_t>(found.st_size)};
  return true;
}

ptrdiff_t ReadSome(int descriptor, uint64_t offset, size_t bytes, void* destination) {
  return pread(descriptor, destination, bytes, static_cast<off_t>(offset));
}

ptrdiff_t WriteSome(int descriptor, std::string_view bytes) {
  return write(descriptor, bytes.data(), bytes.size());
}

}  // namespace lanewise::platform
