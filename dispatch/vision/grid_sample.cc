#include "dispatch/vision/grid_sample.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "dispatch/interruption.h"
#include "dispatch/movement/copy.h"
#include "dispatch/vision/tap_table.h"

namespace lanewise {
namespace {

// sum_planes for one tap of weight 1, on elements of any type.
template <typename Index>
void CopyNearest(const Taps& taps, const PixelFold& fold, size_t element_size) {
  const auto* indices = static_cast<const Index*>(taps.indices);
  WithKnownSize(element_size, [&](auto size) {
    static constexpr uint64_t kZero = 0;
    for (size_t channel = 0; channel < fold.channels; ++channel) {
      const void* plane = AddBytes(fold.image, channel * fold.image_stride * size);
      void* result = AddBytes(fold.result, channel * fold.result_stride * size);
      for (size_t i = 0, points = taps.points; i < points; ++i)
        std::memcpy(
            AddBytes(result, i * size),
            indices[i] < 0 ? &kZero : AddBytes(plane, static_cast<size_t>(indices[i]) * size),
            std::min<size_t>(size, sizeof(kZero)));
    }
  });
}

}  // namespace

void SampleAtGrid(Device& device, const SampledAxis& how, const Tensor& image, const Tensor& grid,
                  Tensor& output) {
  const KernelTable& kernels = device.kernels();
  const Shape& shape = image.shape();
  const size_t axes = shape.rank() - 2;
  const auto all_channels = static_cast<size_t>(shape[0] * shape[1]);
  const size_t pixels = image.size() / all_channels;
  const size_t points = output.size() / all_channels;
  const size_t size = ElementSize(image.type());
  const size_t type = TypeIndex(grid.type());
  const bool copies = how.interpolation == Interpolation::kNearest;
  const size_t taps = size_t{1} << (axes * (TapsPerAxis(how.interpolation) / 2));
  // Gathering one element takes about as long as transposing four.
  const bool moves_channels = !copies && shape[1] >= 6 && 4 * taps * points >= pixels;
  // A point may read any pixel. So that no thread reads what another has transposed, each takes a
  // group of the channels as an image of its own.
  const auto threads_each = static_cast<int64_t>(device.threads()) / shape[0];
  const int64_t groups = moves_channels && threads_each > 1 && shape[1] % 16 == 0
                             ? std::gcd(threads_each, shape[1] / 16)
                             : 1;
  const Shape grouped{shape[0] * groups, shape[1] / groups, static_cast<int64_t>(pixels)};
  const auto batch = static_cast<size_t>(grouped[0]);
  const auto channels = static_cast<size_t>(grouped[1]);
  const Tensor source =
      moves_channels ? Permuted(device, image.Reshaped(grouped), {0, 2, 1}) : image;

  const size_t blocks = DivideUp(points, TapTable::kPoints);
  const size_t work = TapTable::kPoints * taps * (channels + 4) * 4;
  void* results = output.mutable_data();
  ParallelForWithChecks(device, batch * blocks, work, work * 100, [&](size_t begin, size_t end) {
    TapTable table(device, grid.type(), how.interpolation, axes);
    Scratch by_point(device);
    for (size_t task = begin; task < end; ++task) {
      const size_t n = task / blocks;
      const size_t first = task % blocks * TapTable::kPoints;
      const size_t count = std::min(TapTable::kPoints, points - first);
      const size_t coordinate_size = ElementSize(grid.type());
      const size_t first_point = n / static_cast<size_t>(groups) * points + first;
      kernels.transpose[coordinate_size](
          {AddBytes(grid.data(), first_point * axes * coordinate_size), count, axes, axes},
          table.coordinates(0), TapTable::kPoints);
      table.Begin(count);
      for (size_t axis = 0; axis < axes; ++axis)
        table.AddAxis({shape[2 + axis], how.unit, how.interpolation, how.border},
                      table.coordinates(axes - 1 - axis));
      const PixelFold planes{AddBytes(source.data(), n * channels * pixels * size), channels,
                             pixels, AddBytes(results, (n * channels * points + first) * size),
                             points};
      if (copies) {
        (coordinate_size == 4 ? CopyNearest<int32_t> : CopyNearest<int64_t>)(table.taps(), planes,
                                                                             size);
      } else if (moves_channels) {
        void* sums = by_point.Reserve(count * channels * size);
        kernels.vision.sum_pixels[type](table.taps(),
                                        {planes.image, channels, channels, sums, channels});
        kernels.transpose[size]({sums, count, channels, channels}, planes.result, points);
      } else {
        kernels.vision.sum_planes[type](table.taps(), planes);
      }
    }
  });
}

}  // namespace lanewise
