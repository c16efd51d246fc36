// Operators that rearrange or pick elements. They know only the element's size.
#include <algorithm>
#include <cstring>

#include "core/memory.h"
#include "dispatch/movement/copy.h"
#include "opset/operators.h"
#include "opset/schema/axes.h"

namespace lanewise {
namespace {

struct Range {
  int64_t start;
  int64_t count;
};

Range ClampSlice(int64_t start, int64_t end, int64_t step, int64_t dim) {
  if (dim == 0) return {0, 0};
  if (start < 0) start += dim;
  if (end < 0) end += dim;
  start = std::clamp<int64_t>(start, 0, step > 0 ? dim : dim - 1);
  end = step > 0 ? std::clamp<int64_t>(end, 0, dim) : std::clamp<int64_t>(end, -1, dim - 1);
  if (step > 0 ? end <= start : end >= start) return {0, 0};
  // Written so that no step, not even the lowest int64, is negated or overflows.
  return {start, (end - start + (step > 0 ? -1 : 1)) / step + 1};
}

// The length of each of Split's `parts`.
class SplitLengths {
 public:
  SplitLengths(IntList given, int64_t dim, size_t parts, bool may_be_uneven)
      : given_(given), dim_(dim) {
    const auto count = static_cast<int64_t>(parts);
    even_ = dim / count + (dim % count != 0 ? 1 : 0);
    if (given.empty()) {
      if (dim % count != 0 && (!may_be_uneven || even_ * (count - 1) > dim)) {
        FailArgument("cannot split a dimension of ", dim, " into ", parts, " equal parts");
      }
      return;
    }
    if (given.size() != parts)
      FailArgument("the split ", given, " does not match ", Counted(parts, "output"));
    int64_t left = dim;
    for (size_t i = 0; i < parts && left >= 0; ++i) left = given[i] < 0 ? -1 : left - given[i];
    if (left != 0) FailArgument("the split ", given, " does not add up to the dimension ", dim);
  }

  int64_t At(size_t part, int64_t start) const {
    return given_.empty() ? std::min(even_, dim_ - start) : given_[part];
  }

