#include "dispatch/quantized/integer_depthwise.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>
#include <vector>

#include "dispatch/elementwise/block_caster.h"
#include "dispatch/elementwise/elementwise.h"
#include "dispatch/interruption.h"
#include "dispatch/scratch.h"

namespace lanewise {

namespace {

// How one output row is cut into blocks, and where each block's input lies in scratch.
struct DepthwiseLayout {
  DepthwiseLayout(const Window& window, size_t channels, size_t step_depth) {
    // The interleaved input stays in L1, unless that would leave too few pixels for a tile.
    constexpr size_t kMostLanesInScratch = 6 << 10;
    const WindowAxis& width = window.width();
    const auto taps = static_cast<size_t>(width.taps);
    const auto stride = static_cast<size_t>(width.stride);
    const auto dilation = static_cast<size_t>(width.dilation);
    const auto outputs = static_cast<size_t>(width.output);
    bands = DivideUp(window.taps() / taps, step_depth);
    const size_t fitting = kMostLanesInScratch / channels / bands / stride;
    const size_t most = std::max<size_t>(fitting, stride <= 4 ? 8 : 1);
    pixels = std::min(
        RoundUp(DivideUp(outputs, DivideUp(outputs, most)), std::min<size_t>(most, 4)), outputs);

    const size_t reach_of_one_tap = (pixels - 1) * stride + 1;
    runs = dilation > reach_of_one_tap ? taps : 1;
    run_pixels = reach_of_one_tap + (runs == 1 ? (taps - 1) * dilation : 0);
    for (size_t band = 0; band < bands; ++band) {
      for (size_t tap = 0; tap < taps; ++tap)
        step_offsets.push_back(
            (band * runs * run_pixels + tap * (runs == 1 ? dilation : run_pixels)) * channels);
    }
  }

  size_t bands;
  // The most output pixels in a block.
  size_t pixels;
  // Scratch is [bands, runs, run_pixels, channels]. Taps that lie far apart each have their own
  // run.
  size_t runs;
  size_t run_pixels;
  std::vector<size_t> step_offsets;
};

// Interleaves the input of blocks, on one thread.
class RowInterleaver {
 public:
  RowInterleaver(Device& device, const IntegerMethod& method, const Window& window,
                 const DepthwiseLayout& layout, const Tensor& input, size_t channels,
                 uint8_t padding)
      : method_(method),
        window_(window),
        layout_(layout),
        input_(static_cast<const uint8_t*>(input.data())),
        channels_(channels),
        flip_(method.FlipOf(input.type())),
        rows_(layout.bands * method.step_depth),
        scratch_(device) {
    const size_t run = layout.run_pixels * channels;
    const size_t lanes = layout.bands * layout.runs * run + kMostLanes;
    lanes_ = static_cast<int32_t*>(scratch_.Reserve(4 * lanes + run));
    padding_ = static_cast<uint8_t*>(std::memset(lanes_ + lanes, padding, run));
  }

  // Prepares for `count` output rows from `at` on. More than one need a window that allows it.
  void StartRows(const Window::Row& at, size_t count) {
    const WindowAxis& depth = window_.axes[0];
    WindowAxis height = window_.axes[1];
    height.taps += static_cast<int64_t>(count) - 1;
    const Interval planes = depth.TapsOf(at.plane);
    const Interval lines = height.TapsOf(at.line);
    std::ranges::fill(rows_, nullptr);
    for (int64_t plane = planes.first; plane < planes.last; ++plane) {
      for (int64_t line = lines.first; line < lines.last; ++line)
        rows_[static_cast<size_t>(plane * height.taps + line)] =
            input_ + window_.InputPixel(at, plane, line) * channels_;
    }
  }

  // The input of `count` output pixels from `first` on.
  const int32_t* Interleave(size_t first, size_t count) {
    const WindowAxis& width = window_.width();
    const auto length = static_cast<int64_t>(layout_.run_pixels) -
                        static_cast<int64_t>(layout_.pixels - count) * width.stride;
    int32_t* to = lanes_;
    for (size_t band = 0; band < layout_.bands; ++band) {
      for (size_t run = 0; run < layout_.runs; ++run, to += layout_.run_pixels * channels_) {
        const int64_t start =
            width.Position(static_cast<int64_t>(first), static_cast<int64_t>(run));
        const Interval inside = StepsWithin(start, 1, length, width.input);
        Write(nullptr, 0, {0, inside.first}, to);
        Write(&rows_[band * method_.step_depth], start, inside, to);
        Write(nullptr, 0, {inside.last, length}, to);
      }
    }
    return lanes_;
  }

 private:
  // Fills `part` of a run that starts at the column `start`. Rows that are null are padding.
  void Write(const uint8_t* const* rows, int64_t start, Interval part, int32_t* run) const {
    if (part.size() == 0) return;
    std::array<const uint8_t*, 4> sources;
    for (size_t i = 0; i < method_.step_depth; ++i) {
      sources[i] = rows != nullptr && rows[i] != nullptr
                       ? rows[i] + static_cast<size_t>(start + part.first) * channels_
                       : padding_;
    }
    method_.interleave(sources.data(), static_cast<size_t>(part.size()) * channels_, flip_,
                       run + static_cast<size_t>(part.first) * channels_);
  }

