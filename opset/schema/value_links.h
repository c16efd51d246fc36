#ifndef LANEWISE_OPSET_SCHEMA_VALUE_LINKS_H_
#define LANEWISE_OPSET_SCHEMA_VALUE_LINKS_H_

#include <span>
#include <string>
#include <string_view>

#include "lanewise/attributes.h"
#include "lanewise/type_solver.h"
#include "lanewise/value_info.h"

namespace lanewise {

// How an operator that hands values on, to a subgraph or to its outputs, tells the loader which are
// which. A node's inputs and outputs must be tensors, unless it says otherwise here.
class ValueLinks {
 public:
  struct Ends {
    std::span<const ValueId> inputs;
    std::span<const ValueId> outputs;
  };

  virtual Ends node() const = 0;
  virtual int64_t opset() const = 0;
  virtual const Attributes& attributes() const = 0;
  // Throws Error, which names the node.
  virtual void Refuse(const std::string& why) const = 0;
  // The graph in that attribute. Throws Error unless it has these numbers of inputs and outputs.
  virtual Ends Subgraph(std::string_view name, size_t inputs, Arity outputs) const = 0;

  // `to` receives the value `from` as it is.
  virtual void Pass(ValueId from, ValueId to) = 0;
  // `to` receives the tensor or sequence in `from`, but need not be optional if that is.
  virtual void PassContent(ValueId from, ValueId to) = 0;
  // The node takes the value only if it has one of these kinds. An omitted one always suits.
  virtual void Accept(ValueId value, std::initializer_list<ValueKind> kinds) = 0;
  // The node makes the value a sequence, or optional, or both.
  virtual void Make(ValueId value, ValueKind kind) = 0;

  // These two say nothing of kinds. In an error, `source` precedes the type.
  virtual void ShareElementType(ValueId from, ValueId to) = 0;
  virtual void RequireElementType(ValueId value, ElementType type, const std::string& source) = 0;

  // The same for values that are tensors.
  void ShareType(ValueId from, ValueId to) {
    ShareElementType(from, to);
    for (const ValueId value : {from, to}) Accept(value, {ValueKind::kTensor});
  }
  void Require(ValueId value, ElementType type, const std::string& source) {
    RequireElementType(value, type, source);
    Accept(value, {ValueKind::kTensor});
  }

 protected:
  ~ValueLinks() = default;
};

}  // namespace lanewise

#endif  // LANEWISE_OPSET_SCHEMA_VALUE_LINKS_H_
