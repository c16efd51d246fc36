// Pools.
#include <array>
#include <cmath>
#include <vector>

#include "opset/onnx/window/window_attributes.h"
#include "opset/operators.h"
#include "opset/precision.h"

namespace lanewise {
namespace {

// The place in one channel's image of the first tap that holds `maximum`, or -1 if all are padding.
template <typename T>
int64_t PlaceOf(T maximum, const T* image, const Window& window, const std::array<int64_t, 3>& at,
                bool by_columns) {
  const auto& [depth, height, width] = window.axes;
  const std::array taps = {depth.TapsOf(at[0]), height.TapsOf(at[1]), width.TapsOf(at[2])};
  for (int64_t plane = taps[0].first; plane < taps[0].last; ++plane) {
    for (int64_t line = taps[1].first; line < taps[1].last; ++line) {
      for (int64_t column = taps[2].first; column < taps[2].last; ++column) {
        const int64_t z = depth.Position(at[0], plane);
        const int64_t y = height.Position(at[1], line);
        const int64_t x = width.Position(at[2], column);
        const int64_t place = (z * height.input + y) * width.input + x;
        if (image[place] == maximum || std::isnan(image[place]))
          return by_columns ? (x * height.input + y) * depth.input + z : place;
      }
    }
  }
  return -1;
}

template <typename T>
void FindIndices(const Tensor& input, const Tensor& maxima, const Window& window, bool by_columns,
                 Tensor& indices) {
  const auto& [depth, height, width] = window.axes;
  const auto pixels = static_cast<int64_t>(window.Product(&WindowAxis::input));
  const T* maximum = maxima.values<T>().data();
  int64_t i = 0;
  for (int64_t& index : indices.mutable_values<int64_t>()) {
    const int64_t row = i / width.output;
    const int64_t start = row / height.output / depth.output * pixels;
    const int64_t place = PlaceOf(
        maximum[i], input.values<T>().data() + start, window,
        {row / height.output % depth.output, row % height.output, i % width.output}, by_columns);
    index = place < 0 ? place : start + place;
    ++i;
  }
}

struct PoolOptions {
  ByType<void (*)(const WindowRow&)> WindowKernels::* kernels;
  WindowAttributes::Has has;
  bool counts_padding = false;
  bool indexes_by_columns = false;
};

Kernel PreparePool(NodeSetup& node, const PoolOptions& options) {
  node.Require<std::vector<int64_t>>("kernel_shape");
  const ElementType type =
      node.input_type(0) == ElementType::kFloat64 ? ElementType::kFloat64 : ElementType::kFloat32;
  return {[options, attributes = WindowAttributes(node, options.has),
           precision = Precision(node, type), channels_last = node.fusion().channels_last,
           kernel =
               (node.kernels().window.*options.kernels)[TypeIndex(type)]](const KernelCall& call) {
    Device& device = call.device();
    const Shape shape =
        channels_last ? ChannelsFirst(call.input(0).shape()) : call.input(0).shape();
    Window window = attributes.Over(shape, attributes.kernel_shape());
    const Shape result_shape = ImageShape(window, shape[1], shape.rank() - 2);
    const auto slide = [&](const Tensor& image, Tensor& output) {
      Slide(device, kernel, window, {.counts_padding = options.counts_padding}, image, output);
    };
    if (channels_last) return precision.Run(call, ChannelsLast(result_shape), slide);
    Tensor* indices =
        call.output_count() > 1 ? &call.Output(1, ElementType::kInt64, result_shape) : nullptr;
    precision.Run(call, result_shape, [&](const Tensor& input, Tensor& result) {
      // The images of a batch pool like further channels, which fills more lanes.
      window.batch = 1;
      const auto as_one = [](const Shape& images) {
        return WithDim(WithDim(images, 0, 1), 1, images.Product(0, 2));
      };
      Tensor output = result.Reshaped(as_one(result_shape));
      WithChannelsLast(device, input.Reshaped(as_one(shape)), output, slide);
      if (indices != nullptr)
        (input.type() == ElementType::kFloat32
             ? FindIndices<float>
             : FindIndices<double>)(input, result, window, options.indexes_by_columns, *indices);
    });
  }};
}

}  // namespace

Kernel PrepareMaxPool(NodeSetup& node) {
  const int64_t opset = node.opset();
  if (opset < 8 && node.output_count() > 1) FailModel("it has no output Indices before opset 8");
  return PreparePool(node, {&WindowKernels::max_pool,
                            {.dilations = opset >= 10, .ceil_mode = opset >= 10, .overhang = true},
                            false,
                            opset >= 8 && node.Flag("storage_order")});
}

Kernel PrepareAveragePool(NodeSetup& node) {
  return PreparePool(
      node, {&WindowKernels::average_pool,
             {.dilations = node.opset() >= 19, .ceil_mode = node.opset() >= 10, .overhang = true},
             node.Flag("count_include_pad")});
}

}  // namespace lanewise
