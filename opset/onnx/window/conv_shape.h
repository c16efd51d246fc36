// The shapes of a convolution, of floats or of bytes.
#ifndef LANEWISE_OPSET_ONNX_WINDOW_CONV_SHAPE_H_
#define LANEWISE_OPSET_ONNX_WINDOW_CONV_SHAPE_H_

#include "opset/onnx/window/window_attributes.h"
#include "opset/schema/shape_call.h"

namespace lanewise {

// The attribute `group`, and the checks of shapes that depend on it.
class ChannelGroups {
 public:
  explicit ChannelGroups(NodeSetup& node) : count_(node.Int("group", 1)) {
    if (count_ < 1 || count_ > INT32_MAX)
      FailModel("the attribute 'group' is ", count_, ", but must be from 1 to 2^31");
  }

  int64_t count() const { return count_; }

  void CheckWeights(const Dims& weights) const {
    if (weights.rank() < 3 || (IsKnown(weights[0]) && weights[0] % count_ != 0))
      FailArgument("the weights ", weights, " need a rank of 3 or more, and a first axis that ",
                   Counted(static_cast<size_t>(count_), "group"), " can share");
  }

  void CheckChannels(const Dims& input, const Dims& weights, int64_t wanted) const {
    if (Differ(input[1], wanted))
      FailArgument("the channels of the input ", input, " do not match the weights ", weights,
                   " in ", Counted(static_cast<size_t>(count_), "group"));
  }

 private:
  int64_t count_;
};

struct ConvShape {
  explicit ConvShape(NodeSetup& node) : attributes(node, {}), groups(node) {}

  PartialShape operator()(const ShapeCall& call) const {
    return Measure(call.dims(0), call.dims(1)).result;
  }

  WindowGeometry Measure(const Dims& input, const Dims& weights) const {
    groups.CheckWeights(weights);
    const WindowGeometry geometry(attributes.ForConv(input, weights.from(2)), input, weights[0]);
    groups.CheckChannels(input, weights, DimProduct(weights[1], groups.count()));
    return geometry;
  }

  WindowAttributes attributes;
  ChannelGroups groups;
};

}  // namespace lanewise

#endif  // LANEWISE_OPSET_ONNX_WINDOW_CONV_SHAPE_H_
