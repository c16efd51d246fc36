#ifndef LANEWISE_OPSET_SCHEMA_ATTRIBUTE_TYPE_H_
#define LANEWISE_OPSET_SCHEMA_ATTRIBUTE_TYPE_H_

#include <optional>

#include "lanewise/attributes.h"
#include "lanewise/declaration.h"

namespace lanewise {

// The type that a kTypeFromAttribute relation gives a node, which may be one that lanewise lacks.
// Absent if neither the node nor the relation says.
std::optional<ElementType> AttributeType(const TypeRelation& relation,
                                         const Attributes& attributes);

// Whether the node has the attribute that the relation names, and so needs no fallback.
bool GivesType(const TypeRelation& relation, const Attributes& attributes);

}  // namespace lanewise

#endif  // LANEWISE_OPSET_SCHEMA_ATTRIBUTE_TYPE_H_
