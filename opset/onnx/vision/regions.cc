// RoiAlign and MaxRoiPool. A region is (x1, y1, x2, y2), and positions within it are worked out in
// float64.
#include "dispatch/vision/regions.h"

#include <algorithm>
#include <cmath>

#include "dispatch/elementwise/conversion.h"
#include "dispatch/movement/copy.h"
#include "dispatch/vision/tap_table.h"
#include "opset/schema/axes.h"
#include "opset/schema/definition.h"
#include "opset/schema/image_layout.h"

namespace lanewise {
namespace {

constexpr TypeRelation kRegionPool[] = {
    {relations::kSameElementType, Input(0) | Input(1) | Output(0)},
    {relations::kSameElementType, Input(2), kInt64Type},
};

// Keeps a region's lists of taps small beside the image and the result.
constexpr int64_t kMostBins = 1 << 14;
constexpr int64_t kMostSamplingRatio = 256;

// What both operators do, given their way to find the taps along an axis.
template <class Axis>
class RegionOperator {
 public:
  explicit RegionOperator(NodeSetup& node)
      : axis_(node), scale_(node.Float("spatial_scale", 1)), layout_(node) {
    for (const int64_t bins : axis_.bins) {
      if (bins < 1 || bins > kMostBins)
        FailModel("the output's height and width must be from 1 to ", kMostBins);
    }
  }

  Dims operator()(const ShapeCall& call) const {
    const Dims image =
        RequireDims(call, 0, "X", {kUnknownDim, kUnknownDim, kUnknownDim, kUnknownDim});
    const bool is_listed = call.has_input(2);
    const int64_t regions = RequireDims(call, 1, "rois", {kUnknownDim, is_listed ? 4 : 5})[0];
    if (is_listed) RequireDims(call, 2, "batch_indices", {regions});
    return {regions, image[1], axis_.bins[0], axis_.bins[1]};
  }

  void operator()(const RoutineCall& call) const {
    using enum ElementType;
    Device& device = call.device();
    const Tensor& image = call.input(0);
    const ShapeCall shapes = layout_.InModelOrder(call);
    Tensor& output = call.Output(0, image.type(), layout_.Stored((*this)(shapes)));
    if (output.size() == 0) return;
    const Dims dims = shapes.dims(0);
    if (image.size() == 0) FailArgument("there are regions, but the image ", dims, " is empty");
    const Tensor boxes = ConvertedTo(device, call.input(1), kFloat64);
    const auto columns = static_cast<size_t>(boxes.shape()[1]);
    const bool is_wide = image.type() == kFloat64;
    const auto describe = [&](size_t region, std::array<BinTaps, 2>& taps) {
      const std::span box = boxes.values<double>().subspan(region * columns, columns);
      const double place =
          columns == 5 ? box[0] : static_cast<double>(call.input(2).values<int64_t>()[region]);
      if (!(place >= 0 && place < static_cast<double>(dims[0])))
        FailArgument("region ", region, " names an image outside the batch of ", dims[0]);
      const auto corner = [&](size_t i) {
        const double scaled = box.last(4)[i] * scale_;
        if (!(std::abs(scaled) < 0x1p40))
          FailArgument("region ", region, " has the corner ", scaled, ", which is out of range");
        return is_wide ? scaled : static_cast<float>(scaled);
      };
      for (size_t axis = 0; axis < 2; ++axis)
        axis_.AddTaps(corner(1 - axis), corner(3 - axis), axis_.bins[axis], dims[2 + axis],
                      taps[axis]);
      return static_cast<int64_t>(place);
    };
    const ElementType type =
        is_wide || !IndexesFit(kFloat32, static_cast<size_t>(dims[2] * dims[3])) ? kFloat64
                                                                                 : kFloat32;
    Converter(device.kernels(), type, image.type()).Into(device, output, [&](Tensor& result) {
      PoolRegions(device, {axis_.takes_maximum, layout_.channels_last(), describe},
                  ConvertedTo(device, image, type), result);
    });
  }

 private:
  Axis axis_;
  double scale_;
  ImageLayout layout_;
};

// Each bin is sampled at evenly spaced points, by linear interpolation.
struct AlignedAxis {
  explicit AlignedAxis(NodeSetup& node)
      : bins{node.Int("output_height", 1), node.Int("output_width", 1)},
        takes_maximum(node.Choice("mode", {"avg", "max"}) == 1),
        is_half_pixel(node.opset() >= 16 && node.Choice("coordinate_transformation_mode",
                                                        {"half_pixel", "output_half_pixel"}) == 0),
        ratio(node.Int("sampling_ratio", 0)) {
    if (ratio > kMostSamplingRatio)
      FailUnsupported("a 'sampling_ratio' of ", ratio, " is above the limit of ",
                      kMostSamplingRatio);
    // A maximum keeps a tap for each point, where an average merges those that read one pixel.
    constexpr int64_t kMostPoints = 1 << 16;
    if (takes_maximum && ratio > 0 && std::ranges::max(bins) > kMostPoints / ratio)
      FailUnsupported("its sampled points along an axis are above the limit of ", kMostPoints);
  }

