#include "dispatch/window/winograd.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <vector>

#include "core/memory.h"
#include "dispatch/even_parts.h"
#include "dispatch/movement/copy.h"
#include "dispatch/product/matmul.h"

namespace lanewise {
namespace {

constexpr ElementType kWinogradType = ElementType::kFloat32;

// The transform of the weights along one axis: for each interpolation point, the factors of the
// three taps. They come from Lagrange's formula, and the last point is infinity.
std::vector<std::array<double, 3>> TapFactors(size_t side) {
  const std::vector<double> points =
      side == 2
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

// Whether the weights count, blur or find edges, as opposed to being trained. Models rely on the
// exact zeros and whole results of such weights, which the transforms would turn into noise.
bool AreHandMade(const Device& device, const Tensor& weights) {
  const size_t length = weights.size() / static_cast<size_t>(weights.shape()[0]);
  std::vector<float> filter(length);
  for (size_t first = 0; first < weights.size(); first += length) {
    const void* stored = AddBytes(weights.data(), first * ElementSize(weights.type()));
    if (weights.type() == kWinogradType) {
      std::copy_n(static_cast<const float*>(stored), length, filter.begin());
    } else {
      BlockCaster(device.kernels(), weights.type(), kWinogradType)(stored, length, filter.data());
    }
    bool is_flat = true;
    for (size_t i = 0; i < length && is_flat; ++i) is_flat = filter[i] == filter[i - i % 9];
    const auto is_whole = [](float weight) { return weight == std::trunc(weight); };
    if (!is_flat && !std::ranges::all_of(filter, is_whole) && !HasFewValues(filter)) return false;
  }
  return true;
}

}  // namespace

bool WinogradFilter::Suits(const Device& device, const Tensor& weights) {
  const Shape& shape = weights.shape();
  const auto fits = [](int64_t channels) {
    return channels >= static_cast<int64_t>(kWinogradChannels);
  };
  return ComputeType(weights.type()) == kWinogradType && shape.rank() == 4 && shape[2] == 3 &&
         shape[3] == 3 && fits(shape[0]) && fits(shape[1]) && !AreHandMade(device, weights);
}

// The larger square has four times as many weights as the direct method. Wide layers meet small
// images, where reading those would cost more than it saves, so they get the smaller square.
WinogradFilter::WinogradFilter(Device& device, const Tensor& weights)
    : inputs_(static_cast<size_t>(weights.shape()[2])),
      outputs_(static_cast<size_t>(weights.shape()[0])),
      side_(inputs_ * outputs_ <= size_t{256} * 256 ? 4 : 2) {
  std::vector<float> factors;
  const std::vector<std::array<double, 3>> line = TapFactors(side_);
  for (const auto& down : line) {
    for (const auto& across : line) {
      for (size_t tap = 0; tap < 9; ++tap)
        factors.push_back(static_cast<float>(down[tap / 3] * across[tap % 3]));
    }
  }
  // One product for each output channel gives [outputs, planes, inputs].
  const size_t planes = factors.size() / 9;
  Tensor transformed =
      device.cache().Allocate(kWinogradType, {static_cast<int64_t>(outputs_ * planes * inputs_)});
  Multiply(device,
           {{kWinogradType, weights.type(), kWinogradType},
            planes,
            9,
            inputs_,
            {factors.data(), 9},
            {weights.data(), inputs_},
            transformed.mutable_data(),
            inputs_},
           {.shape = {static_cast<int64_t>(outputs_)},
            .b_strides = {static_cast<int64_t>(9 * inputs_)}});
  planes_ =
      PackedMatrices(device, PackedMatrices::Use::kConstant,
                     {kWinogradType, {transformed.data(), 1, planes * inputs_}, inputs_, outputs_},
                     planes, [&](size_t plane) { return plane * inputs_; });
}

// One convolution. It takes blocks of squares through three stages: spread, multiply and gather.
class WinogradFilter::Run {
 public:
  Run(const WinogradFilter& filter, Device& device, const Window& window,
      const WinogradSquares& squares, const Tensor& input, const Epilogue& epilogue, Tensor& output)
      : filter_(filter),
        device_(device),
        kernel_(filter.side_ == 2 ? device.kernels().winograd.two_by_two
                                  : device.kernels().winograd.four_by_four),
        height_(window.axes[1]),
        width_(window.axes[2]),
        side_(static_cast<int64_t>(filter.side_)),
        squares_(squares),
        planes_((filter.side_ + 2) * (filter.side_ + 2)),
        input_(input),
        epilogue_(epilogue),
        output_type_(output.type()),
        output_(output.mutable_data()),
        zeros_(device.cache().Allocate(kWinogradType, {static_cast<int64_t>(filter.inputs_)})) {
    Fill(device, nullptr, zeros_);
  }

