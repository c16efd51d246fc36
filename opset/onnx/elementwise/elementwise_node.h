// What the elementwise operators share.
#ifndef LANEWISE_OPSET_ONNX_ELEMENTWISE_ELEMENTWISE_NODE_H_
#define LANEWISE_OPSET_ONNX_ELEMENTWISE_ELEMENTWISE_NODE_H_

#include <utility>
#include <vector>

#include "dispatch/quantized/narrow.h"
#include "kernels/elementwise/rows.h"
#include "opset/schema/definition.h"

namespace lanewise {

// Builds the elementwise program of one node, and makes a routine of it.
class ElementwiseNode : public ProgramBuilder {
 public:
  explicit ElementwiseNode(NodeSetup& node) : ProgramBuilder(node.kernels()), node_(node) {}

  // The node's input i. A constant of rank 0 becomes part of the program, except for the first
  // operand asked for, which the result needs for its shape.
  Value Operand(size_t i) {
    const Tensor* constant = node_.constant(i);
    if (constant != nullptr && constant->rank() == 0 && !operands_.empty()) {
      node_.Absorb(i);
      return Constant(*constant);
    }
    operands_.push_back(i);
    return Input(UnpackedType(node_.input_type(i)));
  }

  std::vector<Value> AllOperands() {
    std::vector<Value> values;
    for (size_t i = 0; i < node_.input_count(); ++i) values.push_back(Operand(i));
    return values;
  }

  Routine Yield(Value result) { return YieldWork(result, false); }
  // For operators whose other inputs must broadcast to the first.
  Routine YieldOneWay(Value result) { return YieldWork(result, true); }

 private:
  Routine YieldWork(Value result, bool one_way) {
    return ElementwiseRoutine(
        {Finish(result), std::move(operands_), one_way, node_.fusion().channels_last});
  }

  NodeSetup& node_;
  std::vector<size_t> operands_;
};

// The shape that all inputs broadcast to.
Dims BroadcastInputShape(const ShapeCall& call);

// The row's float attributes, as the node gives them.
Parameters ReadParameters(NodeSetup& node, const ElementwiseRow& row);

// The routine that applies the row's kernel to all of the node's inputs.
Routine PrepareFromRow(NodeSetup& node, const ElementwiseRow& row);

// The definition of an operator that is its row's kernel and nothing more.
OperatorDefinition DefinitionOfRow(const ElementwiseRow& row);

}  // namespace lanewise

#endif  // LANEWISE_OPSET_ONNX_ELEMENTWISE_ELEMENTWISE_NODE_H_
