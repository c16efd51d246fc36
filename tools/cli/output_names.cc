#include "output_names.h"

#include <cctype>
#include <set>

#include "lanewise/error.h"

namespace lanewise::cli {
namespace {

std::string MakeSafe(const std::string& name) {
  // Most file systems allow 255 bytes, and a suffix may follow.
  constexpr size_t kLongest = 200;
  size_t length = std::min(name.size(), kLongest);
  // Do not cut within a UTF-8 character.
  while (length > 0 && length < name.size() && (name[length] & 0xC0) == 0x80) --length;
  std::string stem = name.substr(0, length);
  // Letters beyond ASCII are kept, unless the name is not printable text.
  const bool is_text = Printable(stem) == stem;
  for (char& c : stem) {
    const auto byte = static_cast<unsigned char>(c);
    const bool fit = byte >= 0x80
                         ? is_text
                         : std::isprint(byte) != 0 &&
                               std::string_view("/\\:*?\"<>|").find(c) == std::string_view::npos;
    if (!fit) c = '_';
  }
  // A leading dot would hide the file, and a leading dash would look like an option.
  for (size_t i = 0; i < stem.size() && (stem[i] == '.' || stem[i] == '-'); ++i) stem[i] = '_';
  return stem.empty() ? "output" : stem;
}

std::string Lowercase(std::string text) {
  for (char& c : text) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return text;
}

}  // namespace

std::vector<std::string> FileStems(const std::vector<std::string>& names) {
  std::vector<std::string> stems(names.size());
  std::set<std::string> taken;
  for (size_t i = 0; i < names.size(); ++i) {
    if (MakeSafe(names[i]) == names[i] && taken.insert(Lowercase(names[i])).second)
      stems[i] = names[i];
  }
  for (size_t i = 0; i < names.size(); ++i) {
    for (size_t attempt = 1; stems[i].empty(); ++attempt) {
      const std::string stem =
          MakeSafe(names[i]) + (attempt == 1 ? "" : "_" + std::to_string(attempt));
      if (taken.insert(Lowercase(stem)).second) stems[i] = stem;
    }
  }
  return stems;
}

}  // namespace lanewise::cli
