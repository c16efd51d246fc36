#include "text.h"

#include <iomanip>
#include <iostream>
#include <nlohmann/json.hpp>
#include <sstream>

#include "cast.h"
#include "element_bits.h"

namespace lanewise::cli {
namespace {

std::string FormatNarrowElement(const Tensor& tensor, size_t index) {
  const auto bits = static_cast<int>(NarrowElementBits(tensor, index));
  const std::string name = ToString(tensor.type());
  const int sign = 1 << (ElementBits(tensor.type()) - 1);
  if (name.starts_with("uint")) return std::to_string(bits);
  if (name.starts_with("int")) return std::to_string((bits ^ sign) - sign);
  std::ostringstream text;
  text << "0x" << std::hex << std::setw(2) << std::setfill('0') << bits;
  return text.str();
}

}  // namespace

std::string Join(const std::vector<std::string>& words, std::string_view separator) {
  std::string text;
  for (const std::string& word : words)
    text.append(&word == words.data() ? "" : separator).append(word);
  return text;
}

void PrintJson(const nlohmann::ordered_json& document) {
  std::cout << document.dump(2, ' ', true, nlohmann::ordered_json::error_handler_t::replace)
            << '\n';
}

std::string FormatSeconds(double seconds) {
  std::ostringstream text;
  text << std::fixed << std::setprecision(2) << seconds * (seconds < 1e-3 ? 1e6 : 1e3)
       << (seconds < 1e-3 ? " us" : " ms");
  return text.str();
}

std::string FormatBytes(size_t bytes) {
  const bool small = bytes < size_t{1} << 20;
  std::ostringstream text;
  text << std::fixed << std::setprecision(1)
       << static_cast<double>(bytes) / (small ? 0x1p10 : 0x1p20) << (small ? " KiB" : " MiB");
  return text.str();
}

std::string FormatElement(const Tensor& tensor, size_t index) {
  if (kNarrowTypes.contains(tensor.type())) return FormatNarrowElement(tensor, index);
  const size_t size = ElementSize(tensor.type());
  const Tensor element = Tensor::Borrow(
      tensor.type(), {}, static_cast<const char*>(tensor.data()) + index * size, size);
  if (tensor.type() == ElementType::kUint64) return std::to_string(element.values<uint64_t>()[0]);
  if (!kFloatTypes.contains(tensor.type()))
    return std::to_string(CastTo(element, ElementType::kInt64).values<int64_t>()[0]);
  std::ostringstream text;
  text.precision(9);
  text << CastTo(element, ElementType::kFloat64).values<double>()[0];
  return text.str();
}

}  // namespace lanewise::cli
