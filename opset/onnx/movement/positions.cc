// Compress, NonZero and OneHot: operators that turn a mask into indices, or indices into a mask.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/tensor_internals.h"
#include "dispatch/elementwise/elementwise.h"
#include "dispatch/interruption.h"
#include "dispatch/movement/copy.h"
#include "opset/schema/axes.h"
#include "opset/schema/definition.h"

namespace lanewise {
namespace {

using enum ElementType;

constexpr TypeRelation kCompress[] = {
    {relations::kSameElementType, Input(0) | Output(0)},
    {relations::kSameElementType, Input(1), kBoolType},
};

constexpr TypeRelation kOneHot[] = {
    {relations::kSameElementType, Input(0)},
    {relations::kSameElementType, Input(1)},
    {relations::kSameElementType, Input(2) | Output(0), kAllTypes - kBFloat16Type, {}, 0, 27},
    {relations::kSameElementType, Input(2) | Output(0), kAllTypes, {}, 28},
};

Tensor TruePositions(Device& device, const Tensor& bools) {
  // The bools go by words of 8, in which any byte but 0 counts as true.
  constexpr uint64_t kOnes = 0x0101'0101'0101'0101;
  const size_t words = DivideUp(bools.size(), 8);
  const auto flags_of = [bytes = bools.data(), size = bools.size()](size_t i) {
    uint64_t word = 0;
    8 * i + 8 <= size ? std::memcpy(&word, AddBytes(bytes, 8 * i), 8)
                      : std::memcpy(&word, AddBytes(bytes, 8 * i), size % 8);
    return (((word & 0x7F * kOnes) + 0x7F * kOnes) | word) >> 7 & kOnes;
  };
  int64_t count = 0;
  ForEachWithChecks(words,
                    [&](size_t i) { count += static_cast<int64_t>(flags_of(i) * kOnes >> 56); });
  // Writing each position whether it counts or not spares a branch that could not be predicted. It
  // takes room for one more.
  Tensor positions = device.cache().Allocate(kInt64, {count + 1});
  int64_t* next = positions.mutable_values<int64_t>().data();
  ForEachWithChecks(words, [&](size_t i) {
    const uint64_t flags = flags_of(i);
    if (flags == 0) return;
#pragma GCC unroll 8
    for (size_t byte = 0; byte < 8; ++byte) {
      *next = static_cast<int64_t>(8 * i + byte);
      next += flags >> 8 * byte & 1;
    }
  });
  return TensorInternals::PartOf(positions, 0, {count});
}

// In these two shape rules, `found` is the number of true elements, which only a run can count.

class CompressShape {
 public:
  explicit CompressShape(NodeSetup& node) {
    if (const auto* given = node.Find<int64_t>("axis")) axis_ = *given;
  }

  // The data as it is picked from: flattened, unless an axis is given.
  Dims Source(const ShapeCall& call) const {
    return axis_ ? call.dims(0) : Dims{DimProduct(call.dims(0))};
  }
  size_t axis(size_t rank) const { return ResolveAxis(axis_.value_or(0), rank); }

  PartialShape operator()(const ShapeCall& call, int64_t found = kUnknownDim) const {
    const Dims source = Source(call);
    return source.With(axis(source.rank()), found);
  }