  // Returns whether all sums were finite.
  bool operator()() {
    const size_t count = squares_.chosen();
    if (count == 0) return true;
    // Each block reads all the weights, so larger weights call for larger blocks.
    const bool has_few_weights = filter_.planes_.byte_size() <= size_t{1} << 20;
    const size_t fewest_blocks = DivideUp(count, has_few_weights ? 24 : 66);
    // Threads take whole blocks, unless those would be too small to repay reading the weights. Then
    // they share each stage of each block, which moves its data between cores twice.
    const size_t threads = device_.threads();
    const bool shares_blocks = has_few_weights || count >= 24 * threads;
    const EvenParts blocks(count, ChooseProductKernel(device_, kWinogradType).tile_rows(),
                           shares_blocks ? RoundUp(fewest_blocks, threads) : fewest_blocks);
    const size_t longest = blocks.Longest();
    const size_t work =
        planes_ * ProductWork(kWinogradType, longest, filter_.inputs_, filter_.outputs_);
    const auto run_blocks = [&](size_t begin, size_t end) {
      Scratch scratch(device_);
      auto* planes = static_cast<float*>(
          scratch.Reserve(kWinogradType, planes_ * (PlaneStride(longest, filter_.inputs_) +
                                                    PlaneStride(longest, filter_.outputs_))));
      WorkMeter meter;
      for (size_t block = begin; block < end; ++block) {
        const size_t first = blocks.Start(block);
        RunBlock(first, blocks.End(block) - first, !shares_blocks, planes);
        meter.Add(work);
      }
    };
    shares_blocks ? device_.ParallelFor(blocks.count(), work, run_blocks)
                  : run_blocks(0, blocks.count());
    return !not_finite_.test();
  }

 private:
  // Planes lie an odd number of cache lines apart, so that they fall in different sets of L1.
  static size_t PlaneStride(size_t squares, size_t channels) {
    return RoundUp(squares * channels, kWinogradChannels) | kWinogradChannels;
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
      Scratch converted(device_);
      for (size_t i = begin; i < end; ++i)
        Spread(squares_[first + i], converted, spread + i * inputs, spread_stride);
    });
    stage(planes_, ProductWork(kWinogradType, count, inputs, outputs),
          [&](size_t begin, size_t end) {
            Multiplier multiplier(device_, kWinogradType);
            for (size_t plane = begin; plane < end; ++plane) {
              multiplier.Run({{kWinogradType, filter_.planes_.type(), kWinogradType},
                              count,
                              inputs,
                              outputs,
                              {spread + plane * spread_stride, inputs},
                              filter_.planes_[plane],
                              sums + plane * sum_stride,
                              outputs});
            }
          });
    stage(count, 4 * planes_ * outputs, [&](size_t begin, size_t end) {
      ResultWriter writer(device_, kWinogradType);
      for (size_t i = begin; i < end; ++i)
        Gather(squares_[first + i], sums + i * outputs, sum_stride, writer);
    });
  }

