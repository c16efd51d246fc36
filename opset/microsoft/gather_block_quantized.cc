// GatherBlockQuantized, which looks up rows of a quantised embedding.
#include <numeric>

#include "dispatch/blockwise/blockwise_gather.h"
#include "dispatch/elementwise/elementwise.h"
#include "dispatch/quantized/narrow.h"
#include "opset/schema/axes.h"
#include "opset/schema/definition.h"

namespace lanewise {
namespace {

constexpr TypeSet kBlockIntegerTypes{ElementType::kUint8, ElementType::kInt4, ElementType::kUint4};
constexpr TypeSet kBlockCodeTypes =
    kBlockIntegerTypes | TypeSet{ElementType::kFloat8E4M3FN, ElementType::kFloat8E4M3FNUZ,
                                 ElementType::kFloat8E5M2, ElementType::kFloat8E5M2FNUZ,
                                 ElementType::kFloat4E2M1};

constexpr TypeRelation kGatherBlocks[] = {
    {relations::kSameElementType, Input(2) | Output(0)},
    {relations::kSameElementType, Input(0) | Input(3), kBlockCodeTypes},
    {relations::kSameElementType, Input(1), kIndexTypes},
};

class GatherBlocksShape {
 public:
  explicit GatherBlocksShape(NodeSetup& node)
      : axis(node.Int("gather_axis", 0)), bits(node.Int("bits", 4)) {
    const ElementType type = node.input_type(0);
    if (type != ElementType::kUint8) {
      bits = static_cast<int64_t>(ElementBits(type));
    } else if (bits == 2 || bits == 4 || bits == 8) {
      per_element = 8 / bits;
    } else {
      FailModel("the attribute 'bits' is ", bits, ", but must be 2, 4 or 8");
    }
  }

  Dims CodeDims(const ShapeCall& call) const {
    const Dims data = call.dims(0);
    if (data.rank() == 0) FailArgument("the data may not be a scalar");
    return data.With(data.rank() - 1, DimProduct(data.back(), per_element));
  }

  Dims operator()(const ShapeCall& call) const {
    const Dims codes = CodeDims(call);
    const size_t indexed = ResolveAxis(axis, codes.rank());
    return Dims(codes.first(indexed)).append(call.dims(1)).append(codes.from(indexed + 1));
  }

  int64_t axis;
  int64_t bits;
  // A uint8 may hold several codes, which follow each other along the last axis.
  int64_t per_element = 1;
};

// What each code of that type stands for.
std::array<float, 256> ValuesOfCodes(Device& device, ElementType type) {
  std::array<uint8_t, 256> codes{};
  const size_t count = size_t{1} << ElementBits(type);
  std::iota(codes.begin(), codes.begin() + count, 0);
  ProgramBuilder builder(device.kernels());
  const ElementwiseProgram decode = builder.Finish(builder.Cast(
      Decode(builder, builder.Input(UnpackedType(type)), type), ElementType::kFloat32));
  std::array<float, 256> values{};
  Transform(device.kernels(), decode, UnpackedType(type), codes.data(), count, values.data());
  return values;
}

class GatherBlocksRoutine {
 public:
  explicit GatherBlocksRoutine(NodeSetup& node)
      : shape_(node),
        values_(ValuesOfCodes(node.device(), node.input_type(0))),
        block_axis_(node.Int("quantize_axis", 1)),
        block_length_(node.Int("block_size", 128)),
        holds_floats_(!kBlockIntegerTypes.contains(node.input_type(0))) {
    if (block_length_ < (holds_floats_ ? 0 : 1))
      FailModel("the attribute 'block_size' is ", block_length_, ", but must be positive");
    if (block_length_ == 0) block_length_ = INT64_MAX;
    if (holds_floats_ && node.has_input(3)) FailModel("data of a float type takes no zero_points");
  }

  void operator()(const RoutineCall& call) const {
    const Shape codes = shape_.CodeDims(call).shape();
    const Tensor& scales = call.input(2);
    const size_t block_axis = ResolveAxis(block_axis_, codes.rank());
    CheckScales(codes, block_axis, scales);
    const Tensor* zero_points = call.has_input(3) ? &call.input(3) : nullptr;
    const int64_t stored = (scales.shape().back() + shape_.per_element - 1) / shape_.per_element;
    if (const Shape expected = WithDim(scales.shape(), codes.rank() - 1, stored);
        zero_points != nullptr && zero_points->shape() != expected)
      FailArgument("zero_points is ", *zero_points, ", but must have the shape ", expected);
    const bool is_centred = call.input(0).type() == ElementType::kUint8;
    GatherBlockwise(
        call.device(),
        {.shape = codes,
         .bits = static_cast<size_t>(shape_.bits),
         .codes = static_cast<const uint8_t*>(call.input(0).data()),
         .values = values_,
         .block_axis = block_axis,
         .block_length = static_cast<size_t>(block_length_),
         .scales = scales,
         .zero_points =
             zero_points != nullptr ? static_cast<const uint8_t*>(zero_points->data()) : nullptr,
         .zero_point_stride = static_cast<size_t>(stored * shape_.per_element),
         .shared_zero_point = is_centred ? static_cast<float>(1 << (shape_.bits - 1)) : 0,
         .axis = ResolveAxis(shape_.axis, codes.rank()),
         .indices = call.input(1)},
        call.Output(0, scales.type(), shape_(call)));
  }

 private:
  void CheckScales(const Shape& codes, size_t block_axis, const Tensor& scales) const {
    const int64_t length = codes[block_axis];
    const Shape blocks =
        WithDim(codes, block_axis, length == 0 ? 0 : (length - 1) / block_length_ + 1);
    bool fits = scales.rank() == codes.rank();
    for (size_t axis = 0; fits && axis < codes.rank(); ++axis) {
      fits = scales.shape()[axis] == blocks[axis] ||
             (holds_floats_ && axis != block_axis && scales.shape()[axis] == 1);
    }
    if (!fits) FailArgument("scales is ", scales, ", but the data has ", blocks, " blocks");
  }

  GatherBlocksShape shape_;
  std::array<float, 256> values_;
  int64_t block_axis_;
  int64_t block_length_;
  bool holds_floats_;
};

}  // namespace

OperatorList GatherBlockQuantizedOperators() {
  return {
      {.declaration = {"GatherBlockQuantized", kFloat32OrHalfTypes, kGatherBlocks, {3, 4}},
       .traits = kPure,
       .shape = Infer<GatherBlocksShape>,
       .prepare = [](NodeSetup& node) { return Routine{GatherBlocksRoutine(node)}; },
       .domain = kMicrosoftDomain},
  };
}

}  // namespace lanewise
