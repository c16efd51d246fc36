// What Conv, ConvTranspose and the pools share: their attributes, and the shapes that follow.
#ifndef LANEWISE_OPSET_ONNX_WINDOW_WINDOW_ATTRIBUTES_H_
#define LANEWISE_OPSET_ONNX_WINDOW_WINDOW_ATTRIBUTES_H_

#include <algorithm>
#include <span>
#include <vector>

#include "dispatch/movement/copy.h"
#include "dispatch/window/image_order.h"
#include "dispatch/window/window.h"
#include "opset/schema/channel_order.h"
#include "opset/schema/node_setup.h"

namespace lanewise {

class WindowAttributes {
 public:
  // Which of the optional attributes an operator has, and what it allows.
  struct Has {
    bool dilations = true;
    bool ceil_mode = false;
    // Whether the window may be larger than the padded image.
    bool overhang = false;
    bool auto_pad = true;
    bool kernel_shape = true;
  };

  WindowAttributes(NodeSetup& node, Has has);

  // Empty if the node does not have it.
  const std::vector<int64_t>& kernel_shape() const { return kernel_shape_; }
  bool has_unit_steps() const;
  bool dilates() const {
    return std::ranges::any_of(dilations_, [](int64_t step) { return step != 1; });
  }

  // The window of a Conv or a pool, for an input [batch, channels, extents...] and the window's
  // size along each extent. Where either is unknown, so is the extent of the result.
  Window ForConv(const Dims& input, const Dims& taps) const;
  // The window of the Conv that takes a ConvTranspose's result back to its input. Its `input`
  // extents are thus those of the result.
  Window ForConvTranspose(const Dims& input, const Dims& taps,
                          std::span<const int64_t> output_padding,
                          std::span<const int64_t> output_shape) const;

 private:
  enum class Padding : uint8_t { kGiven, kSameUpper, kSameLower, kNone };

  static Padding ReadPadding(NodeSetup& node);

  // A window with all but its output extents, and any padding that follows from those.
  Window PartialWindow(const Dims& input, const Dims& taps) const;

  std::vector<int64_t> kernel_shape_;
  std::vector<int64_t> strides_;
  std::vector<int64_t> dilations_;
  std::vector<int64_t> pads_;
  Padding padding_;
  bool rounds_up_;
  bool may_overhang_;
};

// A window, and the shape of the result that it gives, in the model's order of axes.
struct WindowGeometry {
  // The member of WindowAxis that is passed gives the result's extents: `output`, or `input` for
  // ConvTranspose.
  WindowGeometry(const Window& measured, const Dims& input, int64_t channels,
                 int64_t WindowAxis::* extent = &WindowAxis::output);

  Window window;
  Dims result;
};

// A list whose elements are from `least` to 2^31, so that no product of two overflows.
std::vector<int64_t> WindowList(NodeSetup& node, std::string_view name, int64_t least);

}  // namespace lanewise

#endif  // LANEWISE_OPSET_ONNX_WINDOW_WINDOW_ATTRIBUTES_H_
