#include "dispatch/attention/linear_attention.h"

#include <algorithm>
#include <utility>

#include "core/memory.h"
#include "dispatch/elementwise/block_caster.h"
#include "dispatch/interruption.h"
#include "dispatch/scratch.h"
#include "kernels/attention/recurrence_kernels.h"

namespace lanewise {
namespace {

// Takes one head after another through all tokens. Each thread needs its own.
class HeadRecurrence {
 public:
  HeadRecurrence(Device& device, const LinearAttention& a)
      : a_(a),
        kernels_(device.kernels()),
        tokens_(LengthOf(a.query, 1)),
        queries_each_(std::max<size_t>(a.query_heads / a.heads, 1)),
        decay_width_(a.decay != nullptr ? LengthOf(*a.decay, 2) / a.heads : 1),
        exp_(a.decay != nullptr ? kernels_.FindElementwise("Exp", kWide) : nullptr),
        widen_(kernels_, a.query.type(), kWide),
        narrow_(kernels_, kWide, a.query.type()),
        widen_state_(kernels_, a.present.type(), kWide),
        narrow_state_(kernels_, kWide, a.present.type()),
        scratch_(device) {
    const size_t span = std::min(tokens_, kSpan);
    const std::pair<float**, size_t> parts[] = {
        {&strips_, a.key_width * RoundUp(a.value_width, kStrip)},
        {&queries_, span * queries_each_ * a.key_width},
        {&keys_, span * a.key_width},
        {&values_, span * a.value_width},
        {&decays_, span * decay_width_},
        {&betas_, span},
        {&outputs_, span * queries_each_ * a.value_width}};
    size_t total = 0;
    for (const auto& [part, count] : parts) total += RoundUp(count, 16);
    auto* next = static_cast<float*>(scratch_.Reserve(kWide, total));
    for (const auto& [part, count] : parts) *part = std::exchange(next, next + RoundUp(count, 16));
    if (a.decay == nullptr) std::fill_n(decays_, span, 1.0f);
  }

  // One token's cost for one column of a state, in Device's units.
  static size_t ColumnWork(const LinearAttention& a) {
    return (a.key_width + 16) * (2 + a.query_heads / a.heads) / 2;
  }

  // `index` counts the heads of all sequences in the batch.
  void Run(size_t index) {
    const size_t head = index % a_.heads;
    const size_t first_row = index / a_.heads * tokens_;
    // The first step reads a float32 state where it lies, and the last one writes it there.
    const bool direct = !widen_state_.changes_bits() && tokens_ != 0;
    if (a_.past == nullptr) {
      std::fill_n(strips_, a_.key_width * RoundUp(a_.value_width, kStrip), 0.0f);
    } else if (!direct) {
      for (size_t column = 0; column < a_.value_width; column += kStrip) {
        widen_state_({AddBytes(a_.past->data(), StateOffset(index, column)), a_.key_width,
                      StripWidth(column), a_.value_width},
                     Strip(column), kStrip);
      }
    }
    for (size_t start = 0; start < tokens_; start += kSpan) {
      const size_t count = std::min(kSpan, tokens_ - start);
      ReadSpan(first_row + start, count, head);
      for (size_t column = 0; column < a_.value_width; column += kStrip) {
        for (size_t t = 0; t < count; ++t) {
          RecurrenceStep step = StepInStrip(t, column);
          const size_t offset = StateOffset(index, column);
          if (direct && start + t == 0 && a_.past != nullptr) {
            step.state = static_cast<const float*>(AddBytes(a_.past->data(), offset));
            step.state_stride = a_.value_width;
          }
          if (direct && start + t + 1 == tokens_) {
            step.next_state = static_cast<float*>(AddBytes(a_.present.mutable_data(), offset));
            step.next_stride = a_.value_width;
          }
          kernels_.recurrence.step(step);
          if (a_.states != nullptr) {
            WriteState(step.next_state, step.next_stride, *a_.states,
                       (first_row + start + t) * a_.heads + head, column);
          }
          meter_.Add(kStrip * column_work_);
        }
      }
      WriteSpan(first_row + start, count, head);
    }
    for (size_t column = 0; !direct && column < a_.value_width; column += kStrip)
      WriteState(Strip(column), kStrip, a_.present, index, column);
  }

 private:
  static constexpr ElementType kWide = ElementType::kFloat32;
  // At the usual key width of 128, a strip takes 16 kB.
  static constexpr size_t kStrip = 32;
  static constexpr size_t kSpan = 32;

