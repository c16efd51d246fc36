// Operators that repeat or regroup elements, each as one strided copy.

#include "dispatch/movement/copy.h"
#include "opset/operators.h"
#include "opset/schema/axes.h"

namespace lanewise {
namespace {

// Between [n, channels x block x block, h, w] and [n, channels, h x block, w x block].
Kernel PrepareBlocks(NodeSetup& node, bool to_space, bool channel_is_outer) {
  const int64_t block = node.Require<int64_t>("blocksize");
  if (block < 1 || block > INT32_MAX)
    FailModel("the attribute 'blocksize' is ", block, ", but must be from 1 to 2^31");
  return {[=](const KernelCall& call) {
    const Tensor& data = call.input(0);
    const Shape& shape = data.shape();
    if (shape.rank() != 4 || (to_space ? shape[1] % (block * block) != 0
                                       : shape[2] % block != 0 || shape[3] % block != 0)) {
      FailArgument("blocks of ", block, " by ", block, " do not divide ", shape,
                   ", which must have rank 4");
    }
    const Shape parts =
        to_space ? Shape{shape[0], shape[1] / (block * block), shape[2], block, shape[3], block}
                 : Shape{shape[0], shape[1], shape[2] / block, block, shape[3] / block, block};
    const Shape wide{parts[0], parts[1], parts[2] * block, parts[4] * block};
    const Shape deep{parts[0], parts[1] * block * block, parts[2], parts[4]};
    const int64_t plane = parts[2] * parts[4];
    const int64_t within_block = channel_is_outer ? plane : plane * parts[1];
    const Strides in_depth{deep[1] * plane,
                           channel_is_outer ? block * block * plane : plane,
                           parts[4],
                           block * within_block,
                           1,
                           within_block};
    const Strides in_space = DenseStrides(parts);
    CopyNest(ElementSize(data.type()))
        .Axes(parts, to_space ? in_depth : in_space, to_space ? in_space : in_depth)
        .Run(call.device(), data.data(),
             call.Output(0, data.type(), to_space ? wide : deep).mutable_data());
  }};
}

}  // namespace

Kernel PrepareDepthToSpace(NodeSetup& node) {
  return PrepareBlocks(node, true, node.opset() >= 11 && node.Choice("mode", {"DCR", "CRD"}) == 1);
}
Kernel PrepareSpaceToDepth(NodeSetup& node) {
  return PrepareBlocks(node, false, node.opset() >= 28 && node.Choice("mode", {"DCR", "CRD"}) == 1);
}

Kernel PrepareExpand(NodeSetup&) {
  return {[](const KernelCall& call) {
    const Tensor& data = call.input(0);
    const Shape shape = BroadcastShapes(data.shape(), ShapeFrom(call.input(1), "shape"));
    if (shape.element_count() == data.shape().element_count())
      return call.Forward(0, data.Reshaped(shape));
    CopyView(call.device(), data.data(), View(data.shape()).StridesWithin(shape, data.rank()),
             call.Output(0, data.type(), shape));
  }};
}

Kernel PrepareTile(NodeSetup&) {
  return {[](const KernelCall& call) {
    const Tensor& data = call.input(0);
    const Shape repeats = ShapeFrom(call.input(1), "repeats");
    if (repeats.rank() != data.rank())
      FailArgument("the repeats ", repeats, " do not match the rank of ", data.shape());
    Shape shape;
    for (size_t axis = 0; axis < data.rank(); ++axis)
      shape.push_back(Shape{data.shape()[axis], repeats[axis]}.element_count());
    Tensor& output = call.Output(0, data.type(), shape);
    if (output.size() == 0) return;
    const Strides from = DenseStrides(data.shape());
    const Strides to = DenseStrides(shape);
    CopyNest copy(ElementSize(data.type()));
    for (size_t axis = 0; axis < data.rank(); ++axis)
      copy.Axis(repeats[axis], 0, data.shape()[axis] * to[axis])
          .Axis(data.shape()[axis], from[axis], to[axis]);
    copy.Run(call.device(), data.data(), output.mutable_data());
  }};
}

}  // namespace lanewise
