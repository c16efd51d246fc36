// StandardizeAndScale, which scales each block while it is still in the cache.
#include <optional>

#include "dispatch/line/line_mapper.h"
#include "dispatch/line/lines.h"

namespace lanewise {
namespace {

// This many elements stay in L1 between the multiplication and the addition.
constexpr size_t kScaledAtOnce = 2048;

// Combines a range of a tensor's elements, in place, with an operand that broadcasts to the tensor.
class BroadcastOperand {
 public:
  BroadcastOperand(const KernelTable& kernels, std::string_view operation, const Tensor& operand,
                   const Shape& shape)
      : movement_(kernels.movement),
        kernel_(kernels.FindElementwise(operation, operand.type())),
        data_(operand.data()),
        size_(ElementSize(operand.type())) {
    AxisMask varying = VaryingAxes(operand.shape(), shape);
    shape_ = MergeAxes(shape, {&varying, 1});
    strides_ = StridesOf(shape_, varying);
  }

  // `values` holds the `count` elements from the index `first` on. They are at most kScaledAtOnce.
  void Apply(size_t first, size_t count, void* values) const {
    const size_t last = shape_.rank() - 1;
    const auto row_length = static_cast<size_t>(shape_[last]);
    const bool repeats = strides_[last] == 0;
    while (count != 0) {
      const size_t row = first / row_length;
      const size_t column = first % row_length;
      const auto offset =
          static_cast<size_t>(OffsetAt(shape_, last, strides_, static_cast<int64_t>(row)));
      const void* operand = AddBytes(data_, (offset + (repeats ? 0 : column)) * size_);
      size_t run = std::min(count, row_length - column);
      if (last == 0 || run != row_length || row_length > kLongestExpandedRow) {
        kernel_({{values, operand}, values, run, repeats ? 2u : 0u, {}});
      } else {
        // Short rows share a call. Merged axes alternate, so the operand has either one element for
        // each of these rows, or one row for all of them.
        const auto plane = static_cast<size_t>(shape_[last - 1]);
        const size_t rows = std::min(count / row_length, plane - row % plane);
        run = rows * row_length;
        alignas(kAlignment) std::byte expanded[kScaledAtOnce * sizeof(double) + kRepeatSlack];
        repeats ? movement_.repeat_runs(operand, rows, size_, row_length, expanded)
                : movement_.repeat_runs(operand, 1, row_length * size_, rows, expanded);
        kernel_({{values, expanded}, values, run, 0, {}});
      }
      values = AddBytes(values, run * size_);
      first += run;
      count -= run;
    }
  }

 private:
  static constexpr size_t kLongestExpandedRow = 256;

  const MovementKernels& movement_;
  ElementwiseFn kernel_;
  const void* data_;
  size_t size_;
  // The tensor's shape with its axes merged, and the operand's strides along those.
  Shape shape_;
  Strides strides_;
};

}  // namespace

void StandardizeAndScale(Device& device, ElementType compute_type, const LineOptions& options,
                         const Tensor& input, size_t first_axis, const Tensor& scale,
                         const Tensor* bias, Tensor& output) {
  if (input.size() == 0) return;
  const KernelTable& kernels = device.kernels();
  const Shape& shape = input.shape();
  const BroadcastOperand multiply(kernels, "Mul", scale, shape);
  std::optional<BroadcastOperand> add;
  if (bias != nullptr) add.emplace(kernels, "Add", *bias, shape);
  const auto scale_and_shift = [&](size_t first, size_t count, void* values) {
    for (size_t done = 0; done < count; done += kScaledAtOnce) {
      const size_t part = std::min(kScaledAtOnce, count - done);
      void* results = AddBytes(values, done * ElementSize(compute_type));
      multiply.Apply(first + done, part, results);
      if (add) add->Apply(first + done, part, results);
    }
  };
  const LineMapper::Finish finish = std::cref(scale_and_shift);
  LineMapper(device, kernels.normalize.standardize[TypeIndex(compute_type)], compute_type, options,
             input, output, &finish)
      .Run(AxisSplit::Of(shape, first_axis, shape.rank()));
}

}  // namespace lanewise
