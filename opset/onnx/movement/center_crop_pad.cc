// CenterCropPad. Where the difference along an axis is odd, the odd step is cropped or padded at
// the end.
#include <algorithm>
#include <vector>

#include "dispatch/movement/copy.h"
#include "opset/schema/axes.h"
#include "opset/schema/definition.h"

namespace lanewise {
namespace {

class CenterCropPadShape {
 public:
  explicit CenterCropPadShape(NodeSetup& node) {
    if (const auto* axes = node.Find<std::vector<int64_t>>("axes")) axes_ = *axes;
  }

  Dims operator()(const ShapeCall& call) const {
    Dims dims = call.dims(0);
    ResolveAxes(IntList(axes_), dims.rank());
    const size_t count = axes_.empty() ? dims.rank() : axes_.size();
    RequireDims(call, 1, "shape", {static_cast<int64_t>(count)});
    const Tensor* wanted = call.known(1);
    for (size_t i = 0; i < count; ++i) {
      const int64_t length = wanted != nullptr ? IntList(*wanted)[i] : kUnknownDim;
      if (wanted != nullptr && length < 0) FailArgument("'shape' has the negative length ", length);
      dims[axes_.empty() ? i : ResolveAxis(axes_[i], dims.rank())] = length;
    }
    return dims;
  }

 private:
  std::vector<int64_t> axes_;
};

Routine PrepareCenterCropPad(NodeSetup& node) {
  return {[rule = CenterCropPadShape(node)](const RoutineCall& call) {
    const Tensor& data = call.input(0);
    Tensor& output = call.Output(0, data.type(), rule(call));
    const Strides from = DenseStrides(data.shape());
    const Strides to = DenseStrides(output.shape());
    Shape common;
    int64_t source = 0;
    int64_t destination = 0;
    for (size_t axis = 0; axis < data.rank(); ++axis) {
      common.push_back(std::min(data.shape()[axis], output.shape()[axis]));
      source += (data.shape()[axis] - common.back()) / 2 * from[axis];
      destination += (output.shape()[axis] - common.back()) / 2 * to[axis];
    }
    if (common != output.shape()) Fill(call.device(), nullptr, output);
    if (common.element_count() == 0) return;
    const size_t size = ElementSize(data.type());
    CopyNest(size)
        .Axes(common, from, to)
        .Run(call.device(), AddBytes(data.data(), static_cast<size_t>(source) * size),
             AddBytes(output.mutable_data(), static_cast<size_t>(destination) * size));
  }};
}

}  // namespace

OperatorList CenterCropPadOperators() {
  return {
      {{"CenterCropPad", kAllTypes, relations::kIndexed, {2}},
       kPure.ShapedBy(Input(1)),
       Infer<CenterCropPadShape>,
       PrepareCenterCropPad},
  };
}

}  // namespace lanewise
