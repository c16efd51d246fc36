#include "dispatch/window/winograd.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <vector>

#include "core/memory.h"
#include "dispatch/elementwise/elementwise.h"
#include "dispatch/movement/copy.h"

namespace lanewise {
namespace {

constexpr ElementType kWinogradType = ElementType::kFloat32;

// What each of a line's three taps counts for in each plane: Lagrange's interpolation.
std::vector<std::array<double, 3>> TapFactors(size_t tile) {
  const std::vector<double> points =
      tile == 2
          ? std::vector<double>{0, 1, -1}
          : std::vector<double>{0, kWinogradNear, -kWinogradNear, kWinogradFar, -kWinogradFar};
  std::vector<std::array<double, 3>> factors;
  for (const double point : points) {
    double divisor = 1;
    for (const double other : points) divisor *= other == point ? 1 : point - other;
    factors.push_back({1 / divisor, point / divisor, point * point / divisor});
  }
  factors.push_back({0, 0, 1});
  return factors;
}

bool HasFewValues(std::span<const float> filter) {
  constexpr size_t kFew = 16;
  std::vector<float> seen;
  for (const float weight : filter) {
    if (std::ranges::find(seen, weight) == seen.end()) seen.push_back(weight);
    if (seen.size() > kFew) return false;
  }
  return true;
}

// Weights that count, blur or find edges, as opposed to trained ones. Models rely on their exact
// zeros and whole results, which the transforms would turn into noise.
bool AreHandMade(const Tensor& weights) {
  const std::span all = weights.values<float>();
  const size_t length = all.size() / static_cast<size_t>(weights.shape()[0]);
  for (size_t first = 0; first < all.size(); first += length) {
    const std::span filter = all.subspan(first, length);
    bool is_flat = true;
    for (size_t i = 0; i < length && is_flat; ++i) is_flat = filter[i] == filter[i - i % 9];
    const auto is_whole = [](float weight) { return weight == std::trunc(weight); };
    if (!is_flat && !std::ranges::all_of(filter, is_whole) && !HasFewValues(filter)) return false;
  }
  return true;
}

}  // namespace

bool WinogradFilter::Suits(const Tensor& weights) {
  const Shape& shape = weights.shape();
  const auto fits = [](int64_t channels) {
    return channels >= 32 && channels % kWinogradChannels == 0;
  };
  return weights.type() == kWinogradType && shape.rank() == 4 && shape[2] == 3 && shape[3] == 3 &&
         fits(shape[0]) && fits(shape[1]) && !AreHandMade(weights);
}

// Wide layers meet small images, where reading four times the weights would cost more than it
// saves.
WinogradFilter::WinogradFilter(Device& device, const Tensor& weights)
    : inputs_(static_cast<size_t>(weights.shape()[2])),
      outputs_(static_cast<size_t>(weights.shape()[0])),
      tile_(inputs_ * outputs_ <= size_t{256} * 256 ? 4 : 2) {
  const size_t count = PackedSize(device, kWinogradType, inputs_, outputs_);
  Tensor taps = device.cache().Allocate(kWinogradType, {9, static_cast<int64_t>(count)});
  Fill(device, nullptr, taps);
  for (size_t tap = 0; tap < 9; ++tap) {
    PackMatrix(device, kWinogradType, {&weights.values<float>()[tap * inputs_], 1, 9 * inputs_},
               inputs_, outputs_, &taps.mutable_values<float>()[tap * count]);
  }
  std::vector<float> factors;
  const std::vector<std::array<double, 3>> line = TapFactors(tile_);
  for (const auto& down : line) {
    for (const auto& across : line) {
      for (size_t tap = 0; tap < 9; ++tap)
        factors.push_back(static_cast<float>(down[tap / 3] * across[tap % 3]));
    }
  }
  // Packing only moves elements, so the transform can follow it.
  const size_t planes = factors.size() / 9;
  planes_ = device.weights().Allocate(kWinogradType,
                                      {static_cast<int64_t>(planes), static_cast<int64_t>(count)});
  Multiply(device, {kWinogradType,
                    planes,
                    9,
                    count,
                    {factors.data(), 9},
                    {taps.data(), count},
                    planes_.mutable_data(),
                    count});
}

// Takes blocks of tiles through the three stages.
class WinogradFilter::Run {
 public:
  Run(const WinogradFilter& filter, Device& device, const Window& window, const Tensor& input,
      const Epilogue& epilogue, Tensor& output)
      : filter_(filter),
        device_(device),
        kernel_(filter.tile_ == 2 ? device.kernels().winograd.two_by_two
                                  : device.kernels().winograd.four_by_four),
        height_(window.axes[1]),
        width_(window.axes[2]),
        tile_(static_cast<int64_t>(filter.tile_)),
        down_((height_.output + tile_ - 1) / tile_),
        across_((width_.output + tile_ - 1) / tile_),
        tiles_(window.batch * static_cast<size_t>(down_ * across_)),
        planes_(static_cast<size_t>(filter.planes_.shape()[0])),
        input_(input.values<float>().data()),
        epilogue_(epilogue),
        output_(output.mutable_values<float>().data()),
        zeros_(device.cache().Allocate(kWinogradType, {static_cast<int64_t>(filter.inputs_)})) {
    Fill(device, nullptr, zeros_);
  }

