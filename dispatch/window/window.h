// Windows that slide over images whose channels are last: [batch, depth, height, width, channels].
#ifndef LANEWISE_DISPATCH_WINDOW_WINDOW_H_
#define LANEWISE_DISPATCH_WINDOW_WINDOW_H_

#include <array>

#include "dispatch/product/matmul.h"

namespace lanewise {

// An image of fewer dimensions has leading axes of size 1.
struct Window {
  static constexpr size_t kAxes = 3;

  size_t batch = 1;
  std::array<WindowAxis, kAxes> axes{};

  const WindowAxis& width() const { return axes[2]; }
  size_t Product(int64_t WindowAxis::* field) const {
    return static_cast<size_t>(axes[0].*field * (axes[1].*field) * (axes[2].*field));
  }
  size_t taps() const { return Product(&WindowAxis::taps); }
  size_t output_pixels() const { return batch * Product(&WindowAxis::output); }
  size_t output_rows() const {
    return batch * static_cast<size_t>(axes[0].output * axes[1].output);
  }

  struct Row {
    int64_t image;
    int64_t plane;
    int64_t line;
  };
  Row OutputRow(size_t index) const {
    const auto row = static_cast<int64_t>(index);
    return {row / axes[1].output / axes[0].output, row / axes[1].output % axes[0].output,
            row % axes[1].output};
  }
  // The first pixel of the input row that those taps of an output row read.
  size_t InputPixel(const Row& row, int64_t plane_tap, int64_t line_tap) const {
    const int64_t plane = row.image * axes[0].input + axes[0].Position(row.plane, plane_tap);
    return static_cast<size_t>((plane * axes[1].input + axes[1].Position(row.line, line_tap)) *
                               axes[2].input);
  }
};

struct SlideOptions {
  // [taps, channels], for a depthwise convolution.
  const void* weights = nullptr;
  Epilogue epilogue{};
  bool counts_padding = false;
};

// Runs one of WindowKernels over the whole output.
void Slide(Device& device, void (*kernel)(const WindowRow&), const Window& window,
           const SlideOptions& options, const Tensor& input, Tensor& output);

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_WINDOW_WINDOW_H_