 private:
  IntList given_;
  int64_t dim_;
  int64_t even_;
};

}  // namespace

Kernel PrepareTranspose(NodeSetup& node) {
  const ListOperand permutation(node, "perm", 1, INT64_MAX);
  return {[=](const KernelCall& call) {
    const Tensor& data = call.input(0);
    const size_t rank = data.rank();
    const IntList order = permutation(call);
    if (permutation.present() &&
        (order.size() != rank || ResolveAxes(order, rank) != AxesBelow(rank))) {
      FailArgument("the perm ", order, " does not permute the axes of ", data.shape());
    }
    const Strides dense = DenseStrides(data.shape());
    Shape shape;
    Strides strides{};
    for (size_t axis = 0; axis < rank; ++axis) {
      const size_t from = permutation.present() ? ResolveAxis(order[axis], rank) : rank - 1 - axis;
      shape.push_back(data.shape()[from]);
      strides[axis] = dense[from];
    }
    // Moving axes of size 1 moves no element.
    int64_t expected = 1;
    bool in_order = true;
    for (size_t axis = rank; axis-- > 0; expected *= shape[axis])
      in_order &= shape[axis] == 1 || strides[axis] == expected;
    if (in_order) return call.Forward(0, data.Reshaped(shape));
    CopyView(call.device(), data.data(), strides, call.Output(0, data.type(), shape));
  }};
}

Kernel PrepareSlice(NodeSetup& node) {
  constexpr int64_t kInputsSince = 10;
  const ListOperand starts_operand(node, "starts", 1, kInputsSince, ListOperand::Need::kRequired);
  const ListOperand ends_operand(node, "ends", 2, kInputsSince, ListOperand::Need::kRequired);
  const ListOperand axes_operand(node, "axes", 3, kInputsSince);
  const ListOperand steps_operand(node, "steps", 4, kInputsSince);
  return {[=](const KernelCall& call) {
    const Tensor& data = call.input(0);
    const IntList starts = starts_operand(call);
    const IntList ends = ends_operand(call);
    const IntList axes = axes_operand(call);
    const IntList steps = steps_operand(call);
    if (ends.size() != starts.size() || (!axes.empty() && axes.size() != starts.size()) ||
        (!steps.empty() && steps.size() != starts.size())) {
      FailArgument("starts ", starts, ", ends ", ends, ", axes ", axes, " and steps ", steps,
                   " differ in length");
    }
    ResolveAxes(axes, data.rank());

    std::array<int64_t, kMaxRank> dims;
    std::ranges::copy(data.shape(), dims.begin());
    Strides strides = DenseStrides(data.shape());
    int64_t offset = 0;
    for (size_t i = 0; i < starts.size(); ++i) {
      const size_t axis =
          ResolveAxis(axes.empty() ? static_cast<int64_t>(i) : axes[i], data.rank());
      const int64_t step = steps.empty() ? 1 : steps[i];
      if (step == 0) FailArgument("a step is 0: ", steps);
      const Range range = ClampSlice(starts[i], ends[i], step, dims[axis]);
      dims[axis] = range.count;
      offset += range.start * strides[axis];
      if (range.count > 1) strides[axis] *= step;
    }
    Tensor& output =
        call.Output(0, data.type(), std::span<const int64_t>(dims.data(), data.rank()));
    if (output.size() == 0) return;
    CopyView(call.device(),
             AddBytes(data.data(), static_cast<size_t>(offset) * ElementSize(data.type())), strides,
             output);
  }};
}

Kernel PrepareSplit(NodeSetup& node) {
  const int64_t axis_attribute = node.Int("axis", 0);
  const ListOperand lengths_operand(node, "split", 1, 13);
  const bool may_be_uneven = node.opset() >= 18;
  if (const auto* parts = may_be_uneven ? node.Find<int64_t>("num_outputs") : nullptr) {
    if (lengths_operand.present()) FailModel("it has both 'split' and 'num_outputs'");
    if (std::cmp_not_equal(*parts, node.output_count())) {
      FailModel("'num_outputs' is ", *parts, ", but it has ",
                Counted(node.output_count(), "output"));
    }
  }
  return {[=](const KernelCall& call) {
    const Tensor& data = call.input(0);
    const size_t axis = ResolveAxis(axis_attribute, data.rank());
    const SplitLengths lengths(lengths_operand(call), data.shape()[axis], call.output_count(),
                               may_be_uneven);
    const Strides strides = DenseStrides(data.shape());
    int64_t start = 0;
    for (size_t part = 0; part < call.output_count(); ++part) {
      const int64_t length = lengths.At(part, start);
      Tensor& output = call.Output(part, data.type(), WithDim(data.shape(), axis, length));
      if (output.size() != 0) {
        const size_t offset = static_cast<size_t>(start * strides[axis]) * ElementSize(data.type());
        CopyView(call.device(), AddBytes(data.data(), offset), strides, output);
      }
      start += length;
    }
  }};
}

Kernel PrepareConcat(NodeSetup& node) {
  const int64_t axis_attribute = node.Require<int64_t>("axis");
  return {[=](const KernelCall& call) {
    const Tensor& first = call.input(0);
    const size_t axis = ResolveAxis(axis_attribute, first.rank());
    int64_t total = 0;
    for (const Tensor* input : call.inputs()) {
      bool fits = input->rank() == first.rank();
      for (size_t i = 0; fits && i < first.rank(); ++i)
        fits = i == axis || input->shape()[i] == first.shape()[i];
      if (!fits)
        FailArgument("cannot join the shapes ", first.shape(), " and ", input->shape(),
                     " along axis ", axis);
      if (__builtin_add_overflow(total, input->shape()[axis], &total))
        FailArgument("the joined dimension overflows");
    }
    Tensor& output = call.Output(0, first.type(), WithDim(first.shape(), axis, total));
    if (output.size() == 0) return;
    const int64_t rows = first.shape().Product(0, axis);
    const size_t size = ElementSize(output.type());
    void* column = output.mutable_data();
    for (const Tensor* input : call.inputs()) {
      const int64_t row = input->shape().Product(axis, input->rank());
      CopyNest(size)
          .Axis(rows, row, output.shape().Product(axis, output.rank()))
          .Axis(row, 1, 1)
          .Run(call.device(), input->data(), column);
      column = AddBytes(column, static_cast<size_t>(row) * size);
    }
  }};
}

}  // namespace lanewise
