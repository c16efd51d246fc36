#ifndef LANEWISE_TYPE_SOLVER_H_
#define LANEWISE_TYPE_SOLVER_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "lanewise/attributes.h"
#include "lanewise/declaration.h"
#include "lanewise/value_info.h"

namespace lanewise {

// What is known of a value.
struct ValueType {
  TypeSet types = kAllTypes;
  // Absent if even the rank is open. An open dimension is kUnknownDim.
  std::optional<std::vector<int64_t>> dims{};
};

using ValueId = size_t;
// Stands for an omitted input or output.
inline constexpr ValueId kNoValue = SIZE_MAX;

// Narrows the values of a graph by its operators' relations, forwards and backwards, until nothing
// changes. It never converts: a contradiction throws Error with the node and both types.
class LANEWISE_API TypeSolver {
 public:
  TypeSolver();
  TypeSolver(TypeSolver&&) noexcept;
  TypeSolver& operator=(TypeSolver&&) noexcept;
  ~TypeSolver();

  // Values are numbered from 0, in the order of these calls.
  ValueId AddValue(std::string name, ValueType known = {});

  // `label` names the node in errors, and `opset` is the version that it follows. The declaration
  // must outlive the solver.
  void AddNode(std::string label, const OperatorDeclaration& declaration, int64_t opset,
               std::vector<ValueId> inputs, std::vector<ValueId> outputs,
               const Attributes& attributes = {});

  // Narrows the element type of a value.
  // In an error, `source` precedes the types, as in "it is declared".
  void Require(ValueId value, TypeSet types, const std::string& source);

  // Nodes and requirements may be added afterwards, and Solve() called again.
  void Solve();

  const ValueType& operator[](ValueId value) const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace lanewise

#endif  // LANEWISE_TYPE_SOLVER_H_
