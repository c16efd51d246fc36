// Operators that find the largest or smallest elements along an axis.
#include "dispatch/line/lines.h"
#include "dispatch/line/strided_lines.h"
#include "dispatch/line/top_k.h"
#include "opset/schema/axes.h"
#include "opset/schema/definition.h"
#include "opset/schema/shape_rules.h"

namespace lanewise {
namespace {

// For ArgMax and ArgMin.
class ExtremeShape {
 public:
  explicit ExtremeShape(NodeSetup& node)
      : axis_(node.Int("axis", 0)), keep_dims_(node.Flag("keepdims", true)) {}

  size_t axis(size_t rank) const { return ResolveAxis(axis_, rank); }

  PartialShape operator()(const ShapeCall& call) const {
    const Dims input = call.dims(0);
    return ReducedDims(input, AxisMask{1} << axis(input.rank()), keep_dims_);
  }

 private:
  int64_t axis_;
  bool keep_dims_;
};

template <Reduction kExtreme>
Routine PrepareArgExtreme(NodeSetup& node) {
  const auto run = [rule = ExtremeShape(node),
                    last = node.opset() >= 12 &&
                           node.Flag("select_last_index")](const RoutineCall& call) {
    const Tensor& data = call.input(0);
    const size_t axis = rule.axis(data.rank());
    const Shape shape = ShapeOf(rule(call));
    if (data.size() == 0 && shape.element_count() != 0)
      FailArgument("axis ", axis, " of ", data.shape(), " is empty, so no element is its extreme");
    int64_t* positions =
        call.Output(0, ElementType::kInt64, shape).mutable_values<int64_t>().data();
    if (const Strides* strides = call.input_strides(0))
      return LocateExtremesInView(call.device(), kExtreme, last, data, *strides, axis, positions);
    LocateExtremes(call.device(), kExtreme, last, data, AxisSplit::Of(data.shape(), axis, axis + 1),
                   positions);
  };
  return {.run = run, .strided = Input(0)};
}

class TopKShape {
 public:
  explicit TopKShape(NodeSetup& node) : axis_(node.Int("axis", -1)) {
    if ((node.opset() >= 10) != node.has_input(1))
      FailModel("'k' is an input from opset 10, and an attribute before");
    if (!node.has_input(1)) k_ = node.Require<int64_t>("k");
  }

  size_t axis(size_t rank) const { return ResolveAxis(axis_, rank); }

  PartialShape operator()(const ShapeCall& call) const {
    const Dims input = call.dims(0);
    const size_t ranked = axis(input.rank());
    if (!k_ && call.known(1) == nullptr) return input.With(ranked, kUnknownDim);
    const int64_t k = k_ ? *k_ : SoleInteger(*call.known(1), "K");
    if (k < 0 || (IsKnown(input[ranked]) && k > input[ranked]))
      FailArgument("K is ", k, ", but axis ", ranked, " of ", input, " has ", input[ranked],
                   " elements");
    return input.With(ranked, k);
  }

 private:
  int64_t axis_;
  std::optional<int64_t> k_;
};

Routine PrepareTopK(NodeSetup& node) {
  // The results are always sorted, which `sorted` = 0 allows too.
  if (node.opset() >= 11) node.Ignore("sorted");
  return {[rule = TopKShape(node),
           largest = node.opset() < 11 || node.Flag("largest", true)](const RoutineCall& call) {
    const Tensor& data = call.input(0);
    Tensor& values = call.Output(0, data.type(), rule(call));
    Tensor& indices = call.Output(1, ElementType::kInt64, values.shape());
    if (values.size() == 0) return;
    const size_t axis = rule.axis(data.rank());
    TopK(call.device(), data, AxisSplit::Of(data.shape(), axis, axis + 1),
         static_cast<size_t>(values.shape()[axis]), largest, values, indices);
  }};
}

}  // namespace

OperatorList RankingOperators() {
  return {
      {{"ArgMax", kNumericTypes, relations::kToInt64},
       kPure,
       Infer<ExtremeShape>,
       PrepareArgExtreme<Reduction::kMax>},
      {{"ArgMin", kNumericTypes, relations::kToInt64},
       kPure,
       Infer<ExtremeShape>,
       PrepareArgExtreme<Reduction::kMin>},
      {{"TopK", kNumericTypes, relations::kValuesAndIndices, kOneOrTwo, {2}},
       kPure.ShapedBy(Input(1)),
       Infer<TopKShape>,
       PrepareTopK},
  };
}

}  // namespace lanewise