  void Spread(const WinogradSquares::Square& square, Scratch& converted, float* planes,
              size_t plane_stride) const {
    const size_t channels = filter_.inputs_;
    const int64_t span = side_ + 2;
    const int64_t top = square.lines.first - height_.pad_before;
    const int64_t left = square.columns.first - width_.pad_before;
    const Interval ys = Interval{top, top + span} & Interval{0, height_.input};
    const Interval xs = Interval{left, left + span} & Interval{0, width_.input};
    std::array<const float*, kMostWinogradPlanes> pixels;
    pixels.fill(static_cast<const float*>(zeros_.data()));
    if (ys.size() > 0 && xs.size() > 0) {
      Matrix inside = Matrix{input_.data(), static_cast<size_t>(width_.input) * channels}.From(
          static_cast<size_t>(square.image * height_.input + ys.first),
          static_cast<size_t>(xs.first) * channels, input_.type());
      if (input_.type() != kWinogradType) {
        inside =
            CastMatrix({device_.kernels(), input_.type(), kWinogradType}, inside,
                       static_cast<size_t>(ys.size()), static_cast<size_t>(xs.size()) * channels,
                       converted.Reserve(kWinogradType, planes_ * channels));
      }
      const auto* row = static_cast<const float*>(inside.data);
      for (int64_t y = ys.first; y < ys.last; ++y) {
        for (int64_t x = xs.first; x < xs.last; ++x) {
          pixels[static_cast<size_t>((y - top) * span + x - left)] =
              row + static_cast<size_t>(y - ys.first) * inside.row_stride +
              static_cast<size_t>(x - xs.first) * channels;
        }
      }
    }
    kernel_.spread(pixels.data(), channels, planes, plane_stride);
  }

  void Gather(const WinogradSquares::Square& square, const float* planes, size_t plane_stride,
              ResultWriter& writer) {
    const size_t channels = filter_.outputs_;
    const auto rows = static_cast<size_t>(square.lines.size());
    const auto columns = static_cast<size_t>(square.columns.size());
    const size_t offset =
        static_cast<size_t>((square.image * height_.output + square.lines.first) * width_.output +
                            square.columns.first) *
        channels;
    const ResultWriter::Block block{.type = output_type_,
                                    .data = AddBytes(output_, offset * ElementSize(output_type_)),
                                    .rows = rows,
                                    .columns = columns * channels,
                                    .stride = static_cast<size_t>(width_.output) * channels,
                                    .epilogue = epilogue_.At(offset, 0, output_type_)};
    const ResultWriter::Sums sums = writer.Begin(block);
    if (!kernel_.gather(planes, plane_stride, channels, rows, columns, sums.finishing, sums.stride,
                        static_cast<float*>(sums.data)))
      not_finite_.test_and_set();
    writer.End(block, sums);
  }

  const WinogradFilter& filter_;
  Device& device_;
  const WinogradKernel& kernel_;
  const WindowAxis& height_;
  const WindowAxis& width_;
  int64_t side_;
  const WinogradSquares& squares_;
  size_t planes_;
  const Tensor& input_;
  const Epilogue& epilogue_;
  ElementType output_type_;
  void* output_;
  // A pixel of padding.
  Tensor zeros_;
  std::atomic_flag not_finite_;
};

bool WinogradFilter::Convolve(Device& device, const Window& window, const Tensor& input,
                              const Epilogue& epilogue, Tensor& output,
                              const DirectMethod& direct) const {
  // The choice goes by the size of one image, so that its result does not depend on the batch.
  const auto [shorter, longer] = std::minmax(window.axes[1].output, window.axes[2].output);
  if (shorter < static_cast<int64_t>(side_) ||
      shorter * longer < static_cast<int64_t>(6 * side_ * side_))
    return false;
  WinogradSquares squares(device, window, side_);
  if (is_scaled()) squares.SetAsideUneven(input);
  if (!Run(*this, device, window, squares, input, epilogue, output)()) return false;
  if (squares.chosen() != squares.count()) direct(squares);
  return true;
}

}  // namespace lanewise
