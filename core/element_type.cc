#include "lanewise/element_type.h"

#include <algorithm>
#include <iterator>

#include "core/fail.h"

namespace lanewise {

std::string ToString(ElementType type) {
  const auto code = static_cast<uint32_t>(type);
  if (code < kElementTypeLimit) return std::string(detail::kTypeTable[code].name);
  return Text("type code ", static_cast<int32_t>(type));
}

std::vector<ElementType> TypeSet::members() const {
  std::vector<ElementType> members;
  for (int32_t code = 0; code < std::ssize(detail::kTypeTable); ++code) {
    if (contains(ElementType{code})) members.push_back(ElementType{code});
  }
  std::ranges::stable_sort(members, {}, [](ElementType type) {
    const detail::TypeRow& row = detail::kTypeTable[static_cast<size_t>(type)];
    // The 16-bit floats follow the wide ones.
    return std::pair(row.type_class, kFloatTypes.contains(type) && row.bits == 16 ? 255 : row.bits);
  });
  return members;
}

std::string ToString(TypeSet types) {
  if (types.empty()) return "no type";
  std::vector<std::string> names;
  for (const ElementType type : types.members()) names.push_back(ToString(type));
  return JoinWords(names, " or ");
}

}  // namespace lanewise