 private:
  std::optional<int64_t> axis_;
};

Dims NonZeroDims(const ShapeCall& call, int64_t found) {
  return {static_cast<int64_t>(call.dims(0).rank()), found};
}

PartialShape NonZeroShape(const ShapeCall& call) { return NonZeroDims(call, kUnknownDim); }

Routine PrepareCompress(NodeSetup& node) {
  return {[rule = CompressShape(node)](const RoutineCall& call) {
    const Tensor& data = call.input(0);
    if (call.input(1).rank() != 1)
      FailArgument("'condition' must be a list, but is ", call.input(1));
    const Shape source = rule.Source(call).shape();
    const size_t axis = rule.axis(source.rank());
    const Tensor positions = TruePositions(call.device(), call.input(1));
    if (positions.size() != 0) ResolveIndex(positions.values<int64_t>().back(), source, axis);
    GatherSlices(call.device(), data, AxisSplit::Of(source, axis, axis + 1), positions,
                 call.Output(0, data.type(), rule(call, positions.shape()[0])));
  }};
}

Routine PrepareNonZero(NodeSetup& node) {
  return {[to_bool =
               Converter(node.kernels(), node.input_type(0), kBool)](const RoutineCall& call) {
    const Shape& shape = call.input(0).shape();
    Tensor scratch;
    const Tensor positions =
        TruePositions(call.device(), to_bool(call.device(), call.input(0), scratch));
    const std::span coordinates =
        call.Output(0, kInt64, NonZeroDims(call, positions.shape()[0])).mutable_values<int64_t>();
    const std::span found = positions.values<int64_t>();
    ForEachWithChecks(found.size(), [&](size_t i) {
      int64_t rest = found[i];
      for (size_t axis = shape.rank(); axis-- > 0; rest /= shape[axis])
        coordinates[axis * found.size() + i] = rest % shape[axis];
    });
  }};
}

class OneHotShape {
 public:
  explicit OneHotShape(NodeSetup& node) : axis_(node.Int("axis", -1)) {}

  // The new axis's position in the result, which has one more axis than the indices.
  size_t axis(size_t result_rank) const { return ResolveAxis(axis_, result_rank); }

  PartialShape operator()(const ShapeCall& call) const {
    const Dims indices = call.dims(0);
    const size_t inserted = axis(indices.rank() + 1);
    Dims result = indices.first(inserted);
    result.push_back(call.known(1) != nullptr ? Depth(call.device(), *call.known(1)) : kUnknownDim);
    return result.append(indices.from(inserted));
  }

 private:
  static int64_t Depth(const Device& device, const Tensor& given) {
    const double depth = std::trunc(ScalarValue(device, RequireOneElement(given, "depth")));
    if (depth < 0) FailArgument("the depth is ", depth, ", but may not be negative");
    return depth > 0 ? static_cast<int64_t>(std::min(depth, 0x1p62)) : 0;
  }

  int64_t axis_;
};

Routine PrepareOneHot(NodeSetup& node) {
  // A huge uint64 index turns negative as an int64, but must not count from the back.
  const bool counts_back = node.opset() >= 11 && node.input_type(0) != kUint64;
  return {[counts_back, rule = OneHotShape(node),
           read_indices =
               Converter(node.kernels(), node.input_type(0), kInt64)](const RoutineCall& call) {
    Device& device = call.device();
    const Shape& given = call.input(0).shape();
    const Tensor& values = call.input(2);
    if (values.size() != 2) FailArgument("'values' must have two elements, but is ", values);
    Tensor& output = call.Output(0, values.type(), rule(call));
    const size_t axis = rule.axis(output.rank());
    const int64_t depth = output.shape()[axis];
    Tensor scratch;
    Fill(device, values.data(), output);
    const size_t size = ElementSize(values.type());
    const int64_t inner = given.Product(axis, given.rank());
    const std::span indices = read_indices(device, call.input(0), scratch).values<int64_t>();
    ForEachWithChecks(indices.size(), [&](size_t position) {
      const int64_t given_index = indices[position];
      const int64_t index = given_index < 0 && counts_back ? given_index + depth : given_index;
      if (index < 0 || index >= depth) return;
      const auto i = static_cast<int64_t>(position);
      const auto place = static_cast<size_t>((i / inner * depth + index) * inner + i % inner);
      std::memcpy(AddBytes(output.mutable_data(), place * size), AddBytes(values.data(), size),
                  size);
    });
  }};
}

}  // namespace

OperatorList PositionOperators() {
  return {
      {{"Compress", kAllTypes, kCompress, {2}},
       kPureMove.ShapedBy(Input(1)),
       Infer<CompressShape>,
       PrepareCompress},
      {{"NonZero", kAllTypes, relations::kToInt64},
       kPure.ShapedBy(Input(0)),
       Infer<NonZeroShape>,
       PrepareNonZero},
      {{"OneHot", kNumericTypes, kOneHot, {3}},
       kPure.ShapedBy(Input(1)),
       Infer<OneHotShape>,
       PrepareOneHot},
  };
}

}  // namespace lanewise
