#include "dispatch/window/separable_pool.h"

#include <algorithm>
#include <array>
#include <limits>

#include "core/type_sets.h"
#include "dispatch/elementwise/block_caster.h"
#include "dispatch/interruption.h"
#include "dispatch/scratch.h"
#include "kernels/window/plane_kernels.h"

namespace lanewise {
namespace {

// The padded rows of a band stay in L1.
constexpr size_t kPoolBandElements = 4096;

// The output pixels of a row that go through both passes together.
int64_t PoolPieceWidth(const WindowAxis& width, size_t channels) {
  const auto fitting = static_cast<int64_t>(kPoolBandElements / channels);
  const int64_t most = std::max(fitting, 4 * width.Span(1)) / width.stride + 1;
  return std::min(most, width.output);
}

// Pools one piece of the width, for any rows, on one thread.
class PiecePooler {
 public:
  PiecePooler(Device& device, Pooling pooling, const Window& window, size_t channels,
              const Tensor& input, void* output)
      : device_(device),
        kernels_(device.kernels()),
        pooling_(pooling),
        window_(window),
        channels_(channels),
        input_(input),
        output_(output),
        type_(ComputeType(input.type())),
        size_(ElementSize(type_)),
        fold_((pooling == Pooling::kMax ? kernels_.plane.maximum
                                        : kernels_.plane.sum)[TypeIndex(type_)]) {}

  // Prepares the scratch and the divisors for these output columns.
  void MoveTo(Interval columns) {
    const WindowAxis& width = window_.width();
    columns_ = columns;
    start_ = width.Position(columns.first, 0);
    const int64_t end = start_ + width.Span(columns.size());
    inside_ = Interval{start_, end} & Interval{0, width.input};
    pitch_ = RoundUp(Elements(end - start_ + 1), 16);
    band_ = DivideUp(kPoolBandElements, pitch_);
    rows_ = scratch_.Reserve(type_, 2 * band_ * pitch_ + Elements(columns.size()));
    divisors_ = AddBytes(rows_, 2 * band_ * pitch_ * size_);
    type_ == ElementType::kFloat32 ? FillConstants<float>() : FillConstants<double>();
  }

  // The rows are numbered through the whole batch.
  void Run(size_t row, size_t last_row) {
    const auto& [depth, height, width] = window_.axes;
    const Interval interior = height.Interior();
    size_t held = 0;
    for (Window::Row at = window_.OutputRow(row); row < last_row;) {
      const bool is_interior = at.line >= interior.first && at.line < interior.last;
      const size_t count = is_interior ? std::min({band_ - held, last_row - row,
                                                   static_cast<size_t>(interior.last - at.line)})
                                       : 1;
      FoldDown(at, held, count);
      if (divides()) {
        std::fill_n(&outer_taps_[held], count,
                    static_cast<double>(depth.CountedTaps(at.plane, counts_padding()) *
                                        height.CountedTaps(at.line, counts_padding())));
      }
      held += count;
      row += count;
      if (held == band_ || row == last_row) {
        FoldAcross(row - held, held);
        held = 0;
      }
      at.line += static_cast<int64_t>(count);
      if (at.line == height.output) at = window_.OutputRow(row);
    }
  }

 private:
  size_t Elements(int64_t pixels) const { return static_cast<size_t>(pixels) * channels_; }
  bool counts_padding() const { return pooling_ == Pooling::kAverageCountingPadding; }
  bool divides() const { return pooling_ == Pooling::kAverage || counts_padding(); }

  template <typename T>
  void FillConstants() {
    const T identity = pooling_ == Pooling::kMax ? -std::numeric_limits<T>::infinity() : 0;
    // The first pass writes all but the padding.
    const size_t before = inside_.size() == 0 ? 0 : Elements(inside_.first - start_);
    for (size_t i = 0; i < band_; ++i) {
      T* row = static_cast<T*>(rows_) + i * pitch_;
      std::fill(std::fill_n(row, before, identity) + Elements(inside_.size()), row + pitch_,
                identity);
    }
    const WindowAxis& width = window_.width();
    const Interval interior = width.Interior();
    for (int64_t x = columns_.first; x < columns_.last && divides(); ++x) {
      const bool is_interior = x >= interior.first && x < interior.last;
      std::fill_n(
          static_cast<T*>(divisors_) + Elements(x - columns_.first), channels_,
          static_cast<T>(is_interior ? width.taps : width.CountedTaps(x, counts_padding())));
    }
  }

