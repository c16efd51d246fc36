#include "lanewise/element_type.h"

#include <iterator>

#include "core/fail.h"

namespace lanewise {

std::string ToString(ElementType type) {
  static constexpr std::string_view kNames[] = {
      "undefined",      "float32",  "uint8",        "int8",           "uint16",
      "int16",          "int32",    "int64",        "string",         "bool",
      "float16",        "float64",  "uint32",       "uint64",         "complex64",
      "complex128",     "bfloat16", "float8e4m3fn", "float8e4m3fnuz", "float8e5m2",
      "float8e5m2fnuz", "uint4",    "int4",         "float4e2m1",     "float8e8m0",
      "uint2",          "int2"};
  const auto code = static_cast<uint32_t>(type);
  if (code < std::size(kNames)) return std::string(kNames[code]);
  return Text("type code ", static_cast<int32_t>(type));
}

std::vector<ElementType> TypeSet::members() const {
  using enum ElementType;
  std::vector<ElementType> members;
  for (const ElementType type : {kFloat32, kFloat64, kFloat16, kBFloat16, kInt8, kInt16, kInt32,
                                 kInt64, kUint8, kUint16, kUint32, kUint64, kBool}) {
    if (contains(type)) members.push_back(type);
  }
  return members;
}

std::string ToString(TypeSet types) {
  if (types.empty()) return "no type";
  std::vector<std::string> names;
  for (const ElementType type : types.members()) names.push_back(ToString(type));
  return JoinWords(names, " or ");
}

}  // namespace lanewise
