// Building error messages, and throwing them as Error.
#ifndef LANEWISE_CORE_FAIL_H_
#define LANEWISE_CORE_FAIL_H_

#include <concepts>
#include <initializer_list>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "lanewise/error.h"
#include "lanewise/shape.h"

namespace lanewise {

// "a, b or c", with `last_separator` " or ".
std::string JoinWords(const std::vector<std::string>& words, std::string_view last_separator);

// "1 input", "2 inputs".
std::string Counted(size_t count, std::string_view noun);

template <typename T>
void AppendText(std::string& text, const T& part) {
  if constexpr (std::is_convertible_v<const T&, std::string_view>) {
    text += std::string_view(part);
  } else if constexpr (std::is_arithmetic_v<T>) {
    text += std::to_string(part);
  } else {
    text += ToString(part);
  }
}

// Concatenates strings, numbers, and whatever has a ToString.
template <typename... Parts>
std::string Text(const Parts&... parts) {
  std::string text;
  (AppendText(text, parts), ...);
  return text;
}

// The body of Fail. It is out of line, so that a check costs its hot caller one branch.
template <typename... Passed>
[[noreturn, gnu::cold, gnu::noinline]] void ThrowText(ErrorCode code, Passed... parts) {
  throw Error(code, Text(parts...));
}

// Throws Error with the concatenated `parts`. Literals go as pointers, or each of their lengths
// would get its own copy of the code.
template <typename... Parts>
[[noreturn]] void Fail(ErrorCode code, const Parts&... parts) {
  ThrowText<std::conditional_t<std::is_array_v<Parts>, const char*, const Parts&>...>(code,
                                                                                      parts...);
}

template <typename... Parts>
[[noreturn]] void FailArgument(const Parts&... parts) {
  Fail(ErrorCode::kInvalidArgument, parts...);
}

template <typename... Parts>
[[noreturn]] void FailModel(const Parts&... parts) {
  Fail(ErrorCode::kInvalidModel, parts...);
}

template <typename... Parts>
[[noreturn]] void FailUnsupported(const Parts&... parts) {
  Fail(ErrorCode::kUnsupported, parts...);
}

// In a catch block: throws the exception again as an Error, with "where: " before its message.
[[noreturn]] void RethrowAt(std::string_view where);

}  // namespace lanewise

#endif  // LANEWISE_CORE_FAIL_H_