  // The first pass, for `count` rows that have the same taps. They follow the `held` rows of the
  // band.
  void FoldDown(const Window::Row& at, size_t held, size_t count) {
    const auto& [depth, height, width] = window_.axes;
    if (inside_.size() == 0) return;
    const Interval planes = depth.TapsOf(at.plane);
    const Interval lines = height.TapsOf(at.line);
    const size_t first =
        window_.InputPixel(at, planes.first, lines.first) * channels_ + Elements(inside_.first);
    const size_t row = Elements(width.input);
    PlaneFold fold{
        .rows = count,
        .length = Elements(inside_.size()),
        .input = AddBytes(input_.data(), first * ElementSize(input_.type())),
        .input_stride = static_cast<size_t>(height.stride) * row,
        .taps = static_cast<size_t>(lines.size()),
        .tap_step = static_cast<size_t>(height.dilation) * row,
        .groups = static_cast<size_t>(planes.size()),
        .group_step = static_cast<size_t>(depth.dilation * height.input) * row,
        .output = AddBytes(rows_, (held * pitch_ + Elements(inside_.first - start_)) * size_),
        .output_stride = pitch_};
    meter_.Add(count * fold.groups * fold.taps * (fold.length + 64));
    if (input_.type() == type_) return fold_(fold);
    // 16-bit floats are widened for one output row at a time.
    const BlockCaster widen(kernels_, input_.type(), type_);
    const size_t plane = fold.taps * fold.length;
    void* wide = converted_.Reserve(type_, fold.groups * plane);
    for (size_t i = 0; i < count; ++i) {
      for (size_t group = 0; group < fold.groups; ++group) {
        const size_t from = i * fold.input_stride + group * fold.group_step;
        widen({AddBytes(fold.input, from * ElementSize(input_.type())), fold.taps, fold.length,
               fold.tap_step},
              AddBytes(wide, group * plane * size_), fold.length);
      }
      fold_({.rows = 1,
             .length = fold.length,
             .input = wide,
             .taps = fold.groups * fold.taps,
             .tap_step = fold.length,
             .output = AddBytes(fold.output, i * pitch_ * size_)});
    }
  }

  // The second pass.
  void FoldAcross(size_t row, size_t count) {
    const WindowAxis& width = window_.width();
    const size_t length = Elements(columns_.size());
    const size_t stride = Elements(width.output);
    void* output =
        AddBytes(output_, (row * stride + Elements(columns_.first)) * ElementSize(input_.type()));
    const bool narrows = input_.type() != type_;
    PlaneFold fold{.rows = count,
                   .length = length,
                   .input = rows_,
                   .input_stride = pitch_,
                   .taps = static_cast<size_t>(width.taps),
                   .tap_step = Elements(width.dilation),
                   .output = narrows ? converted_.Reserve(type_, count * length) : output,
                   .output_stride = narrows ? length : stride};
    meter_.Add(count * pitch_ * fold.taps);
    if (width.stride == 2 && channels_ == 1) {
      fold.step = 2;
    } else if (width.stride != 1) {
      FoldAndThinOut(fold);
    }
    if (divides()) {
      fold.divisors = divisors_;
      fold.factors = outer_taps_.data();
    }
    fold_(fold);
    if (narrows)
      BlockCaster(kernels_, type_, input_.type())({fold.output, count, length, length}, output,
                                                  stride);
  }

