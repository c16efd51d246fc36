// Looking up a node's attributes.
#ifndef LANEWISE_CORE_ATTRIBUTES_H_
#define LANEWISE_CORE_ATTRIBUTES_H_

#include <optional>
#include <string_view>

#include "lanewise/attributes.h"

namespace lanewise {

// Null if there is none of that name.
inline const Attribute* FindAttribute(const Attributes& attributes, std::string_view name) {
  const auto found = attributes.find(name);
  return found == attributes.end() ? nullptr : &found->second;
}

// The attribute's value, or `fallback` if it is not given. Absent if it is of another kind than T.
template <typename T>
std::optional<T> AttributeOr(const Attributes& attributes, std::string_view name, T fallback) {
  const Attribute* attribute = FindAttribute(attributes, name);
  if (attribute == nullptr) return fallback;
  const T* value = std::get_if<T>(attribute);
  return value != nullptr ? std::optional(*value) : std::nullopt;
}

}  // namespace lanewise

#endif  // LANEWISE_CORE_ATTRIBUTES_H_
