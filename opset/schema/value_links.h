#ifndef LANEWISE_OPSET_SCHEMA_VALUE_LINKS_H_
#define LANEWISE_OPSET_SCHEMA_VALUE_LINKS_H_

#include <span>
#include <string>
#include <string_view>

#include "lanewise/type_solver.h"

namespace lanewise {

// How an operator that hands values on, to a subgraph or to its outputs, tells the loader which are
// which. Only values that a node passes may be sequences or optional.
class ValueLinks {
 public:
  struct Ends {
    std::span<const ValueId> inputs;
    std::span<const ValueId> outputs;
  };

  virtual Ends node() const = 0;
  // The graph in that attribute. Throws Error unless it has these numbers of inputs and outputs.
  virtual Ends Subgraph(std::string_view name, size_t inputs, Arity outputs) const = 0;

  // `to` receives the value `from` as it is.
  virtual void Pass(ValueId from, ValueId to) = 0;
  // Both are tensors, of one element type.
  virtual void ShareType(ValueId from, ValueId to) = 0;
  // The value is a tensor of that type. In an error, `source` precedes the type.
  virtual void Require(ValueId value, ElementType type, const std::string& source) = 0;

 protected:
  ~ValueLinks() = default;
};

}  // namespace lanewise

#endif  // LANEWISE_OPSET_SCHEMA_VALUE_LINKS_H_
