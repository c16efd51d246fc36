#include "core/file.h"

#include <cerrno>
#include <cstdio>
#include <random>
#include <system_error>
#include <utility>

#include "core/fail.h"
#include "core/memory.h"
#include "platform/descriptor.h"
#include "platform/process.h"

namespace lanewise {
namespace {

[[noreturn]] void FailSystem(std::string_view action) {
  const int cause = errno;
  Fail(ErrorCode::kFile, "cannot ", action, " the file: ", std::generic_category().message(cause));
}

void WriteAll(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ptrdiff_t written = platform::WriteSome(descriptor, bytes);
    if (written < 0 && errno != EINTR) FailSystem("write");
    if (written > 0) bytes.remove_prefix(static_cast<size_t>(written));
  }
}

}  // namespace

InputFile::InputFile(const std::filesystem::path& path)
    : descriptor_(platform::OpenForReading(path)) {
  if (descriptor_ < 0) FailSystem("open");
  try {
    platform::FileStatus status;
    if (!platform::ReadStatus(descriptor_, status)) FailSystem("read");
    if (status.is_directory) Fail(ErrorCode::kFile, "this is a directory, not a file");
    if (!status.is_regular) Fail(ErrorCode::kFile, "this is not a regular file");
    size_ = status.size;
    RefuseGitLfsPointer();
  } catch (...) {
    platform::CloseFile(descriptor_);
    throw;
  }
}

InputFile::~InputFile() { platform::CloseFile(descriptor_); }

void InputFile::RefuseGitLfsPointer() const {
  constexpr uint64_t kLongestPointer = 1024;
  if (size_ <= kLongestPointer) lanewise::RefuseGitLfsPointer(ReadText(0, size_));
}

void InputFile::RequireRange(uint64_t offset, uint64_t bytes) const {
  if (offset > size_ || bytes > size_ - offset) {
    Fail(ErrorCode::kFile, "the file is truncated (cut short): it has ", Counted(size_, "byte"),
         ", but ", bytes, " are needed at offset ", offset);
  }
}

void InputFile::Read(uint64_t offset, size_t bytes, void* destination) const {
  RequireRange(offset, bytes);
  for (size_t done = 0; done < bytes;) {
    const ptrdiff_t got =
        platform::ReadSome(descriptor_, offset + done, bytes - done, AddBytes(destination, done));
    if (got == 0) Fail(ErrorCode::kFile, "the file was truncated while it was being read");
    if (got < 0 && errno != EINTR) FailSystem("read");
    if (got > 0) done += static_cast<size_t>(got);
  }
}

std::string InputFile::ReadText(uint64_t offset, size_t bytes) const {
  RequireRange(offset, bytes);
  std::string text(bytes, '\0');
  Read(offset, bytes, text.data());
  return text;
}

void RefuseGitLfsPointer(std::string_view contents) {
  if (contents.starts_with("version https://git-lfs")) {
    Fail(ErrorCode::kFile,
         "this is a Git LFS pointer, not the file that it stands for; fetch that with "
         "`git lfs pull`");
  }
}

void WriteFileAtomically(const std::filesystem::path& path,
                         std::initializer_list<std::string_view> parts) {
  // The temporary file is in the same folder, since a rename is atomic only within one file system.
  const std::filesystem::path draft =
      path.parent_path() /
      Text(".lanewise-", platform::ProcessId(), "-", std::random_device()(), ".tmp");
  int descriptor = platform::CreateNewFile(draft);
  if (descriptor < 0) FailSystem("create");
  try {
    for (const std::string_view part : parts) WriteAll(descriptor, part);
    if (!platform::CloseFile(std::exchange(descriptor, -1))) FailSystem("write");
    if (std::rename(draft.c_str(), path.c_str()) != 0) FailSystem("replace");
  } catch (...) {
    if (descriptor >= 0) platform::CloseFile(descriptor);
    std::remove(draft.c_str());
    throw;
  }
}

}  // namespace lanewise
