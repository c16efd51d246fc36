#include "opset/schema/attribute_type.h"

#include <algorithm>
#include <utility>

#include "core/attributes.h"
#include "core/fail.h"

namespace lanewise {

bool GivesType(const TypeRelation& relation, const Attributes& attributes) {
  const Attribute* found = FindAttribute(attributes, relation.attribute);
  const auto* code = std::get_if<int64_t>(found);
  // The quantised operators take the code for "undefined" to mean that there is no attribute.
  const bool has_fallbacks = relation.ports.inputs != 0 && !relation.types.empty();
  return found != nullptr && !(has_fallbacks && code != nullptr && *code == 0);
}

std::optional<ElementType> AttributeType(const TypeRelation& relation,
                                         const Attributes& attributes) {
  if (GivesType(relation, attributes)) {
    const Attribute* found = FindAttribute(attributes, relation.attribute);
    if (const auto* tensor = std::get_if<Tensor>(found)) return tensor->type();
    const auto* code = std::get_if<int64_t>(found);
    if (code == nullptr) return std::nullopt;
    return static_cast<ElementType>(std::clamp<int64_t>(*code, INT32_MIN, INT32_MAX));
  }
  // Constant has several more spellings of its value.
  for (const auto& [name, attribute] : attributes) {
    if (relation.attribute != "value") break;
    if (name.starts_with("value_float")) return ElementType::kFloat32;
    if (name.starts_with("value_int")) return ElementType::kInt64;
    if (name.starts_with("value_string")) return ElementType{8};
    if (const auto* sparse = std::get_if<Tensor>(&attribute)) return sparse->type();
  }
  if (relation.types.empty()) return std::nullopt;
  return relation.types.only();
}

}  // namespace lanewise