  bool operator()() {
    // Each block reads all the weights, so more of those call for larger blocks.
    const size_t most = filter_.planes_.byte_size() <= size_t{1} << 20 ? 24 : 66;
    const size_t blocks = DivideUp(tiles_, most);
    const size_t block = std::min(tiles_, RoundUp(DivideUp(tiles_, blocks), 6));
    const bool shares_blocks = blocks >= 4 * device_.threads();
    const auto run_blocks = [&](size_t begin, size_t end) {
      Tensor scratch = device_.cache().Allocate(
          kWinogradType, {static_cast<int64_t>(planes_ * (PlaneStride(block, filter_.inputs_) +
                                                          PlaneStride(block, filter_.outputs_)))});
      for (size_t first = begin * block; first < std::min(end * block, tiles_); first += block) {
        RunBlock(first, std::min(block, tiles_ - first), !shares_blocks,
                 scratch.mutable_values<float>().data());
      }
    };
    shares_blocks ? device_.ParallelFor(DivideUp(tiles_, block),
                                        planes_ * ProductWork(kWinogradType, block, filter_.inputs_,
                                                              filter_.outputs_),
                                        run_blocks)
                  : run_blocks(0, blocks);
    return !strayed_.test();
  }

 private:
  // An odd number of cache lines, so that the planes fall in different sets.
  static size_t PlaneStride(size_t tiles, size_t channels) {
    return tiles * channels | kWinogradChannels;
  }

  struct Corner {
    int64_t image;
    int64_t y;
    int64_t x;
  };
  Corner CornerOf(size_t tile) const {
    const auto index = static_cast<int64_t>(tile);
    return {index / across_ / down_, index / across_ % down_ * tile_, index % across_ * tile_};
  }

  void RunBlock(size_t first, size_t count, bool uses_threads, float* spread) {
    const size_t inputs = filter_.inputs_;
    const size_t outputs = filter_.outputs_;
    const size_t spread_stride = PlaneStride(count, inputs);
    const size_t sum_stride = PlaneStride(count, outputs);
    float* sums = spread + planes_ * spread_stride;
    const auto stage = [&](size_t parts, size_t work, const auto& body) {
      uses_threads ? device_.ParallelFor(parts, work, body) : body(size_t{0}, parts);
    };
    stage(count, 4 * planes_ * inputs, [&](size_t begin, size_t end) {
      for (size_t i = begin; i < end; ++i)
        Spread(CornerOf(first + i), spread + i * inputs, spread_stride);
    });
    stage(
        planes_, ProductWork(kWinogradType, count, inputs, outputs), [&](size_t begin, size_t end) {
          Multiplier multiplier(device_, kWinogradType);
          for (size_t plane = begin; plane < end; ++plane) {
            const Matrix weights{
                .data = &filter_.planes_.values<float>()[plane * filter_.planes_.size() / planes_],
                .packed = true};
            multiplier.Run({kWinogradType,
                            count,
                            inputs,
                            outputs,
                            {spread + plane * spread_stride, inputs},
                            weights,
                            sums + plane * sum_stride,
                            outputs});
          }
        });
    stage(count, 4 * planes_ * outputs, [&](size_t begin, size_t end) {
      for (size_t i = begin; i < end; ++i)
        Gather(CornerOf(first + i), sums + i * outputs, sum_stride);
    });
  }

  void Spread(const Corner& corner, float* planes, size_t plane_stride) const {
    std::array<const float*, kMostWinogradPlanes> pixels;
    auto* next = pixels.data();
    for (int64_t y = corner.y - height_.pad_before, rows = tile_ + 2; rows > 0; ++y, --rows) {
      for (int64_t x = corner.x - width_.pad_before, columns = tile_ + 2; columns > 0;
           ++x, --columns) {
        const bool inside = y >= 0 && y < height_.input && x >= 0 && x < width_.input;
        *next++ = inside ? input_ + static_cast<size_t>(
                                        (corner.image * height_.input + y) * width_.input + x) *
                                        filter_.inputs_
                         : static_cast<const float*>(zeros_.data());
      }
    }
    kernel_.spread(pixels.data(), filter_.inputs_, planes, plane_stride);
  }

  void Gather(const Corner& corner, const float* planes, size_t plane_stride) {
    const size_t channels = filter_.outputs_;
    const auto rows = static_cast<size_t>(std::min(tile_, height_.output - corner.y));
    const auto columns = static_cast<size_t>(std::min(tile_, width_.output - corner.x));
    const size_t offset =
        static_cast<size_t>((corner.image * height_.output + corner.y) * width_.output + corner.x) *
        channels;
    const size_t row_stride = static_cast<size_t>(width_.output) * channels;
    if (!kernel_.gather(planes, plane_stride, channels, rows, columns, epilogue_.finishing, offset,
                        row_stride, output_))
      strayed_.test_and_set();
    for (size_t row = 0; row < rows && epilogue_.activation != nullptr; ++row) {
      TransformInPlace(device_.kernels(), *epilogue_.activation,
                       output_ + offset + row * row_stride, columns * channels);
    }
  }

  const WinogradFilter& filter_;
  Device& device_;
  const WinogradKernel& kernel_;
  const WindowAxis& height_;
  const WindowAxis& width_;
  int64_t tile_;
  int64_t down_;
  int64_t across_;
  size_t tiles_;
  size_t planes_;
  const float* input_;
  const Epilogue& epilogue_;
  float* output_;
  Tensor zeros_;
  std::atomic_flag strayed_;
};

bool WinogradFilter::Convolve(Device& device, const Window& window, const Tensor& input,
                              const Epilogue& epilogue, Tensor& output) const {
  // By one image's size, so that its result does not depend on the batch.
  const auto [shorter, longer] = std::minmax(window.axes[1].output, window.axes[2].output);
  if (shorter < static_cast<int64_t>(tile_) ||
      shorter * longer < static_cast<int64_t>(6 * tile_ * tile_))
    return false;
  return Run(*this, device, window, input, epilogue, output)();
}

}  // namespace lanewise
