#ifndef LANEWISE_OPSET_ONNX_LINE_REDUCER_H_
#define LANEWISE_OPSET_ONNX_LINE_REDUCER_H_

#include <optional>

#include "dispatch/elementwise/elementwise.h"
#include "dispatch/line/lines.h"

namespace lanewise {

// Reduces in a type that is wide enough, applies a last function, and converts to the result's
// type.
class Reducer {
 public:
  enum class Finish : uint8_t { kNone, kMean, kSqrt, kLog };

  // The result has the input's `type` unless another is given.
  Reducer(const KernelTable& kernels, ElementType type, Reduction reduction,
          Finish finish = Finish::kNone, ElementType result_type = ElementType::kUndefined);

  // `output` has an element for each position along the other axes.
  void Run(Device& device, const Tensor& data, AxisMask axes, Tensor& output) const {
    RunOnView(device, data, nullptr, axes, output);
  }
  // The same for data with `strides`, unless those are null.
  void RunOnView(Device& device, const Tensor& data, const Strides* strides, AxisMask axes,
                 Tensor& output) const;
  // The same into a new tensor, whose `axes` are 1.
  Tensor operator()(Device& device, const Tensor& data, AxisMask axes) const;

 private:
  ElementType total_type_;
  Reduction reduction_;
  ElementType result_type_;
  bool is_mean_;
  std::optional<ElementwiseProgram> finish_;
};

}  // namespace lanewise

#endif  // LANEWISE_OPSET_ONNX_LINE_REDUCER_H_
