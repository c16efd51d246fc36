// The geometry of a window that slides over images, which convolutions and pools share. Images have
// their channels last: [batch, depth, height, width, channels]. Along each axis,
//
//   tap t of output o reads the input at o * stride + t * dilation - pad_before
//
// Terms:
//   pixel        all channels at one place in an image
//   tap          one place in the window
//   row          the pixels along the width, at one place on the other axes
//   plane, line  a place along the depth and along the height, in an image or in the window
#ifndef LANEWISE_DISPATCH_WINDOW_WINDOW_H_
#define LANEWISE_DISPATCH_WINDOW_WINDOW_H_

#include <algorithm>
#include <array>

#include "dispatch/device.h"
#include "lanewise/tensor.h"

namespace lanewise {

// Which of a driver's images have their channels last. The others have them first.
struct ImageOrder {
  bool input_last = true;
  bool output_last = true;

  bool all_last() const { return input_last && output_last; }
};

// An image of fewer dimensions has leading axes of size 1.
struct Window {
  static constexpr size_t kAxes = 3;

  size_t batch = 1;
  std::array<WindowAxis, kAxes> axes{};

  const WindowAxis& width() const { return axes[2]; }
  // The product of one field over all axes.
  size_t Product(int64_t WindowAxis::* field) const {
    return static_cast<size_t>(axes[0].*field * (axes[1].*field) * (axes[2].*field));
  }
  size_t taps() const { return Product(&WindowAxis::taps); }
  size_t output_pixels() const { return batch * Product(&WindowAxis::output); }
  size_t output_rows() const {
    return batch * static_cast<size_t>(axes[0].output * axes[1].output);
  }

  // Whether each output pixel reads just the input pixel at its own place.
  bool is_pointwise() const {
    return std::ranges::all_of(axes, [](const WindowAxis& axis) {
      return axis.taps == 1 && axis.stride == 1 && axis.pad_before == 0 &&
             axis.input == axis.output;
    });
  }

  struct Row {
    int64_t image;
    int64_t plane;
    int64_t line;
  };
  // Where the output row lies that has this number, counting through the whole batch.
  Row OutputRow(size_t index) const {
    const auto row = static_cast<int64_t>(index);
    return {row / axes[1].output / axes[0].output, row / axes[1].output % axes[0].output,
            row % axes[1].output};
  }
  // The number of the first pixel in the input row that these taps of the output `row` read.
  size_t InputPixel(const Row& row, int64_t plane_tap, int64_t line_tap) const {
    const int64_t plane = row.image * axes[0].input + axes[0].Position(row.plane, plane_tap);
    return static_cast<size_t>((plane * axes[1].input + axes[1].Position(row.line, line_tap)) *
                               axes[2].input);
  }
};

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_WINDOW_WINDOW_H_
