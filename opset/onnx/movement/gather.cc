// Operators that read or write where a tensor of indices or conditions says.
#include <algorithm>
#include <array>
#include <cstring>
#include <optional>
#include <span>
#include <utility>

#include "core/tensor_internals.h"
#include "dispatch/movement/copy.h"
#include "dispatch/movement/scatter_mean.h"
#include "opset/operators.h"
#include "opset/precision.h"
#include "opset/schema/axes.h"

namespace lanewise {
namespace {

using enum ElementType;

// The data as a list of slices, and the number of each slice that the indices name.
struct Places {
  Tensor numbers;
  size_t slice_length;
  // That of what is gathered, or of the updates.
  Shape shape;

  void Gather(const KernelCall& call) const {
    const Tensor& data = call.input(0);
    Tensor& output = call.Output(0, data.type(), shape);
    if (output.size() != 0)
      GatherSlices(call.device(), data, {1, data.size() / slice_length, slice_length}, numbers,
                   output);
  }
};

// For GatherElements and ScatterElements.
Places ElementPlaces(const KernelCall& call, int64_t axis_attribute) {
  const Shape& data = call.input(0).shape();
  const Shape& shape = call.input(1).shape();
  const size_t axis = ResolveAxis(axis_attribute, data.rank());
  bool fits = shape.rank() == data.rank();
  for (size_t i = 0; fits && i < shape.rank(); ++i) fits = i == axis || shape[i] <= data[i];
  if (!fits)
    FailArgument("the indices ", shape, " do not lie within the data ", data,
                 " along the axes other than ", axis);
  Places places{call.device().cache().Allocate(kInt64, shape), 1, shape};
  Strides strides = DenseStrides(data);
  const int64_t axis_stride = std::exchange(strides[axis], 0);
  const IntList indices(call.input(1));
  int64_t* numbers = places.numbers.mutable_values<int64_t>().data();
  for (size_t i = 0, row = 0; i < indices.size(); ++row) {
    const int64_t start = OffsetAt(shape, shape.rank() - 1, strides, static_cast<int64_t>(row));
    for (int64_t column = 0; column < shape.back(); ++column, ++i) {
      numbers[i] = start + column * strides[shape.rank() - 1] +
                   ResolveIndex(indices[i], data, axis) * axis_stride;
    }
  }
  return places;
}

// For GatherND and ScatterND: the last axis of the indices holds coordinates.
Places CoordinatePlaces(const KernelCall& call, size_t batch_rank) {
  const Shape& data = call.input(0).shape();
  const Shape& tuples = call.input(1).shape();
  if (tuples.rank() <= batch_rank || data.rank() < batch_rank ||
      std::cmp_greater(tuples.back(), data.rank() - batch_rank) ||
      !std::ranges::equal(data.dims().first(batch_rank), tuples.dims().first(batch_rank))) {
    FailArgument("the indices ", tuples, " are no coordinates in the data ", data,
                 batch_rank == 0 ? "" : Text(" after ", batch_rank, " batch axes"));
  }
  const size_t indexed = batch_rank + static_cast<size_t>(tuples.back());
  Shape shape = tuples.dims().first(tuples.rank() - 1);
  Places places{call.device().cache().Allocate(kInt64, shape),
                static_cast<size_t>(data.Product(indexed, data.rank()))};
  const int64_t per_batch = shape.Product(batch_rank, shape.rank());
  const IntList coordinates(call.input(1));
  size_t next = 0;
  int64_t tuple = 0;
  for (int64_t& number : places.numbers.mutable_values<int64_t>()) {
    number = batch_rank == 0 ? 0 : tuple++ / per_batch;
    for (size_t axis = batch_rank; axis < indexed; ++axis)
      number = number * data[axis] + ResolveIndex(coordinates[next++], data, axis);
  }
  for (const int64_t dim : data.dims().subspan(indexed)) shape.push_back(dim);
  places.shape = shape;
  return places;
}

// In the order of the attribute's values.
enum class ScatterReduction : uint8_t { kNone, kAdd, kMul, kMax, kMin, kMean };

ScatterReduction ReadScatterReduction(NodeSetup& node) {
  if (node.opset() < 16) return ScatterReduction::kNone;
  const auto reduction = static_cast<ScatterReduction>(
      node.Choice("reduction", {"none", "add", "mul", "max", "min", "mean"}));
  if (reduction == ScatterReduction::kMean && node.opset() < 29)
    FailModel("the reduction 'mean' needs opset 29");
  if (reduction == ScatterReduction::kMean && node.input_type(0) == kBool)
    FailModel("the reduction 'mean' does not take bool");
  return reduction;
}

// The kernel that combines an element with an update, or null if the update replaces it.
ElementwiseFn CombiningKernel(const NodeSetup& node, ScatterReduction reduction) {
  if (reduction == ScatterReduction::kNone) return nullptr;
  const ElementType type = node.input_type(0);
  const std::array names =
      type == kBool ? std::array{"Or", "And", "Or", "And"} : std::array{"Add", "Mul", "Max", "Min"};
  return node.kernels().FindElementwise(names[static_cast<size_t>(reduction) - 1],
                                        ComputeType(type));
}

// Updates are applied in order, so of several for one place the last stays.
template <class FindPlaces>
Kernel PrepareScatterBy(NodeSetup& node, FindPlaces find_places) {
  const ScatterReduction reduction = ReadScatterReduction(node);
  const auto checked_places = [=](const KernelCall& call) {
    Places places = find_places(call);
    if (call.input(2).shape() != places.shape)
      FailArgument("the updates must have the shape ", places.shape, ", but are ", call.input(2));
    return places;
  };
  if (reduction == ScatterReduction::kMean) {
    return {[=](const KernelCall& call) {
      const Places places = checked_places(call);
      Tensor& output = call.Output(0, call.input(0).type(), call.input(0).shape());
      CopyElements(call.input(0), output);
      ScatterMean(call.device(), places.numbers.values<int64_t>(), call.input(2), output);
    }};
  }
  const ElementwiseFn combine = CombiningKernel(node, reduction);
  return {[=, precision = combine != nullptr
                              ? Precision(node)
                              : Precision(node, node.input_type(0))](const KernelCall& call) {
    const Places places = checked_places(call);
    precision.Run(call, call.input(0).shape(), [&](const Tensor& data, Tensor& result) {
      CopyElements(data, result);
      Tensor scratch;
      const void* update = precision.widen(call.device(), call.input(2), scratch).data();
      WithKnownSize(places.slice_length * ElementSize(result.type()),
                    [&, slices = result.mutable_data()](auto bytes) {
                      for (const int64_t number : places.numbers.values<int64_t>()) {
                        void* slice = AddBytes(slices, static_cast<size_t>(number) * bytes);
                        if (combine != nullptr) {
                          combine({{slice, update}, slice, places.slice_length, 0, {}});
                        } else {
                          std::memcpy(slice, update, bytes);
                        }
                        update = AddBytes(update, size_t{bytes});
                      }
                    });
    });
  }};
}

Tensor TruePositions(Device& device, const Tensor& bools) {
  // As bytes, so that a caller's bool that is neither 0 nor 1 cannot lead past the end.
  const std::span conditions(static_cast<const uint8_t*>(bools.data()), bools.size());
  const int64_t count = std::ssize(conditions) - std::ranges::count(conditions, 0);
  Tensor positions = device.cache().Allocate(kInt64, {count});
  int64_t* found = positions.mutable_values<int64_t>().data();
  // Writing each position whether it counts or not spares a branch that could not be predicted.
  for (int64_t i = 0, kept = 0; kept < count; ++i) {
    found[kept] = i;
    kept += conditions[static_cast<size_t>(i)] != 0 ? 1 : 0;
  }
  return positions;
}

}  // namespace

Kernel PrepareGather(NodeSetup& node) {
  return {[axis_attribute = node.Int("axis", 0)](const KernelCall& call) {
    const Tensor& data = call.input(0);
    const Tensor& indices = call.input(1);
    const size_t axis = ResolveAxis(axis_attribute, data.rank());
    const IntList list(indices);
    for (size_t i = 0; i < list.size(); ++i) ResolveIndex(list[i], data.shape(), axis);
    Shape shape = data.shape().dims().first(axis);
    for (const int64_t index_dim : indices.shape()) shape.push_back(index_dim);
    for (const int64_t inner_dim : data.shape().dims().subspan(axis + 1))
      shape.push_back(inner_dim);
    GatherSlices(call.device(), data, AxisSplit::Of(data.shape(), axis, axis + 1), indices,
                 call.Output(0, data.type(), shape));
  }};
}

Kernel PrepareGatherElements(NodeSetup& node) {
  return {[axis = node.Int("axis", 0)](const KernelCall& call) {
    ElementPlaces(call, axis).Gather(call);
  }};
}

Kernel PrepareGatherND(NodeSetup& node) {
  const int64_t batch_rank = node.opset() < 12 ? 0 : node.Int("batch_dims", 0);
  if (batch_rank < 0)
    FailModel("the attribute 'batch_dims' is ", batch_rank, ", but may not be negative");
  return {[=](const KernelCall& call) {
    CoordinatePlaces(call, static_cast<size_t>(batch_rank)).Gather(call);
  }};
}

Kernel PrepareScatterElements(NodeSetup& node) {
  return PrepareScatterBy(node, [axis = node.Int("axis", 0)](const KernelCall& call) {
    return ElementPlaces(call, axis);
  });
}

Kernel PrepareScatterND(NodeSetup& node) {
  return PrepareScatterBy(node, [](const KernelCall& call) { return CoordinatePlaces(call, 0); });
}

Kernel PrepareCompress(NodeSetup& node) {
  const auto* given = node.Find<int64_t>("axis");
  return {[axis_attribute =
               given != nullptr ? std::optional(*given) : std::nullopt](const KernelCall& call) {
    const Tensor& data = call.input(0);
    if (call.input(1).rank() != 1)
      FailArgument("'condition' must be a list, but is ", call.input(1));
    const Shape shape = axis_attribute ? data.shape() : Shape{data.shape().element_count()};
    const size_t axis = ResolveAxis(axis_attribute.value_or(0), shape.rank());
    const Tensor positions = TruePositions(call.device(), call.input(1));
    if (positions.size() != 0) ResolveIndex(positions.values<int64_t>().back(), shape, axis);
    GatherSlices(call.device(), data, AxisSplit::Of(shape, axis, axis + 1), positions,
                 call.Output(0, data.type(), WithDim(shape, axis, positions.shape()[0])));
  }};
}

Kernel PrepareNonZero(NodeSetup& node) {
  return {[to_bool = Converter(node.kernels(), node.input_type(0), kBool)](const KernelCall& call) {
    const Shape& shape = call.input(0).shape();
    Tensor scratch;
    const Tensor positions =
        TruePositions(call.device(), to_bool(call.device(), call.input(0), scratch));
    const std::span coordinates =
        call.Output(0, kInt64, {std::ssize(shape.dims()), positions.shape()[0]})
            .mutable_values<int64_t>();
    for (size_t i = 0; i < positions.size(); ++i) {
      int64_t rest = positions.values<int64_t>()[i];
      for (size_t axis = shape.rank(); axis-- > 0; rest /= shape[axis])
        coordinates[axis * positions.size() + i] = rest % shape[axis];
    }
  }};
}

Kernel PrepareOneHot(NodeSetup& node) {
  const auto to_int64 = [&](size_t input) {
    return Converter(node.kernels(), node.input_type(input), kInt64);
  };
  // A uint64 that wraps must not count from the back.
  const bool counts_back = node.opset() >= 11 && node.input_type(0) != kUint64;
  return {[=, axis_attribute = node.Int("axis", -1), read_indices = to_int64(0),
           read_depth = to_int64(1)](const KernelCall& call) {
    Device& device = call.device();
    const Shape& given = call.input(0).shape();
    const Tensor& values = call.input(2);
    if (values.size() != 2) FailArgument("'values' must have two elements, but is ", values);
    Tensor scratch;
    const int64_t depth = SoleInteger(read_depth(device, call.input(1), scratch), "depth");
    if (depth < 0) FailArgument("the depth is ", depth, ", but may not be negative");
    const size_t axis = ResolveAxis(axis_attribute, given.rank() + 1);
    Shape shape = given.dims().first(axis);
    shape.push_back(depth);
    for (const int64_t dim : given.dims().subspan(axis)) shape.push_back(dim);
    Tensor& output = call.Output(0, values.type(), shape);
    Fill(device, values.data(), output);
    const size_t size = ElementSize(values.type());
    const int64_t inner = given.Product(axis, given.rank());
    int64_t i = 0;
    for (int64_t index : read_indices(device, call.input(0), scratch).values<int64_t>()) {
      if (index < 0 && counts_back) index += depth;
      if (index >= 0 && index < depth)
        std::memcpy(
            AddBytes(output.mutable_data(),
                     static_cast<size_t>((i / inner * depth + index) * inner + i % inner) * size),
            AddBytes(values.data(), size), size);
      ++i;
    }
  }};
}

}  // namespace lanewise
