// Slice.
#include <algorithm>

#include "dispatch/movement/copy.h"
#include "opset/schema/axes.h"
#include "opset/schema/definition.h"

namespace lanewise {
namespace {

struct SliceRange {
  int64_t start;
  int64_t count;
};

SliceRange ClampSlice(int64_t start, int64_t end, int64_t step, int64_t dim) {
  if (dim == 0) return {0, 0};
  if (start < 0) start += dim;
  if (end < 0) end += dim;
  start = std::clamp<int64_t>(start, 0, step > 0 ? dim : dim - 1);
  end = step > 0 ? std::clamp<int64_t>(end, 0, dim) : std::clamp<int64_t>(end, -1, dim - 1);
  if (step > 0 ? end <= start : end >= start) return {0, 0};
  // Written so that no step, not even the lowest int64, is negated or overflows.
  return {start, (end - start + (step > 0 ? -1 : 1)) / step + 1};
}

class SliceShape {
 public:
  explicit SliceShape(NodeSetup& node)
      : starts_(node, "starts", 1, kInputsSince, ListOperand::Need::kRequired),
        ends_(node, "ends", 2, kInputsSince, ListOperand::Need::kRequired),
        axes_(node, "axes", 3, kInputsSince),
        steps_(node, "steps", 4, kInputsSince) {}

  PartialShape operator()(const ShapeCall& call) const {
    return Measure(call, [](size_t, SliceRange, int64_t) {});
  }

  // Also calls visit(axis, range, step) for each axis that is sliced.
  template <class Visit>
  PartialShape Measure(const ShapeCall& call, const Visit& visit) const {
    Dims result = call.dims(0);
    const std::optional<IntList> starts = starts_(call);
    const std::optional<IntList> ends = ends_(call);
    const std::optional<IntList> axes = axes_(call);
    const std::optional<IntList> steps = steps_(call);
    const int64_t count = starts_.length(call);
    if (!axes || (axes->empty() && !IsKnown(count)))
      return UnknownDims(static_cast<int64_t>(result.rank()));
    const bool bounds_known = starts && ends && steps;
    if (bounds_known &&
        (ends->size() != starts->size() || (!axes->empty() && axes->size() != starts->size()) ||
         (!steps->empty() && steps->size() != starts->size()))) {
      FailArgument("starts ", *starts, ", ends ", *ends, ", axes ", *axes, " and steps ", *steps,
                   " differ in length");
    }
    ResolveAxes(*axes, result.rank());
    for (size_t i = 0; i < (axes->empty() ? static_cast<size_t>(count) : axes->size()); ++i) {
      const size_t axis =
          ResolveAxis(axes->empty() ? static_cast<int64_t>(i) : (*axes)[i], result.rank());
      if (!bounds_known || !IsKnown(result[axis])) {
        result[axis] = kUnknownDim;
        continue;
      }
      const int64_t step = steps->empty() ? 1 : (*steps)[i];
      if (step == 0) FailArgument("a step is 0: ", *steps);
      const SliceRange range = ClampSlice((*starts)[i], (*ends)[i], step, result[axis]);
      result[axis] = range.count;
      visit(axis, range, step);
    }
    return result;
  }

 private:
  static constexpr int64_t kInputsSince = 10;

  ListOperand starts_;
  ListOperand ends_;
  ListOperand axes_;
  ListOperand steps_;
};

Routine PrepareSlice(NodeSetup& node) {
  return {[rule = SliceShape(node)](const RoutineCall& call) {
    const Tensor& data = call.input(0);
    Strides strides = DenseStrides(data.shape());
    int64_t offset = 0;
    const PartialShape dims = rule.Measure(call, [&](size_t axis, SliceRange range, int64_t step) {
      offset += range.start * strides[axis];
      if (range.count > 1) strides[axis] *= step;
    });
    Tensor& output = call.Output(0, data.type(), dims);
    if (output.size() == 0) return;
    CopyView(call.device(),
             AddBytes(data.data(), static_cast<size_t>(offset) * ElementSize(data.type())), strides,
             output);
  }};
}

}  // namespace

OperatorList SliceOperators() {
  return {
      {{"Slice", kAllTypes, relations::kIndexed, {1, 5}},
       kPureMove.ShapedBy(InputsFrom(1)),
       Infer<SliceShape>,
       PrepareSlice},
  };
}

}  // namespace lanewise
