#include "proto/parse.h"

#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <algorithm>
#include <climits>

#include "core/fail.h"
#include "core/file.h"

namespace lanewise {
namespace {

void CheckSize(uint64_t bytes) {
  if (bytes == 0) FailModel("it is empty");
  if (bytes > INT_MAX) {
    FailModel("it is larger than protobuf's limit of 2 GB; save the weights as external data");
  }
}

// Reports bytes that did not parse. `start`, the first few, may show what kind of file they are.
[[noreturn]] void RefuseContents(std::string_view start, std::string_view what) {
  RefuseGitLfsPointer(start);
  std::string_view cause =
      "it is truncated (cut short), corrupt, in another format, or nested deeper than protobuf's "
      "limit";
  if (start.starts_with("PK\3\4")) cause = "it is a zip archive, such as a PyTorch checkpoint";
  if (start.starts_with("\x93NUMPY")) cause = "it is a .npy file";
  if (start.starts_with("<!") || start.starts_with("<html")) cause = "it is an HTML page";
  FailModel("this is not ", what, ": ", cause);
}

class FileStream final : public google::protobuf::io::CopyingInputStream {
 public:
  explicit FileStream(const InputFile& file) : file_(file) {}

  int Read(void* buffer, int size) override {
    const uint64_t count = std::min(static_cast<uint64_t>(size), file_.size() - offset_);
    try {
      file_.Read(offset_, count, buffer);
    } catch (const Error&) {
      // Protobuf may be built without exceptions, so the error is saved until the parser returns.
      failure_ = std::current_exception();
      return -1;
    }
    offset_ += count;
    return static_cast<int>(count);
  }

  void RethrowFailure() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  const InputFile& file_;
  uint64_t offset_ = 0;
  std::exception_ptr failure_;
};

}  // namespace

void ParseMessage(std::string_view bytes, std::string_view what,
                  google::protobuf::MessageLite& message) {
  CheckSize(bytes.size());
  if (!message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())))
    RefuseContents(bytes, what);
}

void ParseMessageFile(const std::filesystem::path& path, std::string_view what,
                      google::protobuf::MessageLite& message) {
  constexpr uint64_t kBlockBytes = uint64_t{1} << 18;
  const InputFile file(path);
  CheckSize(file.size());
  FileStream stream(file);
  google::protobuf::io::CopyingInputStreamAdaptor blocks(
      &stream, static_cast<int>(std::min(file.size(), kBlockBytes)));
  const bool parsed = message.ParseFromZeroCopyStream(&blocks);
  stream.RethrowFailure();
  if (!parsed) RefuseContents(file.ReadText(0, std::min<uint64_t>(file.size(), 64)), what);
}

}  // namespace lanewise
