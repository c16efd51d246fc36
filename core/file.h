// Reading and writing files. Errors give the cause but not the path, which callers add.
#ifndef LANEWISE_CORE_FILE_H_
#define LANEWISE_CORE_FILE_H_

#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <string>
#include <string_view>

namespace lanewise {

// A regular file, open for reading.
class InputFile {
 public:
  explicit InputFile(const std::filesystem::path& path);
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile();

  uint64_t size() const { return size_; }

  // Throws Error unless the file has `bytes` bytes at `offset`. Call it before allocating for them.
  void RequireRange(uint64_t offset, uint64_t bytes) const;

  void Read(uint64_t offset, size_t bytes, void* destination) const;
  std::string ReadText(uint64_t offset, size_t bytes) const;

 private:
  void RefuseGitLfsPointer() const;

  int descriptor_ = -1;
  uint64_t size_ = 0;
};

// Throws Error if `contents` is the pointer that Git LFS leaves in place of an unfetched file.
void RefuseGitLfsPointer(std::string_view contents);

// Replaces the file with the concatenated `parts`, or leaves it as it was.
void WriteFileAtomically(const std::filesystem::path& path,
                         std::initializer_list<std::string_view> parts);

}  // namespace lanewise

#endif  // LANEWISE_CORE_FILE_H_
