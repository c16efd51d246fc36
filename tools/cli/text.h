// Text for the terminal and for JSON.
#ifndef LANEWISE_TOOLS_CLI_TEXT_H_
#define LANEWISE_TOOLS_CLI_TEXT_H_

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "lanewise/error.h"
#include "lanewise/tensor.h"

namespace lanewise::cli {

template <class Range>
std::vector<std::string> Names(const Range& items) {
  std::vector<std::string> names;
  for (const auto& item : items) names.push_back(ToString(item));
  return names;
}

std::string Join(const std::vector<std::string>& words, std::string_view separator);

// Prints to standard output. Bytes that are not UTF-8 become U+FFFD.
void PrintJson(const nlohmann::ordered_json& document);

std::string FormatSeconds(double seconds);
std::string FormatBytes(size_t bytes);

// Integers in full, and floats with the digits that tell float32 values apart. Narrow floats
// appear as their bits, in hexadecimal.
std::string FormatElement(const Tensor& tensor, size_t index);

}  // namespace lanewise::cli

#endif  // LANEWISE_TOOLS_CLI_TEXT_H_