  static size_t LengthOf(const Tensor& tensor, size_t axis) {
    return static_cast<size_t>(tensor.shape()[axis]);
  }

  float* Strip(size_t column) const { return strips_ + column * a_.key_width; }
  size_t StripWidth(size_t column) const { return std::min(kStrip, a_.value_width - column); }
  // The bytes before that column of the state numbered `index`, in a tensor of states.
  size_t StateOffset(size_t index, size_t column) const {
    return (index * a_.key_width * a_.value_width + column) * widen_state_.source_element_size();
  }

  // Converts the head's operands for `count` tokens. `row` counts the tokens of the whole batch.
  void ReadSpan(size_t row, size_t count, size_t head) {
    const auto read = [&](const Tensor& tensor, size_t part, size_t width, float* destination) {
      const size_t stride = LengthOf(tensor, 2);
      const size_t offset = (row * stride + part * width) * widen_.source_element_size();
      widen_({AddBytes(tensor.data(), offset), count, width, stride}, destination, width);
    };
    const size_t key_head = head / (a_.heads / a_.key_heads);
    read(a_.query, key_head, queries_each_ * a_.key_width, queries_);
    read(a_.key, key_head, a_.key_width, keys_);
    read(a_.value, head, a_.value_width, values_);
    if (a_.beta != nullptr) read(*a_.beta, LengthOf(*a_.beta, 2) == 1 ? 0 : head, 1, betas_);
    if (a_.decay == nullptr) return;
    read(*a_.decay, head, decay_width_, decays_);
    exp_({{decays_}, decays_, count * decay_width_, 0, {}});
  }

  // The step for token t of the span, from the strip to itself.
  RecurrenceStep StepInStrip(size_t t, size_t column) const {
    return {.rows = a_.key_width,
            .columns = StripWidth(column),
            .state = Strip(column),
            .state_stride = kStrip,
            .next_state = Strip(column),
            .next_stride = kStrip,
            .key = keys_ + t * a_.key_width,
            .value = values_ + t * a_.value_width + column,
            .decay = decays_ + t * decay_width_,
            .decays_by_row = decay_width_ > 1,
            .beta = a_.beta != nullptr ? betas_ + t : nullptr,
            .queries = queries_ + t * queries_each_ * a_.key_width,
            .query_count = queries_each_,
            .scale = a_.scale,
            .outputs = outputs_ + t * queries_each_ * a_.value_width + column,
            .output_stride = a_.value_width};
  }

  void WriteSpan(size_t row, size_t count, size_t head) const {
    const size_t width = queries_each_ * a_.value_width;
    const size_t offset = (row * a_.heads + head) * width * widen_.source_element_size();
    narrow_({outputs_, count, width, width}, AddBytes(a_.output.mutable_data(), offset),
            a_.heads * width);
  }

  void WriteState(const float* strip, size_t stride, Tensor& states, size_t index,
                  size_t column) const {
    narrow_state_({strip, a_.key_width, StripWidth(column), stride},
                  AddBytes(states.mutable_data(), StateOffset(index, column)), a_.value_width);
  }

  const LinearAttention& a_;
  const KernelTable& kernels_;
  size_t tokens_;
  size_t queries_each_;
  size_t decay_width_;
  size_t column_work_ = ColumnWork(a_);
  ElementwiseFn exp_;
  BlockCaster widen_;
  BlockCaster narrow_;
  BlockCaster widen_state_;
  BlockCaster narrow_state_;
  WorkMeter meter_;
  Scratch scratch_;
  // The parts of the scratch memory: the state, strip after strip, and then one span's operands.
  float* strips_ = nullptr;
  float* queries_ = nullptr;
  float* keys_ = nullptr;
  float* values_ = nullptr;
  float* decays_ = nullptr;
  float* betas_ = nullptr;
  float* outputs_ = nullptr;
};

}  // namespace

void AttendLinearly(Device& device, const LinearAttention& attention) {
  const Shape& shape = attention.query.shape();
  // Fetching the state and writing it back cost about as much as four tokens.
  const size_t work = (static_cast<size_t>(shape[1]) + 4) * RoundUp(attention.value_width, 16) *
                      HeadRecurrence::ColumnWork(attention);
  device.ParallelFor(static_cast<size_t>(shape[0]) * attention.heads, work,
                     [&](size_t begin, size_t end) {
                       HeadRecurrence recurrence(device, attention);
                       for (size_t index = begin; index < end; ++index) recurrence.Run(index);
                     });
}

}  // namespace lanewise
