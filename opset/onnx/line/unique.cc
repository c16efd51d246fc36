// Unique. It sorts the elements, or the slices along an axis, and takes the first of each equal
// run.
#include <algorithm>
#include <array>
#include <compare>
#include <optional>
#include <utility>

#include "dispatch/elementwise/conversion.h"
#include "dispatch/interruption.h"
#include "dispatch/line/radix_sort.h"
#include "dispatch/movement/copy.h"
#include "opset/schema/axes.h"
#include "opset/schema/definition.h"

namespace lanewise {
namespace {

constexpr TypeRelation kUnique[] = {
    {relations::kSameElementType, Input(0) | Output(0)},
    {relations::kSameElementType, Output(1) | Output(2) | Output(3), kInt64Type},
};

// Calls visit(i, key) with the sort key of each element.
template <class Visit>
void ForEachSortKey(Device& device, const Tensor& data, const Visit& visit) {
  using enum ElementType;
  const auto as = [&]<typename T>(T) {
    const Tensor converted = ConvertedTo(device, data, ElementTypeOf<T>());
    const std::span values = converted.values<T>();
    ForEachWithChecks(values.size(), [&](size_t i) { visit(i, SortKeyOf(values[i])); });
  };
  if (data.type() == kFloat64) return as(double{});
  if (kFloatTypes.contains(data.type())) return as(float{});
  data.type() == kUint64 ? as(uint64_t{}) : as(int64_t{});
}

// The slices in ascending order, with equal ones in order of position and under one key.
std::span<const KeyedPosition> SortSlices(Device& device, const Tensor& data,
                                          const AxisSplit& split, RadixSorter& sorter) {
  KeyedPosition* items = sorter.items();
  const size_t width = split.outer * split.inner;
  if (width == 1) {
    ForEachSortKey(device, data, [&](size_t i, uint64_t key) { items[i] = {key, i}; });
    return sorter.Sort(split.length);
  }
  const Shape shape{static_cast<int64_t>(split.outer), static_cast<int64_t>(split.length),
                    static_cast<int64_t>(split.inner)};
  Tensor table = device.cache().Allocate(ElementType::kUint64, shape);
  const std::span keys = table.mutable_values<uint64_t>();
  ForEachSortKey(device, Permuted(device, data.Reshaped(shape), {1, 0, 2}),
                 [&](size_t i, uint64_t key) { keys[i] = key; });
  ForEachWithChecks(split.length, [&](size_t i) { items[i] = {0, i}; });
  WorkMeter meter;
  const auto compare = [&](const KeyedPosition& a, const KeyedPosition& b) {
    meter.Add(300 + width);
    const uint64_t* first = keys.data() + a.position * width;
    const uint64_t* second = keys.data() + b.position * width;
    return std::lexicographical_compare_three_way(first, first + width, second, second + width);
  };
  std::sort(items, items + split.length, [&](const KeyedPosition& a, const KeyedPosition& b) {
    const auto order = compare(a, b);
    return order == 0 ? a.position < b.position : order < 0;
  });
  for (size_t i = 1; i < split.length; ++i)
    items[i].key = items[i - 1].key + (compare(items[i - 1], items[i]) != 0 ? 1 : 0);
  return {items, split.length};
}

class Unique {
 public:
  explicit Unique(NodeSetup& node) : sorts_(node.Flag("sorted", true)) {
    if (node.Has("axis")) axis_ = node.Int("axis", 0);
  }

  void operator()(const ShapeCall& call, std::span<PartialShape> outputs) const {
    const Dims dims = axis_ ? call.dims(0) : Dims{DimProduct(call.dims(0))};
    const size_t axis = ResolveAxis(axis_.value_or(0), dims.rank());
    std::ranges::fill(outputs, Dims{kUnknownDim});
    outputs[0] = dims.With(axis, kUnknownDim);
    if (outputs.size() > 2) outputs[2] = Dims{dims[axis]};
  }

  void operator()(const RoutineCall& call) const {
    using enum ElementType;
    Device& device = call.device();
    const Tensor& input = call.input(0);
    const Tensor data = axis_ ? input : input.Reshaped({input.shape().element_count()});
    const size_t axis = ResolveAxis(axis_.value_or(0), data.rank());
    const AxisSplit split = AxisSplit::Of(data.shape(), axis, axis + 1);
    // Allocated first, which bounds the length of an axis whose slices are empty.
    Tensor inverse_list = device.cache().Allocate(kInt64, {data.shape()[axis]});
    const std::span inverse = inverse_list.mutable_values<int64_t>();
    RadixSorter sorter(device, split.length);
    const std::span sorted = SortSlices(device, data, split, sorter);
    const auto starts_run = [&](size_t i) { return i == 0 || sorted[i].key != sorted[i - 1].key; };

    // Each run's place in the result goes into `inverse`, at the run's first position.
    int64_t distinct = 0;
    if (!sorts_) Fill(device, nullptr, inverse_list);
    ForEachWithChecks(sorted.size(), [&](size_t i) {
      if (starts_run(i)) inverse[sorted[i].position] = sorts_ ? distinct++ : 1;
    });
    if (!sorts_)
      ForEachWithChecks(inverse.size(),
                        [&](size_t i) { distinct += std::exchange(inverse[i], distinct); });

    Tensor first_list = device.cache().Allocate(kInt64, {distinct});
    Tensor count_list = device.cache().Allocate(kInt64, {distinct});
    const std::span firsts = first_list.mutable_values<int64_t>();
    const std::span counts = count_list.mutable_values<int64_t>();
    const bool needs_inverse = call.output_count() > 2;
    size_t place = 0;
    size_t start = 0;
    ForEachWithChecks(sorted.size(), [&](size_t i) {
      if (starts_run(i)) {
        place = static_cast<size_t>(inverse[sorted[start = i].position]);
        firsts[place] = static_cast<int64_t>(sorted[i].position);
      }
      counts[place] = static_cast<int64_t>(i + 1 - start);
      if (needs_inverse) inverse[sorted[i].position] = static_cast<int64_t>(place);
    });

    Tensor& output = call.Output(0, data.type(), WithDim(data.shape(), axis, distinct));
    if (output.size() != 0) GatherSlices(device, data, split, first_list, output);
    const std::array lists = {&first_list, &inverse_list, &count_list};
    for (size_t i = 1; i < call.output_count(); ++i) call.Forward(i, std::move(*lists[i - 1]));
  }

 private:
  bool sorts_;
  std::optional<int64_t> axis_;
};

}  // namespace

OperatorList UniqueOperators() {
  return {
      {{"Unique", kAllTypes, kUnique, {1}, {1, 4}},
       kPure.ShapedBy(Input(0)).With(&Traits::optional_outputs),
       InferEach<Unique>,
       PrepareAs<Unique>},
  };
}

}  // namespace lanewise
