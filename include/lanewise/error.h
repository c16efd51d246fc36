#ifndef LANEWISE_ERROR_H_
#define LANEWISE_ERROR_H_

#include <stdexcept>
#include <string>
#include <string_view>

#include "lanewise/export.h"

namespace lanewise {

enum class ErrorCode {
  kInvalidArgument = 1,  // A tensor, option or call does not fit.
  kInvalidModel,         // The model is damaged or breaks a rule of ONNX.
  kUnsupported,          // Valid ONNX that needs an operator, version or type that lanewise lacks.
  kFile,                 // A file cannot be read or written.
  kOutOfMemory,          // The system, or Options::memory_limit, allows no more.
  kCancelled,            // A run was cancelled, or passed its deadline.
};

// What lanewise throws. The message names the file, node or input at fault.
class LANEWISE_API Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message);

  ErrorCode code() const noexcept { return code_; }

 private:
  ErrorCode code_;
};

// A name from a model, made harmless to print: control characters, and bytes that are not UTF-8,
// become \xNN. Error's messages are already escaped this way.
LANEWISE_API std::string Printable(std::string_view text);
// Printable(name), in single quotes.
LANEWISE_API std::string Quoted(std::string_view name);

}  // namespace lanewise

#endif  // LANEWISE_ERROR_H_
