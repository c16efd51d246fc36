// Operators that repeat or regroup elements, each as one strided copy.
#include "dispatch/movement/copy.h"
#include "opset/schema/axes.h"
#include "opset/schema/definition.h"

namespace lanewise {
namespace {

// Between the deep form [n, channels x block x block, h, w] and the wide one [n, channels, h x
// block, w x block].
template <bool kToSpace>
class BlocksShape {
 public:
  explicit BlocksShape(NodeSetup& node) : block_(node.Require<int64_t>("blocksize")) {
    if (block_ < 1 || block_ > INT32_MAX)
      FailModel("the attribute 'blocksize' is ", block_, ", but must be from 1 to 2^31");
  }

  int64_t block() const { return block_; }

  PartialShape operator()(const ShapeCall& call) const {
    const Dims input = call.dims(0);
    const auto refuse = [&] {
      FailArgument("blocks of ", block_, " by ", block_, " do not divide ", input,
                   ", which must have rank 4");
    };
    if (input.rank() != 4) refuse();
    const auto scaled = [&](int64_t dim, int64_t factor, bool grows) {
      if (grows) return DimProduct(dim, factor);
      if (IsKnown(dim) && dim % factor != 0) refuse();
      return IsKnown(dim) ? dim / factor : kUnknownDim;
    };
    return Dims{input[0], scaled(input[1], block_ * block_, !kToSpace),
                scaled(input[2], block_, kToSpace), scaled(input[3], block_, kToSpace)};
  }

 private:
  int64_t block_;
};

template <bool kToSpace>
Routine PrepareBlocks(NodeSetup& node) {
  const bool channel_is_outer =
      node.opset() >= (kToSpace ? 11 : 28) && node.Choice("mode", {"DCR", "CRD"}) == 1;
  return {[channel_is_outer, rule = BlocksShape<kToSpace>(node)](const RoutineCall& call) {
    const Tensor& data = call.input(0);
    Tensor& output = call.Output(0, data.type(), rule(call));
    if (output.size() == 0) return;
    const Shape& wide = kToSpace ? output.shape() : data.shape();
    const Shape& deep = kToSpace ? data.shape() : output.shape();
    const int64_t block = rule.block();
    const Shape parts{wide[0], wide[1], deep[2], block, deep[3], block};
    const int64_t plane = parts[2] * parts[4];
    const int64_t within_block = channel_is_outer ? plane : plane * parts[1];
    const Strides in_depth{deep[1] * plane,
                           channel_is_outer ? block * block * plane : plane,
                           parts[4],
                           block * within_block,
                           1,
                           within_block};
    const Strides in_space = DenseStrides(parts);
    const Strides& from = kToSpace ? in_depth : in_space;
    const Strides& to = kToSpace ? in_space : in_depth;
    // With the destination dense along the last loop, the last two are a transposition.
    CopyNest nest(ElementSize(data.type()));
    for (const size_t axis : {0, 1, 2, 3, kToSpace ? 4 : 5, kToSpace ? 5 : 4})
      nest.Axis(parts[axis], from[axis], to[axis]);
    nest.Run(call.device(), data.data(), output.mutable_data());
  }};
}

PartialShape ExpandShape(const ShapeCall& call) {
  const PartialShape wanted = DimsFromList(call, 1, "shape");
  return wanted ? PartialShape(BroadcastDims(call.dims(0), *wanted)) : std::nullopt;
}

Routine PrepareExpand(NodeSetup&) {
  return {[](const RoutineCall& call) {
    const Tensor& data = call.input(0);
    const Shape shape = ShapeOf(ExpandShape(call));
    if (shape.element_count() == data.shape().element_count())
      return call.Forward(0, data.Reshaped(shape));
    CopyView(call.device(), data.data(), View(data.shape()).StridesWithin(shape, data.rank()),
             call.Output(0, data.type(), shape));
  }};
}

PartialShape TileShape(const ShapeCall& call) {
  Dims result = call.dims(0);
  const PartialShape repeats = DimsFromList(call, 1, "repeats");
  if (!repeats) return UnknownDims(static_cast<int64_t>(result.rank()));
  if (repeats->rank() != result.rank())
    FailArgument("the repeats ", *repeats, " do not match the rank of ", result);
  for (size_t axis = 0; axis < result.rank(); ++axis)
    result[axis] = DimProduct(result[axis], (*repeats)[axis]);
  return result;
}

Routine PrepareTile(NodeSetup&) {
  return {[](const RoutineCall& call) {
    const Tensor& data = call.input(0);
    Tensor& output = call.Output(0, data.type(), TileShape(call));
    const std::span repeats = call.input(1).values<int64_t>();
    if (output.size() == 0) return;
    const Strides from = DenseStrides(data.shape());
    const Strides to = DenseStrides(output.shape());
    CopyNest copy(ElementSize(data.type()));
    for (size_t axis = 0; axis < data.rank(); ++axis)
      copy.Axis(repeats[axis], 0, data.shape()[axis] * to[axis])
          .Axis(data.shape()[axis], from[axis], to[axis]);
    copy.Run(call.device(), data.data(), output.mutable_data());
  }};
}

}  // namespace

OperatorList RepeatOperators() {
  return {
      {{"DepthToSpace", kAllTypes, relations::kOneElementType},
       kPureMove,
       Infer<BlocksShape<true>>,
       PrepareBlocks<true>},
      {{"SpaceToDepth", kAllTypes, relations::kOneElementType},
       kPureMove,
       Infer<BlocksShape<false>>,
       PrepareBlocks<false>},
      {{"Expand", kAllTypes, relations::kUnarySameElement, {2}},
       kPureMove.ShapedBy(Input(1)),
       Infer<ExpandShape>,
       PrepareExpand},
      {{"Tile", kAllTypes, relations::kUnarySameElement, {2}},
       kPureMove.ShapedBy(Input(1)),
       Infer<TileShape>,
       PrepareTile},
  };
}

}  // namespace lanewise