  // For a stride that the kernel lacks. Folds into scratch, and leaves `fold` only a copy to make.
  void FoldAndThinOut(PlaneFold& fold) {
    const WindowAxis& width = window_.width();
    const auto pixels = static_cast<size_t>(columns_.size());
    const size_t step = Elements(width.stride);
    void* folded = AddBytes(rows_, band_ * pitch_ * size_);
    if (channels_ == 1 && width.dilation == 1 && step * fold.taps >= 256) {
      // Windows that are long and far apart are each reduced by themselves.
      const Reduction reduction = pooling_ == Pooling::kMax ? Reduction::kMax : Reduction::kSum;
      for (size_t i = 0; i < fold.rows; ++i) {
        kernels_.reduce.For(reduction, type_)
            .each_row({AddBytes(rows_, i * pitch_ * size_), pixels, fold.taps, step},
                      AddBytes(folded, i * pitch_ * size_));
      }
    } else {
      PlaneFold everywhere = fold;
      everywhere.length = (pixels - 1) * step + channels_;
      everywhere.output = folded;
      everywhere.output_stride = pitch_;
      fold_(everywhere);
      for (size_t i = 0; i < fold.rows && pixels > 1; ++i) {
        void* row = AddBytes(folded, i * pitch_ * size_);
        kernels_.movement.copy_runs(
            {AddBytes(row, step * size_), static_cast<ptrdiff_t>(step * size_),
             AddBytes(row, channels_ * size_), static_cast<ptrdiff_t>(channels_ * size_),
             pixels - 1, channels_ * size_});
      }
    }
    fold.input = folded;
    fold.taps = 1;
  }

  Device& device_;
  const KernelTable& kernels_;
  Pooling pooling_;
  const Window& window_;
  size_t channels_;
  const Tensor& input_;
  void* output_;
  ElementType type_;
  size_t size_;
  void (*fold_)(const PlaneFold&);
  Scratch scratch_{device_};
  Scratch converted_{device_};
  WorkMeter meter_;

  Interval columns_{};
  // The input column at which a padded row starts, and those of its columns that are no padding.
  int64_t start_ = 0;
  Interval inside_{};
  // The distance between padded rows, and how many there are.
  size_t pitch_ = 0;
  size_t band_ = 0;
  void* rows_ = nullptr;
  // How many taps along the row each element of the piece counts.
  void* divisors_ = nullptr;
  // How many taps along the other axes each row of the band counts.
  std::array<double, kPoolBandElements / 16> outer_taps_{};
};

}  // namespace

bool PoolSeparably(Device& device, Pooling pooling, const Window& window, const Tensor& input,
                   Tensor& output) {
  if (input.size() == 0 || output.size() == 0) return false;
  const size_t channels = output.size() / window.output_pixels();
  const WindowAxis& width = window.width();
  const auto always_reads = [](const WindowAxis& axis) {
    return axis.dilation <= axis.input && axis.TapsOf(0).size() > 0 &&
           axis.TapsOf(axis.output - 1).size() > 0;
  };
  const int64_t piece = PoolPieceWidth(width, channels);
  // Of one row: its padded length, and the taps of the two passes.
  const double length = static_cast<double>(width.Span(piece)) * static_cast<double>(channels);
  const double outer_taps =
      static_cast<double>(std::min(window.axes[0].taps, window.axes[0].input) *
                          std::min(window.axes[1].taps, window.axes[1].input));
  const double work = length * (outer_taps + static_cast<double>(width.taps));
  if (!always_reads(window.axes[0]) || !always_reads(window.axes[1]) ||
      length * (kHalfTypes.contains(input.type()) ? outer_taps : 1) > 1 << 19 ||
      work > Device::kSliceWork)
    return false;

  const size_t rows = window.output_rows();
  const size_t pieces = DivideUp(static_cast<size_t>(width.output), static_cast<size_t>(piece));
  const double across = static_cast<double>(std::min<int64_t>(width.taps, 16));
  void* results = output.mutable_data();
  device.ParallelFor(pieces * rows, static_cast<size_t>(length * (outer_taps + across) / 2) + 1,
                     [&](size_t begin, size_t end) {
                       PiecePooler pooler(device, pooling, window, channels, input, results);
                       for (size_t number = begin / rows; number * rows < end; ++number) {
                         const int64_t first = static_cast<int64_t>(number) * piece;
                         pooler.MoveTo({first, std::min(first + piece, width.output)});
                         pooler.Run(std::max(begin, number * rows) - number * rows,
                                    std::min(end - number * rows, rows));
                       }
                     });
  return true;
}

}  // namespace lanewise
