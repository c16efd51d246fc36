#ifndef LANEWISE_OPSET_ONNX_ELEMENTWISE_ELEMENTWISE_NODE_H_
#define LANEWISE_OPSET_ONNX_ELEMENTWISE_ELEMENTWISE_NODE_H_

#include <vector>

#include "opset/schema/kernel.h"
#include "opset/schema/node_setup.h"

namespace lanewise {

// Builds the tile program of one node.
class ElementwiseNode : public TileBuilder {
 public:
  explicit ElementwiseNode(NodeSetup& node) : TileBuilder(node.kernels()), node_(node) {}

  // The node's input i. A constant of rank 0 becomes part of the program, except for the first
  // operand asked for, which the result needs for its shape.
  Value Operand(size_t i) {
    const Tensor* constant = node_.constant(i);
    if (constant != nullptr && constant->rank() == 0 && !operands_.empty()) {
      node_.Absorb(i);
      return Constant(*constant);
    }
    operands_.push_back(i);
    return Input(node_.input_type(i));
  }

  std::vector<Value> AllOperands() {
    std::vector<Value> values;
    for (size_t i = 0; i < node_.input_count(); ++i) values.push_back(Operand(i));
    return values;
  }

  Kernel Yield(Value result) { return ElementwiseKernel({Finish(result), std::move(operands_)}); }
  // For operators whose other inputs must broadcast to the first.
  Kernel YieldOneWay(Value result) {
    return ElementwiseKernel({Finish(result), std::move(operands_), true});
  }

 private:
  NodeSetup& node_;
  std::vector<size_t> operands_;
};

}  // namespace lanewise

#endif  // LANEWISE_OPSET_ONNX_ELEMENTWISE_ELEMENTWISE_NODE_H_
