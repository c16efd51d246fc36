#include "dispatch/quantized/integer_conv.h"

#include <optional>

#include "dispatch/quantized/padded_image.h"
#include "dispatch/window/conv_operands.h"

namespace lanewise {

namespace {

std::variant<IntegerWeights, IntegerDepthwiseFilter> PackFilter(Device& device,
                                                                const Tensor& weights,
                                                                const Numbers& zero_points,
                                                                size_t groups, bool dilates,
                                                                IntegerWeights::Use use) {
  const Shape& shape = weights.shape();
  if (IntegerConvFilter::IsDepthwise(shape, groups))
    return IntegerDepthwiseFilter(device, weights, zero_points);
  const Tensor reordered = InOrderOfPatches(device, weights);
  const auto inputs = static_cast<size_t>(shape[1]);
  const auto taps = static_cast<size_t>(shape.Product(2, shape.rank()));
  const size_t adjoining_taps =
      groups == 1 && !dilates && taps != 0 ? static_cast<size_t>(shape.back()) : 1;
  return IntegerWeights(device,
                        {.data = reordered.data(),
                         .type = weights.type(),
                         .groups = groups,
                         .columns = static_cast<size_t>(shape[0]) / groups,
                         .segments = taps / adjoining_taps,
                         .segment_depth = adjoining_taps * inputs,
                         .depth_stride = 1,
                         .column_stride = taps * inputs},
                        use);
}

}  // namespace

IntegerConvFilter::IntegerConvFilter(Device& device, const Tensor& weights,
                                     const Numbers& zero_points, size_t groups, bool dilates,
                                     IntegerWeights::Use use)
    : packed_(PackFilter(device, weights, zero_points, groups, dilates, use)) {}

void IntegerConvFilter::Convolve(Device& device, const Window& window, const Tensor& input,
                                 const ProductTerms& terms, const Epilogue& epilogue,
                                 Tensor& output) const {
  if (output.size() == 0) return;
  if (const auto* depthwise = std::get_if<IntegerDepthwiseFilter>(&packed_)) {
    const auto repeats = static_cast<size_t>(output.shape().back() / input.shape().back());
    return depthwise->Convolve(device, window, WithChannelsRepeated(device, input, repeats), terms,
                               epilogue, output);
  }
  const auto& weights = std::get<IntegerWeights>(packed_);
  std::optional<PaddedImage> padded;
  if (weights.groups() > 1 || !window.is_pointwise())
    padded.emplace(device, window, input, terms.padding(), weights);
  Multiply(device, IntegerProduct{.rows = window.output_pixels(),
                                  .a = padded ? padded->data() : input.data(),
                                  .a_type = input.type(),
                                  .scattered = padded ? &padded->patches() : nullptr,
                                  .b = weights,
                                  .terms = terms,
                                  .result = output.mutable_data(),
                                  .epilogue = epilogue});
}

}  // namespace lanewise
