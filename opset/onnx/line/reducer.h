#ifndef LANEWISE_OPSET_ONNX_LINE_REDUCER_H_
#define LANEWISE_OPSET_ONNX_LINE_REDUCER_H_

#include <optional>

#include "dispatch/line/lines.h"
#include "opset/precision.h"

namespace lanewise {

// `shape` without the axes, or with 1 in their places.
Shape ReducedShape(const Shape& shape, AxisMask axes, bool keep_dims);

// Widens if need be, reduces, applies a last function, and narrows again.
class Reducer {
 public:
  enum class Finish : uint8_t { kNone, kMean, kSqrt, kLog };

  Reducer(const KernelTable& kernels, ElementType type, Reduction reduction,
          Finish finish = Finish::kNone);

  // `output` has the input's type, and an element for each position along the other axes.
  void Run(Device& device, const Tensor& data, AxisMask axes, Tensor& output) const;
  // The same into a new tensor, whose `axes` are 1.
  Tensor operator()(Device& device, const Tensor& data, AxisMask axes) const;

 private:
  ElementType total_type_;
  Reduction reduction_;
  Converter widen_;
  bool is_mean_;
  std::optional<TileProgram> finish_;
};

}  // namespace lanewise

#endif  // LANEWISE_OPSET_ONNX_LINE_REDUCER_H_
