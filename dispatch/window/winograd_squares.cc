#include "dispatch/window/winograd_squares.h"

#include <algorithm>

#include "dispatch/interruption.h"
#include "dispatch/product/conversion.h"

namespace lanewise {

WinogradSquares::WinogradSquares(Device& device, const Window& window, size_t side)
    : device_(device),
      window_(window),
      side_(static_cast<int64_t>(side)),
      down_((window.axes[1].output + side_ - 1) / side_),
      across_((window.width().output + side_ - 1) / side_),
      count_(window.batch * static_cast<size_t>(down_ * across_)),
      chosen_(count_) {}

WinogradSquares::Square WinogradSquares::At(size_t index) const {
  const int64_t band = static_cast<int64_t>(index) / across_;
  const int64_t y = band % down_ * side_;
  const int64_t x = static_cast<int64_t>(index) % across_ * side_;
  return {band / down_,
          {y, std::min(y + side_, window_.axes[1].output)},
          {x, std::min(x + side_, window_.width().output)}};
}

void WinogradSquares::SetAsideUneven(const Tensor& input) {
  const size_t pixels = window_.batch * window_.Product(&WindowAxis::input);
  order_ = static_cast<size_t*>(scratch_.Reserve(count_ * sizeof(size_t) + pixels * sizeof(float)));
  auto* energies = reinterpret_cast<float*>(order_ + count_);
  FindEnergies(input, energies);
  chosen_ = 0;
  size_t first_aside = count_;
  ForEachWithChecks(count_, [&](size_t index) {
    order_[IsEven(At(index), energies) ? chosen_++ : --first_aside] = index;
  });
}

// A pixel's energy is the sum of the squares of its channels.
void WinogradSquares::FindEnergies(const Tensor& input, float* energies) const {
  const auto channels = static_cast<size_t>(input.shape().back());
  const auto reduce =
      device_.kernels().reduce.For(Reduction::kSumOfSquares, ElementType::kFloat32).each_row;
  device_.ParallelFor(input.size() / channels, 2 * channels, [&](size_t begin, size_t end) {
    constexpr size_t kBlock = 64;
    RowReader reader(device_);
    for (size_t first = begin; first < end; first += kBlock) {
      reduce(reader.Read(Matrix{input.data(), channels}.From(first, 0, input.type()), input.type(),
                         std::min(kBlock, end - first), channels),
             energies + first);
    }
  });
}

bool WinogradSquares::IsEven(const Square& square, const float* energies) const {
  const WindowAxis& height = window_.axes[1];
  const WindowAxis& width = window_.width();
  const int64_t top = height.Position(square.lines.first, 0);
  const int64_t left = width.Position(square.columns.first, 0);
  const Interval ys = Interval{top, top + side_ + 2} & Interval{0, height.input};
  const Interval xs = Interval{left, left + side_ + 2} & Interval{0, width.input};
  float read[6][6] = {};
  float total = 0;
  for (int64_t y = ys.first; y < ys.last; ++y) {
    float line = 0;
    for (int64_t x = xs.first; x < xs.last; ++x)
      line += read[y - top][x - left] =
          energies[(square.image * height.input + y) * width.input + x];
    total += line;
  }
  if (!(total >= 0x1p-100f && total <= 0x1p100f)) return false;
  // An output of a 2 x 2 square is made from the pixels of its own window alone.
  if (side_ == 2) return true;
  // In trained networks the ratio of the norms is 2 to 4, and the worst error is about a seventh of
  // the bound for each unit of it.
  constexpr float kMostRatio = 5;
  float least = total;
  for (int64_t y = 0; y < square.lines.size(); ++y) {
    float columns[6];
    for (size_t x = 0; x < 6; ++x) columns[x] = read[y][x] + read[y + 1][x] + read[y + 2][x];
    for (int64_t x = 0; x < square.columns.size(); ++x)
      least = std::min(least, columns[x] + columns[x + 1] + columns[x + 2]);
  }
  return total <= kMostRatio * kMostRatio * least;
}

}  // namespace lanewise