  void AddTaps(double start, double end, int64_t count, int64_t size, BinTaps& all) const {
    const double bin_size =
        (is_half_pixel ? end - start : std::max(end - start, 1.0)) / static_cast<double>(count);
    // The count of samples is rounded as in float32, where exporters' results come from.
    const double samples =
        ratio > 0 ? static_cast<double>(ratio) : std::ceil(static_cast<float>(bin_size));
    const auto limit = static_cast<double>(size);
    for (int64_t bin = 0; bin < count; ++bin) {
      const size_t first_tap = all.taps.size();
      const double origin = start - (is_half_pixel ? 0.5 : 0) + static_cast<double>(bin) * bin_size;
      // Only the samples near the image are visited, however large the region.
      double first = 0;
      double last = samples;
      if (samples > kMostSamplingRatio) {
        first = std::clamp(std::floor((-2 - origin) / bin_size * samples), 0.0, samples);
        last = std::clamp(std::ceil((limit + 1 - origin) / bin_size * samples), 0.0, samples);
      }
      bool misses = first > 0 || last < samples;
      for (auto i = static_cast<int64_t>(first); i < static_cast<int64_t>(last); ++i) {
        const double position = origin + (static_cast<double>(i) + 0.5) * bin_size / samples;
        if (position < -1 || position > limit) {
          misses = true;
          continue;
        }
        const double inside = std::clamp(position, 0.0, limit - 1);
        const auto low = static_cast<int64_t>(inside);
        const double fraction = inside - static_cast<double>(low);
        AddTap({low, 1 - fraction}, samples, first_tap, all.taps);
        AddTap({std::min(low + 1, size - 1), fraction}, samples, first_tap, all.taps);
      }
      // A sample outside the image is 0, which counts for a maximum.
      if (misses && takes_maximum && all.taps.size() != first_tap)
        all.taps.push_back({all.taps.back().pixel, 0});
      all.ends.push_back(all.taps.size());
    }
  }

  // For a mean, neighbouring samples' taps of one pixel are merged.
  void AddTap(BinTaps::Tap tap, double samples, size_t first_tap,
              std::vector<BinTaps::Tap>& taps) const {
    if (takes_maximum) return taps.push_back(tap);
    tap.weight /= samples;
    for (size_t i = taps.size(); i > first_tap && i + 2 > taps.size(); --i) {
      if (taps[i - 1].pixel != tap.pixel) continue;
      taps[i - 1].weight += tap.weight;
      return;
    }
    taps.push_back(tap);
  }

  std::array<int64_t, 2> bins;
  bool takes_maximum;
  bool is_half_pixel;
  int64_t ratio;
};

// Each bin is the whole pixels that it touches, with the region's corners rounded and included.
struct RoundedAxis {
  explicit RoundedAxis(NodeSetup& node) {
    const auto& shape = node.Require<std::vector<int64_t>>("pooled_shape");
    if (shape.size() != 2) FailModel("the attribute 'pooled_shape' must have 2 values");
    bins = {shape[0], shape[1]};
  }

  static void AddTaps(double start, double end, int64_t count, int64_t size, BinTaps& all) {
    const int64_t origin = std::llround(start);
    // The bins' edges are rounded in float32, as they are in PyTorch and ONNX Runtime.
    const float bin_size =
        static_cast<float>(std::max<int64_t>(std::llround(end) - origin + 1, 1)) /
        static_cast<float>(count);
    for (int64_t bin = 0; bin < count; ++bin) {
      const Interval pixels =
          Interval{
              origin + static_cast<int64_t>(std::floor(static_cast<float>(bin) * bin_size)),
              origin + static_cast<int64_t>(std::ceil(static_cast<float>(bin + 1) * bin_size))} &
          Interval{0, size};
      for (int64_t pixel = pixels.first; pixel < pixels.last; ++pixel)
        all.taps.push_back({pixel, 1});
      all.ends.push_back(all.taps.size());
    }
  }

  std::array<int64_t, 2> bins;
  bool takes_maximum = true;
};

}  // namespace

OperatorList RegionPoolOperators() {
  return {
      {{"RoiAlign", kFloatTypes, kRegionPool, {3}},
       kPure.OnImages(),
       Infer<RegionOperator<AlignedAxis>>,
       PrepareAs<RegionOperator<AlignedAxis>>},
      {{"MaxRoiPool", kFloatTypes, kRegionPool, {2}},
       kPure.OnImages(),
       Infer<RegionOperator<RoundedAxis>>,
       PrepareAs<RegionOperator<RoundedAxis>>},
  };
}

}  // namespace lanewise
