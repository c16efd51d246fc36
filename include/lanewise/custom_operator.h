#ifndef LANEWISE_CUSTOM_OPERATOR_H_
#define LANEWISE_CUSTOM_OPERATOR_H_

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "lanewise/attributes.h"
#include "lanewise/declaration.h"
#include "lanewise/tensor.h"

namespace lanewise {

// Computes a node's outputs, in memory that it does not write again. An omitted input is undefined.
// Concurrent runs call it concurrently. Whatever it throws is reported with the node's name.
using CustomKernel = std::function<std::vector<Tensor>(std::span<const Tensor> inputs)>;

// A host's own operator, known only to the Session that it is given to. It takes precedence over a
// built-in operator or a model's function of the same name.
struct LANEWISE_LAYOUT(2) CustomOperator {
  std::string domain;
  // Its relations must settle the type of each output. Read only while the Session is constructed.
  OperatorDeclaration declaration;
  // Called once for each node that uses the operator.
  std::function<CustomKernel(const Attributes&)> prepare;
};

}  // namespace lanewise

#endif  // LANEWISE_CUSTOM_OPERATOR_H_
