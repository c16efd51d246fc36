#include "dispatch/attention/causal_conv.h"

#include <algorithm>
#include <cstring>

#include "dispatch/interruption.h"
#include "dispatch/product/conversion.h"
#include "kernels/attention/recurrence_kernels.h"

namespace lanewise {
namespace {

// The sizes of a CausalConv, and of the blocks of neighbouring channels that it is cut into.
struct CausalBlocking {
  explicit CausalBlocking(const CausalConv& conv)
      : channels(static_cast<size_t>(conv.input.shape()[1])),
        length(static_cast<size_t>(conv.input.shape()[2])),
        taps(static_cast<size_t>(conv.weights.shape()[2])),
        history((taps - 1) * conv.dilation),
        transposes(length < 16 && history + length <= kBlockSamples / 16),
        // Each piece reads the history again, so it is long enough to repay that.
        piece(std::max(conv.dilation,
                       std::clamp<size_t>((size_t{1} << 26) / taps, 16, kBlockSamples))) {
    const size_t fitting = kBlockSamples / std::max<size_t>(history + length, 1);
    // A transposed block has whole vectors of channels.
    width = transposes ? fitting / 16 * 16 : std::max<size_t>(fitting, 1);
  }

  // The cost of so many samples of output, in Device's units.
  size_t Work(size_t outputs) const { return outputs * (taps + 8); }

  // A block's samples and its output stay in L1.
  static constexpr size_t kBlockSamples = 2048;

  size_t channels;
  size_t length;
  size_t taps;
  size_t history;
  bool transposes;
  // The most positions, and the most channels, in one call of the kernel.
  size_t piece;
  size_t width = 0;
};

// Convolves one block after another. Each thread needs its own.
class CausalFilterer {
 public:
  CausalFilterer(Device& device, const CausalConv& conv, const CausalBlocking& blocking)
      : conv_(conv),
        sizes_(blocking),
        kernels_(device.kernels()),
        type_(conv.input.type()),
        widen_(kernels_, type_, kWide),
        narrow_(kernels_, kWide, type_),
        operands_(device),
        converted_(device) {}

  // Takes `count` channels from `channel` on. `row` is the first one's place in the whole batch.
  void Run(size_t row, size_t channel, size_t count) {
    for (size_t start = 0; start < sizes_.length; start += sizes_.piece)
      FilterPiece(row, channel, count, start, std::min(sizes_.piece, sizes_.length - start));
    ShiftState(row, count);
  }

 private:
  static constexpr ElementType kWide = ElementType::kFloat32;

  // Writes the output at `positions` places from `start` on.
  void FilterPiece(size_t row, size_t channel, size_t count, size_t start, size_t positions) {
    const size_t history = sizes_.history;
    const size_t span = history + positions;
    const size_t room = RoundUp(count, 16);
    const size_t lines = sizes_.transposes ? room : count;
    auto* bias = static_cast<float*>(
        operands_.Reserve(kWide, room + lines * (span + positions + sizes_.taps)));
    float* samples = bias + room;
    float* sums = samples + lines * span;
    float* weights = sums + lines * positions;

    if (conv_.bias != nullptr) {
      widen_(AddBytes(conv_.bias->data(), channel * ElementSize(type_)), count, bias);
    } else {
      std::fill_n(bias, count, 0.0f);
    }
    Read(conv_.weights, channel, count, 0, sizes_.taps, weights, sizes_.taps);
    // The samples that come from the past are followed by those from the input.
    const size_t old = history - std::min(history, start);
    if (conv_.past != nullptr) {
      Read(*conv_.past, row, count, start, old, samples, span);
    } else if (old != 0) {
      std::fill_n(samples, count * span, 0.0f);
    }
    Read(conv_.input, row, count, start + old - history, span - old,
         samples + (sizes_.transposes ? old * count : old), span);

    void* output =
        AddBytes(conv_.output.mutable_data(), (row * sizes_.length + start) * ElementSize(type_));
    // A block of several channels has all their positions, so its output is one run.
    const bool is_in_order = !sizes_.transposes || positions == 1;
    if (is_in_order && type_ == kWide) sums = static_cast<float*>(output);
    if (sizes_.transposes) {
      kernels_.recurrence.filter_columns({positions, count, sizes_.taps, samples, count,
                                          conv_.dilation * count, weights, bias, sums});
    } else {
      kernels_.recurrence.filter_rows(
          {count, positions, sizes_.taps, samples, span, conv_.dilation, weights, bias, sums});
    }
    if (conv_.swish != nullptr) conv_.swish({{sums}, sums, count * positions, 0, {1}});
    if (!is_in_order) {
      float* ordered = type_ == kWide ? static_cast<float*>(output) : samples;
      kernels_.transpose[sizeof(float)]({sums, positions, count, count}, ordered, positions);
      sums = ordered;
    }
    if (sums != output) narrow_(sums, count * positions, output);
    meter_.Add(sizes_.Work(count * positions));
  }

