// Operators that read or write where a tensor of indices says.
#include <cstring>
#include <utility>

#include "dispatch/interruption.h"
#include "dispatch/movement/copy.h"
#include "dispatch/movement/scatter.h"
#include "opset/schema/axes.h"
#include "opset/schema/definition.h"

namespace lanewise {
namespace {

constexpr TypeRelation kGatherSlices[] = {
    {relations::kSameElementType, Input(0) | Output(0)},
    {relations::kSameElementType, Input(1), kInt64Type, {}, 0, 28},
    {relations::kSameElementType, Input(1), kIndexTypes, {}, 29},
};

constexpr TypeRelation kScatterElements[] = {
    {relations::kSameElementType, Input(0) | Input(2) | Output(0)},
    {relations::kSameElementType, Input(1), kIndexTypes},
    {relations::kSameShape, Input(0) | Output(0)},
};

constexpr TypeRelation kScatterSlices[] = {
    {relations::kSameElementType, Input(0) | Input(2) | Output(0)},
    {relations::kSameElementType, Input(1), kInt64Type, {}, 0, 28},
    {relations::kSameElementType, Input(1), kIndexTypes, {}, 29},
    {relations::kSameShape, Input(0) | Output(0)},
};

class GatherShape {
 public:
  explicit GatherShape(NodeSetup& node) : axis_(node.Int("axis", 0)) {}

  size_t axis(size_t rank) const { return ResolveAxis(axis_, rank); }

  PartialShape operator()(const ShapeCall& call) const {
    const Dims data = call.dims(0);
    const size_t indexed = axis(data.rank());
    return Dims(data.first(indexed)).append(call.dims(1)).append(data.from(indexed + 1));
  }

 private:
  int64_t axis_;
};

Routine PrepareGather(NodeSetup& node) {
  return {[rule = GatherShape(node)](const RoutineCall& call) {
    const Tensor& data = call.input(0);
    const size_t axis = rule.axis(data.rank());
    const IntList indices(call.input(1));
    ForEachWithChecks(indices.size(),
                      [&](size_t i) { ResolveIndex(indices[i], data.shape(), axis); });
    GatherSlices(call.device(), data, AxisSplit::Of(data.shape(), axis, axis + 1), call.input(1),
                 call.Output(0, data.type(), rule(call)));
  }};
}

// The data seen as a list of equal slices, and the number of each slice that the indices name.
struct Places {
  Tensor numbers;
  size_t slice_length;
};

// Each of these two classes reads the indices of a pair of operators. As a shape rule, it gives the
// shape of what is gathered, which is also that of the updates to scatter.

// GatherElements and ScatterElements: each index replaces its own coordinate along one axis.
class ElementIndices {
 public:
  explicit ElementIndices(NodeSetup& node) : axis_(node.Int("axis", 0)) {}

  PartialShape operator()(const ShapeCall& call) const {
    const Dims data = call.dims(0);
    const Dims indices = call.dims(1);
    const size_t axis = ResolveAxis(axis_, data.rank());
    bool fits = indices.rank() == data.rank();
    for (size_t i = 0; fits && i < data.rank(); ++i)
      fits = i == axis || !IsKnown(data[i]) || indices[i] <= data[i];
    if (!fits)
      FailArgument("the indices ", indices, " do not lie within the data ", data,
                   " along the axes other than ", axis);
    return indices;
  }

  Places Find(const RoutineCall& call) const {
    Places places{call.device().cache().Allocate(ElementType::kInt64, call.input(1).shape()), 1};
    ForEachPlace(call, [numbers = places.numbers.mutable_values<int64_t>().data()](
                           size_t i, int64_t place) { numbers[i] = place; });
    return places;
  }

