// The kernels take pixels with their channels last. An image with them first is transposed whole,
// or region by region if the regions are few.
#include "dispatch/vision/regions.h"

#include <algorithm>
#include <cstring>

#include "dispatch/interruption.h"
#include "dispatch/movement/copy.h"
#include "dispatch/scratch.h"
#include "kernels/vision/vision_kernels.h"

namespace lanewise {
namespace {

struct RegionSizes {
  size_t channels;
  size_t height;
  size_t width;
  size_t bins;
};

// Pools regions on one thread.
template <typename T>
class RegionPooler {
 public:
  RegionPooler(Device& device, const RegionPool& pool, const RegionSizes& sizes)
      : kernels_(device.kernels()),
        pool_(pool),
        sizes_(sizes),
        fold_((pool.takes_maximum ? kernels_.vision.max_pixels
                                  : kernels_.vision.sum_pixels)[TypeIndex(ElementTypeOf<T>())]),
        taps_(device),
        crop_(device),
        bins_(device) {}

  // Returns the region's place in the batch.
  size_t Describe(size_t region) {
    for (BinTaps& axis : axes_) {
      axis.taps.clear();
      axis.ends.clear();
    }
    const auto image = static_cast<size_t>(pool_.describe(region, axes_));
    meter_.Add(100 * (10 + axes_[0].taps.size() + axes_[1].taps.size()));
    return image;
  }

  // The pixels that the described region's taps span along an axis.
  Interval Span(size_t axis) const {
    if (axes_[axis].taps.empty()) return {0, 0};
    const auto [least, most] = std::ranges::minmax(axes_[axis].taps, {}, &BinTaps::Tap::pixel);
    return {least.pixel, most.pixel + 1};
  }

  // `image` has its channels first if `crops` is set.
  void Run(const T* image, bool crops, T* output) {
    const size_t channels = sizes_.channels;
    Interval rows{0, static_cast<int64_t>(sizes_.height)};
    Interval columns{0, static_cast<int64_t>(sizes_.width)};
    if (crops) image = Crop(image, rows = Span(0), columns = Span(1));
    T* bins = pool_.channels_last
                  ? output
                  : static_cast<T*>(bins_.Reserve(sizes_.bins * channels * sizeof(T)));
    T* result = bins;
    for (size_t y = 0; y < axes_[0].ends.size(); ++y) {
      for (size_t x = 0; x < axes_[1].ends.size(); ++x, result += channels) {
        const Taps taps = Pair(TapsOf(0, y), TapsOf(1, x),
                               rows.first * columns.size() + columns.first, columns.size());
        if (taps.taps == 0) std::fill_n(result, channels, 0);
        if (taps.taps != 0) fold_(taps, {image, channels, channels, result, channels});
        meter_.Add((taps.taps + 4) * (channels + 16) * 4);
      }
    }
    if (!pool_.channels_last)
      kernels_.transpose[sizeof(T)]({bins, sizes_.bins, channels, channels}, output, sizes_.bins);
  }

 private:
  using Index = std::conditional_t<sizeof(T) == 4, int32_t, int64_t>;
  using AxisTaps = std::span<const BinTaps::Tap>;

  AxisTaps TapsOf(size_t axis, size_t bin) const {
    const BinTaps& all = axes_[axis];
    return AxisTaps(all.taps).first(all.ends[bin]).subspan(bin == 0 ? 0 : all.ends[bin - 1]);
  }

  Taps Pair(AxisTaps down, AxisTaps across, int64_t origin, int64_t width) {
    const size_t count = down.size() * across.size();
    auto* weights = static_cast<T*>(taps_.Reserve(2 * count * sizeof(T)));
    auto* indices = static_cast<Index*>(AddBytes(static_cast<void*>(weights), count * sizeof(T)));
    const Taps taps{1, count, 1, indices, weights};
    for (const BinTaps::Tap& y : down) {
      for (const BinTaps::Tap& x : across) {
        *indices++ = static_cast<Index>(y.pixel * width + x.pixel - origin);
        *weights++ = static_cast<T>(y.weight * x.weight);
      }
    }
    return taps;
  }

  // Transposes the rows that some tap reads.
  const T* Crop(const T* image, Interval rows, Interval columns) {
    const auto width = static_cast<size_t>(columns.size());
    const size_t row_length = width * sizes_.channels;
    auto* crop =
        static_cast<T*>(crop_.Reserve(static_cast<size_t>(rows.size()) * row_length * sizeof(T)));
    done_.assign(static_cast<size_t>(rows.size()), width == 0);
    for (const BinTaps::Tap& tap : axes_[0].taps) {
      const auto row = static_cast<size_t>(tap.pixel - rows.first);
      if (done_[row]) continue;
      done_[row] = true;
      kernels_.transpose[sizeof(T)](
          {image + static_cast<size_t>(tap.pixel) * sizes_.width + columns.first, sizes_.channels,
           width, sizes_.height * sizes_.width},
          crop + row * row_length, sizes_.channels);
      meter_.Add(row_length * kUncachedWork);
    }
    return crop;
  }

  const KernelTable& kernels_;
  const RegionPool& pool_;
  RegionSizes sizes_;
  void (*fold_)(const Taps&, const PixelFold&);
  std::array<BinTaps, 2> axes_;
  std::vector<bool> done_;
  Scratch taps_;
  Scratch crop_;
  Scratch bins_;
  WorkMeter meter_;
};

template <typename T>
void PoolRegionsAs(Device& device, const RegionPool& pool, const Tensor& image, Tensor& output) {
  const auto dim = [&](size_t axis) { return static_cast<size_t>(image.shape()[axis]); };
  const auto regions = static_cast<size_t>(output.shape()[0]);
  RegionSizes sizes = pool.channels_last ? RegionSizes{dim(3), dim(1), dim(2)}
                                         : RegionSizes{dim(1), dim(2), dim(3)};
  sizes.bins = output.size() / regions / sizes.channels;

  // A crop reads whole cache lines, so it costs as if it were 16 pixels wider.
  bool crops = !pool.channels_last;
  RegionPooler<T> surveyor(device, pool, sizes);
  for (size_t region = 0, cropped = 0; crops && region < regions; ++region) {
    surveyor.Describe(region);
    cropped += static_cast<size_t>(surveyor.Span(0).size() * (surveyor.Span(1).size() + 16));
    crops = cropped < image.size() / sizes.channels;
  }
  const Tensor source = pool.channels_last || crops ? image : Permuted(device, image, {0, 2, 3, 1});
  T* results = output.mutable_values<T>().data();
  device.ParallelFor(
      regions, sizes.bins * (sizes.channels + 32) * 16, [&](size_t begin, size_t end) {
        RegionPooler<T> pooler(device, pool, sizes);
        for (size_t region = begin; region < end; ++region) {
          const T* own =
              source.values<T>().data() + pooler.Describe(region) * (image.size() / dim(0));
          pooler.Run(own, crops, results + region * sizes.bins * sizes.channels);
        }
      });
}

}  // namespace

void PoolRegions(Device& device, const RegionPool& pool, const Tensor& image, Tensor& output) {
  (image.type() == ElementType::kFloat32 ? PoolRegionsAs<float>
                                         : PoolRegionsAs<double>)(device, pool, image, output);
}

}  // namespace lanewise