  const IntegerMethod& method_;
  const Window& window_;
  const DepthwiseLayout& layout_;
  const uint8_t* input_;
  size_t channels_;
  uint8_t flip_;
  // The input row that each line of taps reads.
  std::vector<const uint8_t*> rows_;
  Scratch scratch_;
  int32_t* lanes_;
  const uint8_t* padding_;
};

}  // namespace

IntegerDepthwiseFilter::IntegerDepthwiseFilter(Device& device, const Tensor& weights,
                                               const Numbers& zero_points)
    : channels_(static_cast<size_t>(weights.shape()[0])) {
  const size_t taps = weights.size() / channels_;
  Tensor widened = device.cache().Allocate(ElementType::kInt16, weights.shape());
  const std::span centred = widened.mutable_values<int16_t>();
  std::vector<int16_t> zeros(std::max<size_t>(zero_points.count, 1));
  const BlockCaster widen(device.kernels(), weights.type(), ElementType::kInt16);
  widen(weights.data(), weights.size(), centred.data());
  widen(zero_points.data, zero_points.count, zeros.data());
  ForEachWithChecks(centred.size(), [&](size_t i) {
    centred[i] = static_cast<int16_t>(centred[i] - zeros[i / taps % zeros.size()]);
  });
  const bool are_bytes =
      std::ranges::all_of(centred, [](int16_t w) { return std::in_range<int8_t>(w); });
  const IntegerKernels& kernels = device.kernels().integer;
  method_ = device.has_dot_products() && are_bytes ? kernels.dot : kernels.wide;

  const auto width = static_cast<size_t>(weights.shape().back());
  const size_t step_depth = method_->step_depth;
  const auto zeroed = [&](size_t count) {
    Tensor list =
        device.cache().Allocate(ElementType::kInt32, {static_cast<int64_t>(count + kMostLanes)});
    std::memset(list.mutable_data(), 0, list.byte_size());
    return list;
  };
  const size_t rows = taps / width;
  lanes_.resize(weights.rank() == 4 && rows % step_depth != 0 ? 2 : 1);
  for (size_t copy = 0; copy < lanes_.size(); ++copy) {
    lanes_[copy] = zeroed(DivideUp(rows, step_depth) * width * channels_);
    ForEachWithChecks(centred.size(), [&](size_t i) {
      const size_t row = i % taps / width + copy;
      const size_t lane = (row / step_depth * width + i % width) * channels_ + i / taps;
      // The low byte comes first.
      std::memcpy(AddBytes(lanes_[copy].mutable_data(),
                           4 * lane + row % step_depth * method_->element_size()),
                  &centred[i], method_->element_size());
    });
  }
  sums_ = zeroed(channels_);
  auto* sums = static_cast<uint32_t*>(sums_.mutable_data());
  ForEachWithChecks(centred.size(),
                    [&](size_t i) { sums[i / taps] += static_cast<uint32_t>(centred[i]); });
}

void IntegerDepthwiseFilter::Convolve(Device& device, const Window& window, const Tensor& input,
                                      const ProductTerms& terms, const Epilogue& epilogue,
                                      Tensor& output) const {
  const DepthwiseLayout layout(window, channels_, method_->step_depth);
  const auto width = static_cast<size_t>(window.width().output);
  const size_t blocks = DivideUp(width, layout.pixels);
  const WindowAxis& height = window.axes[1];
  const auto lines = static_cast<size_t>(height.output);
  const size_t together = height.stride == 1 && height.dilation == 1 ? lanes_.size() : 1;
  const size_t tasks_in_plane = DivideUp(lines, together) * blocks;
  const size_t work =
      together * layout.pixels * RoundUp(channels_, 16) * (layout.step_offsets.size() + 3);
  void* results = output.mutable_data();
  const auto run_tasks = [&](size_t begin, size_t end) {
    RowInterleaver interleaver(device, *method_, window, layout, input, channels_, terms.padding());
    for (size_t task = begin; task < end; ++task) {
      const size_t line = task % tasks_in_plane / blocks * together;
      const size_t row = task / tasks_in_plane * lines + line;
      const size_t rows = std::min(together, lines - line);
      const size_t first = task % blocks * layout.pixels;
      const size_t pixels = std::min(layout.pixels, width - first);
      if (first == 0 || task == begin) interleaver.StartRows(window.OutputRow(row), rows);
      const int32_t* interleaved = interleaver.Interleave(first, pixels);
      for (size_t i = 0; i < rows; ++i) {
        const size_t offset = ((row + i) * width + first) * channels_;
        void* block = AddBytes(results, offset * ElementSize(output.type()));
        method_->depthwise({pixels, channels_, interleaved,
                            static_cast<size_t>(window.width().stride) * channels_,
                            layout.step_offsets, lanes_[i].values<int32_t>().data(), block,
                            terms.FinishingAt(0, offset, epilogue)});
        if (epilogue.activation != nullptr)
          TransformInPlace(device.kernels(), *epilogue.activation, block, pixels * channels_);
      }
    }
  };
  ParallelForWithChecks(device, window.output_rows() / lines * tasks_in_plane, work, 4 * work,
                        run_tasks);
}

}  // namespace lanewise