  // Calls visit(i, the place in the data that index i names) for all indices, on any thread.
  template <class Visit>
  void ForEachPlace(const RoutineCall& call, const Visit& visit) const {
    const Tensor& indices = call.input(1);
    const Shape& data = call.input(0).shape();
    const size_t axis = ResolveAxis(axis_, data.rank());
    Strides strides = DenseStrides(data);
    const int64_t axis_stride = std::exchange(strides[axis], 0);
    // At worst, each place misses all the caches.
    ParallelForWithChecks(call.device(), indices.size(), 6, 2000, [&](size_t first, size_t end) {
      indices.type() == ElementType::kInt32
          ? VisitPlaces<int32_t>(indices, data, axis, strides, axis_stride, first, end, visit)
          : VisitPlaces<int64_t>(indices, data, axis, strides, axis_stride, first, end, visit);
    });
  }

 private:
  // `strides` are those of the data, but 0 along `axis`.
  template <typename Index, class Visit>
  static void VisitPlaces(const Tensor& indices, const Shape& data, size_t axis,
                          const Strides& strides, int64_t axis_stride, size_t i, size_t end,
                          const Visit visit) {
    const Shape& shape = indices.shape();
    const size_t last = shape.rank() - 1;
    const auto* values = static_cast<const Index*>(indices.data());
    const auto columns = static_cast<size_t>(shape[last]);
    const auto rows = static_cast<size_t>(last == 0 ? 1 : shape[last - 1]);
    const int64_t row_stride = last == 0 ? 0 : strides[last - 1];
    const int64_t column_stride = strides[last];
    const auto length = static_cast<uint64_t>(data[axis]);
    // Each turn takes what is left of one matrix, since finding its start takes divisions.
    while (i < end) {
      const size_t matrix_end = std::min(end, RoundUp(i + 1, rows * columns));
      int64_t start = OffsetAt(shape, last, strides, static_cast<int64_t>(i / columns));
      for (size_t column = i % columns; i < matrix_end; column = 0, start += row_stride) {
        int64_t place = start + static_cast<int64_t>(column) * column_stride;
        for (const size_t stop = std::min(matrix_end, i + columns - column); i < stop;
             ++i, place += column_stride) {
          int64_t index = values[i];
          if (static_cast<uint64_t>(index) >= length) [[unlikely]]
            index = ResolveIndex(index, data, axis);
          visit(i, place + index * axis_stride);
        }
      }
    }
  }

  int64_t axis_;
};

// GatherND and ScatterND: the last axis of the indices holds the coordinates of a slice.
template <bool kHasBatchAxes>
class CoordinateIndices {
 public:
  explicit CoordinateIndices(NodeSetup& node) {
    const int64_t count = kHasBatchAxes && node.opset() >= 12 ? node.Int("batch_dims", 0) : 0;
    if (count < 0) FailModel("the attribute 'batch_dims' is ", count, ", but may not be negative");
    batch_rank_ = static_cast<size_t>(count);
  }

  PartialShape operator()(const ShapeCall& call) const {
    const Dims data = call.dims(0);
    const Dims tuples = call.dims(1);
    if (tuples.rank() <= batch_rank_ || data.rank() < batch_rank_ ||
        std::cmp_greater(tuples.back(), data.rank() - batch_rank_) ||
        !MayEqual(data.first(batch_rank_), tuples.first(batch_rank_))) {
      FailArgument("the indices ", tuples, " are no coordinates in the data ", data,
                   batch_rank_ == 0 ? "" : Text(" after ", batch_rank_, " batch axes"));
    }
    if (!IsKnown(tuples.back())) return std::nullopt;
    return Dims(tuples.first(tuples.rank() - 1))
        .append(data.from(batch_rank_ + static_cast<size_t>(tuples.back())));
  }