  // Converts some columns of `count` rows along the tensor's last axis. They go to rows that are
  // `stride` apart or, in a transposed block, to the columns of a dense matrix.
  void Read(const Tensor& tensor, size_t row, size_t count, size_t column, size_t columns,
            float* destination, size_t stride) {
    if (columns == 0) return;
    Matrix source =
        Matrix{tensor.data(), static_cast<size_t>(tensor.shape().back())}.From(row, column, type_);
    if (!sizes_.transposes)
      return widen_({source.data, count, columns, source.row_stride}, destination, stride);
    // A transposed block takes whole rows, so a single column is a run.
    if (columns == 1) return widen_(source.data, count, destination);
    if (type_ != kWide)
      source =
          CastMatrix(widen_, source, count, columns, converted_.Reserve(kWide, count * columns));
    kernels_.transpose[sizeof(float)]({source.data, count, columns, source.row_stride}, destination,
                                      count);
  }

  void ShiftState(size_t row, size_t count) const {
    const size_t size = ElementSize(type_);
    const size_t history = sizes_.history;
    if (history == 0) return;
    const size_t fresh = std::min(sizes_.length, history);
    void* present = AddBytes(conv_.present.mutable_data(), row * history * size);
    // One move shifts all rows. What it carries from one row to the next is overwritten below.
    if (const size_t bytes = (count * history - fresh) * size; fresh < history) {
      conv_.past != nullptr
          ? std::memmove(present, AddBytes(conv_.past->data(), (row * history + fresh) * size),
                         bytes)
          : std::memset(present, 0, bytes);
    }
    if (fresh == 0) return;
    CopyMatrix(kernels_, type_,
               Matrix{conv_.input.data(), sizes_.length}.From(row, sizes_.length - fresh, type_),
               count, fresh, AddBytes(present, (history - fresh) * size), history);
  }

  const CausalConv& conv_;
  const CausalBlocking& sizes_;
  const KernelTable& kernels_;
  ElementType type_;
  BlockCaster widen_;
  BlockCaster narrow_;
  WorkMeter meter_;
  Scratch operands_;
  Scratch converted_;
};

}  // namespace

void ConvolveCausally(Device& device, const CausalConv& conv) {
  if (conv.output.size() == 0 && conv.present.size() == 0) return;
  const CausalBlocking sizes(conv);
  const size_t blocks = DivideUp(sizes.channels, sizes.width);
  const size_t work =
      std::min(sizes.width, sizes.channels) * (sizes.Work(sizes.length) + 4 * sizes.history);
  ParallelForWithChecks(device, static_cast<size_t>(conv.input.shape()[0]) * blocks, work, 4 * work,
                        [&](size_t begin, size_t end) {
                          CausalFilterer filterer(device, conv, sizes);
                          for (size_t block = begin; block < end; ++block) {
                            const size_t channel = block % blocks * sizes.width;
                            filterer.Run(block / blocks * sizes.channels + channel, channel,
                                         std::min(sizes.width, sizes.channels - channel));
                          }
                        });
}

}  // namespace lanewise
