#include "core/fail.h"

#include <algorithm>
#include <bit>
#include <new>

namespace lanewise {
namespace {

// The first character's length in bytes, or 0 if it is a control character or not valid UTF-8.
size_t PrintableLength(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7F ? 1 : 0;
  const auto length = static_cast<size_t>(std::countl_one(lead));
  if (length < 2 || length > 4 || length > text.size()) return 0;
  uint32_t code = lead & (0x7Fu >> length);
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xC0) != 0x80) return 0;
    code = code << 6 | (static_cast<uint32_t>(next) & 0x3F);
  }
  // The least code point for 2, 3 and 4 bytes; a lower one is an overlong encoding. 0xA0 in place
  // of 0x80 also rules out the C1 control characters, which terminals obey.
  constexpr uint32_t kLeast[] = {0xA0, 0x800, 0x10000};
  const bool surrogate = code >= 0xD800 && code <= 0xDFFF;
  return code >= kLeast[length - 2] && code <= 0x10FFFF && !surrogate ? length : 0;
}

}  // namespace

Error::Error(ErrorCode code, const std::string& message)
    : std::runtime_error(message), code_(code) {}

std::string Printable(std::string_view text) {
  constexpr std::string_view kHexDigits = "0123456789abcdef";
  std::string printable;
  while (!text.empty()) {
    const size_t length = PrintableLength(text);
    const auto byte = static_cast<unsigned char>(text.front());
    if (length == 0) printable += {'\\', 'x', kHexDigits[byte / 16], kHexDigits[byte % 16]};
    printable += text.substr(0, length);
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return printable;
}

std::string Quoted(std::string_view name) { return Text("'", Printable(name), "'"); }

std::string JoinWords(const std::vector<std::string>& words, std::string_view last_separator) {
  std::string text;
  for (size_t i = 0; i < words.size(); ++i) {
    if (i > 0) text += i + 1 == words.size() ? last_separator : ", ";
    text += words[i];
  }
  return text;
}

std::string Counted(size_t count, std::string_view noun) {
  return Text(count, " ", noun, count == 1 ? "" : "s");
}

void RethrowAt(std::string_view where) {
  try {
    throw;
  } catch (const Error& error) {
    Fail(error.code(), where, ": ", error.what());
  } catch (const std::bad_alloc&) {
    Fail(ErrorCode::kOutOfMemory, where, ": out of memory");
  } catch (const std::exception& error) {
    FailArgument(where, ": ", error.what());
  }
}

}  // namespace lanewise
