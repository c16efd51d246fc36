// Finds an operator's definition by its domain and name.
#ifndef LANEWISE_OPSET_SCHEMA_REGISTRY_H_
#define LANEWISE_OPSET_SCHEMA_REGISTRY_H_

#include <span>
#include <string>

#include "opset/schema/definition.h"

namespace lanewise {

// Every operator that a model may use, in all domains.
std::span<const OperatorDefinition* const> AllOperators();

// Null if lanewise has no such operator.
const OperatorDefinition* FindOperator(std::string_view domain, std::string_view name);

// Why FindOperator gives null: the operator is one that lanewise lacks, or its name is unknown.
std::string AbsenceOf(std::string_view domain, std::string_view name);

// One of those that only rewrites make, which must exist.
const OperatorDefinition& FusedOperator(std::string_view name);

// The public lists after `primitive`: `extension`, `standard`, and one for each other domain.
std::span<const OpsetDeclaration> ExtensionOpsets();

// Why the operator cannot be used under this version of its domain, or "" if it can.
std::string VersionProblem(const OperatorDefinition& definition, int64_t version);

}  // namespace lanewise

#endif  // LANEWISE_OPSET_SCHEMA_REGISTRY_H_
