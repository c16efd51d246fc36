// From a domain, an operator and a version to a declaration and a kernel.
#ifndef LANEWISE_OPSET_SCHEMA_REGISTRY_H_
#define LANEWISE_OPSET_SCHEMA_REGISTRY_H_

#include <span>
#include <string>
#include <string_view>

#include "lanewise/declaration.h"
#include "opset/operators.h"

namespace lanewise {

struct OperatorDefinition {
  OperatorDeclaration declaration;
  // Null for an elementwise operator that needs no more than its row.
  Prepare* prepare = nullptr;
  // The inputs whose elements, and not only whose shapes, decide the shapes of the outputs.
  Ports shaped_by{};

  // The node's types have been solved against the declaration.
  Kernel PrepareKernel(NodeSetup& node) const;
};

// The definitions of all three opsets.
std::span<const OperatorDefinition> AllOperators();

// Null if lanewise has no such operator.
const OperatorDefinition* FindOperator(std::string_view domain, std::string_view name);

// Why the operator cannot be used under this version of ONNX's opset, or "" if it can.
std::string VersionProblem(const OperatorDeclaration& declaration, int64_t opset);

}  // namespace lanewise

#endif  // LANEWISE_OPSET_SCHEMA_REGISTRY_H_
