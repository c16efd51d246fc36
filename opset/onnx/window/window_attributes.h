// What Conv, ConvTranspose and the pools share: their attributes, and the layout of their images.
#ifndef LANEWISE_OPSET_ONNX_WINDOW_WINDOW_ATTRIBUTES_H_
#define LANEWISE_OPSET_ONNX_WINDOW_WINDOW_ATTRIBUTES_H_

#include <span>
#include <string_view>
#include <vector>

#include "dispatch/movement/copy.h"
#include "dispatch/window/window.h"
#include "opset/schema/node_setup.h"

namespace lanewise {

class WindowAttributes {
 public:
  struct Has {
    bool dilations = true;
    bool ceil_mode = false;
    // Whether the window may be larger than the padded image.
    bool overhang = false;
  };

  WindowAttributes(NodeSetup& node, Has has);

  // Empty if it is absent.
  const std::vector<int64_t>& kernel_shape() const { return kernel_shape_; }
  bool steps_by_one() const;

  // For an input [batch, channels, extents...].
  Window Over(const Shape& input, std::span<const int64_t> taps) const;
  // The window that takes a transposed convolution's output back to that input.
  Window Under(const Shape& input, std::span<const int64_t> taps,
               std::span<const int64_t> output_padding,
               std::span<const int64_t> output_shape) const;

 private:
  enum class Padding : uint8_t { kGiven, kSameUpper, kSameLower, kNone };

  static Padding ReadPadding(NodeSetup& node);

  // All but the extents, and any padding that follows from them.
  Window Start(const Shape& input, std::span<const int64_t> taps) const;

  std::vector<int64_t> kernel_shape_;
  std::vector<int64_t> strides_;
  std::vector<int64_t> dilations_;
  std::vector<int64_t> pads_;
  Padding padding_;
  bool rounds_up_;
  bool may_overhang_;
};

// A list whose elements are from `least` to 2^31, so that no product of two overflows.
std::vector<int64_t> WindowList(NodeSetup& node, std::string_view name, int64_t least);

// [batch, channels, that field of the last `rank` axes].
Shape ImageShape(const Window& window, int64_t channels, size_t rank,
                 int64_t WindowAxis::* extent = &WindowAxis::output);

// Between ONNX's order of axes and the kernels'.
Shape ChannelsLast(const Shape& shape);
Shape ChannelsFirst(const Shape& shape);

// Calls compute(input, output) on copies with their channels last.
template <class Compute>
void WithChannelsLast(Device& device, const Tensor& input, Tensor& output, const Compute& compute) {
  const auto swap = [&](const Tensor& from, int64_t rows, Tensor& to) {
    if (to.size() == 0) return;
    const int64_t image = to.shape().Product(1, to.rank());
    CopyNest(ElementSize(to.type()))
        .Axis(to.shape()[0], image, image)
        .Axis(image / rows, 1, rows)
        .Axis(rows, image / rows, 1)
        .Run(device, from.data(), to.mutable_data());
  };
  Tensor image = device.cache().Allocate(input.type(), ChannelsLast(input.shape()));
  Tensor result = device.cache().Allocate(output.type(), ChannelsLast(output.shape()));
  swap(input, input.shape()[1], image);
  compute(image, result);
  swap(result, output.shape().Product(2, output.rank()), output);
}

}  // namespace lanewise

#endif  // LANEWISE_OPSET_ONNX_WINDOW_WINDOW_ATTRIBUTES_H_
