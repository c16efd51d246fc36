// The driver of convolutions of bytes. dispatch/window/conv.h gives the sum, and product_terms.h
// what becomes of it. Padding stands for the real value 0, which is the input's zero point.
#ifndef LANEWISE_DISPATCH_QUANTIZED_INTEGER_CONV_H_
#define LANEWISE_DISPATCH_QUANTIZED_INTEGER_CONV_H_

#include <variant>

#include "dispatch/quantized/integer_depthwise.h"

namespace lanewise {

// A convolution's weights, packed for this device's kernels. Thread-safe.
class IntegerConvFilter {
 public:
  // `weights` is [outputs, inputs / groups, taps...], and `dilates` says whether a window may skip
  // pixels. Only a depthwise filter depends on the zero points.
  IntegerConvFilter(Device& device, const Tensor& weights, const Numbers& zero_points,
                    size_t groups, bool dilates, IntegerWeights::Use use);

  static bool IsDepthwise(const Shape& weights, size_t groups) {
    return groups > 1 && weights[1] == 1 && weights.element_count() != 0;
  }

  WeightSums sums() const {
    return std::visit([](const auto& packed) { return packed.sums(); }, packed_);
  }

  // Images have their channels last, and the extents that the window states.
  void Convolve(Device& device, const Window& window, const Tensor& input,
                const ProductTerms& terms, const Epilogue& epilogue, Tensor& output) const;

 private:
  std::variant<IntegerWeights, IntegerDepthwiseFilter> packed_;
};

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_QUANTIZED_INTEGER_CONV_H_
