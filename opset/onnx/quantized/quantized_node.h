#ifndef LANEWISE_OPSET_ONNX_QUANTIZED_QUANTIZED_NODE_H_
#define LANEWISE_OPSET_ONNX_QUANTIZED_QUANTIZED_NODE_H_

#include <string>
#include <utility>
#include <vector>

#include "opset/onnx/elementwise/elementwise_node.h"

namespace lanewise {

// Builds the routine of an elementwise operator on bytes. A tensor's scale and zero point are two
// inputs in a row, of one element each. The zero point may be omitted.
class QuantizedNode : public ElementwiseNode {
 public:
  explicit QuantizedNode(NodeSetup& node) : ElementwiseNode(node), node_(node) {}

  // `port` is that of the scale, and `name` the tensor's in errors.
  Value Dequantized(Value codes, size_t port, std::string_view name);
  Value Quantized(Value value, size_t port, std::string_view name);

  Routine YieldQuantized(Value result);

 private:
  Value Number(size_t port, std::string name);

  NodeSetup& node_;
  // The scales and zero points that are not constant.
  std::vector<std::pair<size_t, std::string>> fed_;
};

}  // namespace lanewise

#endif  // LANEWISE_OPSET_ONNX_QUANTIZED_QUANTIZED_NODE_H_
