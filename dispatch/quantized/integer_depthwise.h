// The driver of depthwise convolutions of bytes, in which each channel has its own weights.
//
// The input rows that one output row reads are interleaved in scratch, so that a lane holds one
// channel of several rows. A step then takes that many taps at once. window.h defines the geometry,
// and product_terms.h the arithmetic.
#ifndef LANEWISE_DISPATCH_QUANTIZED_INTEGER_DEPTHWISE_H_
#define LANEWISE_DISPATCH_QUANTIZED_INTEGER_DEPTHWISE_H_

#include <vector>
#include "dispatch/quantized/product_terms.h"
#include "dispatch/window/window.h"

namespace lanewise {

// Thread-safe.
class IntegerDepthwiseFilter {
 public:
  // `weights` is [channels, 1, taps...]. The zero points are subtracted from them at once.
  IntegerDepthwiseFilter(Device& device, const Tensor& weights, const Numbers& zero_points);

  WeightSums sums() const {
    return {method_, channels_, 0, sums_.values<int32_t>().data(), std::nullopt};
  }

  // Both images have their channels last, and as many as the weights.
  void Convolve(Device& device, const Window& window, const Tensor& input,
                const ProductTerms& terms, const Epilogue& epilogue, Tensor& output) const;

 private:
  const IntegerMethod* method_;
  size_t channels_;
  // [bands of rows, taps along a row, channels], where a band is the rows that share a lane. If the
  // bands have room for it, a second copy starts one row later. Two output rows then share an
  // input.
  std::vector<Tensor> lanes_;
  Tensor sums_;
};

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_QUANTIZED_INTEGER_DEPTHWISE_H_