  Places Find(const RoutineCall& call) const {
    const Shape& data = call.input(0).shape();
    const Shape& tuples = call.input(1).shape();
    const size_t indexed = batch_rank_ + static_cast<size_t>(tuples.back());
    Places places{
        call.device().cache().Allocate(ElementType::kInt64, tuples.dims().first(tuples.rank() - 1)),
        static_cast<size_t>(data.Product(indexed, data.rank()))};
    const int64_t per_batch = tuples.Product(batch_rank_, tuples.rank() - 1);
    const IntList coordinates(call.input(1));
    const std::span numbers = places.numbers.mutable_values<int64_t>();
    size_t next = 0;
    ForEachWithChecks(numbers.size(), [&](size_t tuple) {
      int64_t number = batch_rank_ == 0 ? 0 : static_cast<int64_t>(tuple) / per_batch;
      for (size_t axis = batch_rank_; axis < indexed; ++axis)
        number = number * data[axis] + ResolveIndex(coordinates[next++], data, axis);
      numbers[tuple] = number;
    });
    return places;
  }

 private:
  size_t batch_rank_;
};

Routine PrepareGatherElements(NodeSetup& node) {
  return {[indices = ElementIndices(node)](const RoutineCall& call) {
    const void* data = call.input(0).data();
    Tensor& output = call.Output(0, call.input(0).type(), indices(call));
    WithKnownSize(ElementSize(output.type()), [&, results = output.mutable_data()](auto size) {
      indices.ForEachPlace(call, [=](size_t i, int64_t place) {
        std::memcpy(AddBytes(results, i * size), AddBytes(data, static_cast<size_t>(place) * size),
                    size);
      });
    });
  }};
}

Routine PrepareGatherSlices(NodeSetup& node) {
  return {[indices = CoordinateIndices<true>(node)](const RoutineCall& call) {
    const Tensor& data = call.input(0);
    const Shape shape = ShapeOf(indices(call));
    const Places places = indices.Find(call);
    Tensor& output = call.Output(0, data.type(), shape);
    if (output.size() == 0) return;
    GatherSlices(call.device(), data, {1, data.size() / places.slice_length, places.slice_length},
                 places.numbers, output);
  }};
}

ScatterReduction ReadScatterReduction(NodeSetup& node) {
  if (node.opset() < 16) return ScatterReduction::kNone;
  const auto reduction = static_cast<ScatterReduction>(
      node.Choice("reduction", {"none", "add", "mul", "max", "min", "mean"}));
  if (reduction == ScatterReduction::kMean && node.opset() < 29)
    FailModel("the reduction 'mean' needs opset 29");
  if (reduction == ScatterReduction::kMean && node.input_type(0) == ElementType::kBool)
    FailModel("the reduction 'mean' does not take bool");
  return reduction;
}

template <class Indices>
Routine PrepareScatterBy(NodeSetup& node) {
  return {
      [indices = Indices(node), reduction = ReadScatterReduction(node)](const RoutineCall& call) {
        const Tensor& updates = call.input(2);
        if (const Shape shape = ShapeOf(indices(call)); updates.shape() != shape)
          FailArgument("the updates must have the shape ", shape, ", but are ", updates);
        const Places places = indices.Find(call);
        Scatter(call.device(), reduction, places.numbers.values<int64_t>(), updates,
                call.OutputFromInput());
      }};
}

}  // namespace

OperatorList GatherOperators() {
  return {
      {{"Gather", kAllTypes, relations::kIndexed, {2}},
       kPureMove,
       Infer<GatherShape>,
       PrepareGather},
      {{"GatherElements", kAllTypes, relations::kIndexed, {2}},
       kPureMove,
       Infer<ElementIndices>,
       PrepareGatherElements},
      {{"GatherND", kAllTypes, kGatherSlices, {2}},
       kPureMove,
       Infer<CoordinateIndices<true>>,
       PrepareGatherSlices},
      {{"Scatter", kAllTypes, kScatterElements, {3}},
       kPure,
       Infer<FirstInputShape>,
       PrepareScatterBy<ElementIndices>},
      {{"ScatterElements", kAllTypes, kScatterElements, {3}},
       kPure,
       Infer<FirstInputShape>,
       PrepareScatterBy<ElementIndices>},
      {{"ScatterND", kAllTypes, kScatterSlices, {3}},
       kPure,
       Infer<FirstInputShape>,
       PrepareScatterBy<CoordinateIndices<false>>},
  };
}

}  // namespace lanewise
