// The step of linear attention, and the causal convolution. recurrence_kernels.h defines them.

#include <cstddef>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/attention/recurrence.cc"
#include "kernels/foreach_target_but_sse4.h"

#include "kernels/attention/recurrence_kernels.h"
#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {

namespace {

using D = ScalableTag<float>;
using V = Vec<D>;

// Two vectors of neighbouring columns. If kPartial, only the first `count` columns exist.
template <bool kPartial>
class ColumnPair {
 public:
  ColumnPair(size_t first, size_t count)
      : first_(first), low_count_(HWY_MIN(count, Lanes(D()))), high_count_(count - low_count_) {}

  HWY_INLINE V Low(const float* row) const { return Read(row + first_, low_count_); }
  HWY_INLINE V High(const float* row) const { return Read(row + second(), high_count_); }

  HWY_INLINE void Write(V low, V high, float* row) const {
    if constexpr (kPartial) {
      StorePartial(low, D(), row + first_, low_count_);
      StorePartial(high, D(), row + second(), high_count_);
    } else {
      StoreU(low, D(), row + first_);
      StoreU(high, D(), row + second());
    }
  }

  // Sums over the rows, in four chains. add_row(i, low, high) adds row i's terms to a chain.
  template <class AddRow>
  HWY_INLINE void SumRows(size_t rows, V& low, V& high, const AddRow& add_row) const {
    low = high = Zero(D());
    V low1 = low, high1 = low, low2 = low, high2 = low, low3 = low, high3 = low;
    size_t i = 0;
    for (; i + 4 <= rows; i += 4) {
      add_row(i, low, high);
      add_row(i + 1, low1, high1);
      add_row(i + 2, low2, high2);
      add_row(i + 3, low3, high3);
    }
    HWY_UNROLL(1)
    for (; i < rows; ++i) add_row(i, low, high);
    low = Add(Add(low, low1), Add(low2, low3));
    high = Add(Add(high, high1), Add(high2, high3));
  }

 private:
  HWY_INLINE size_t second() const { return first_ + (kPartial ? low_count_ : Lanes(D())); }

  HWY_INLINE static V Read(const float* from, size_t count) {
    return kPartial ? LoadPartial(D(), Zero(D()), from, count) : LoadU(D(), from);
  }

  size_t first_;
  size_t low_count_;
  size_t high_count_;
};

// The step is passed by value, so that the compiler knows that no store changes it.
template <bool kPartial>
HWY_NOINLINE void StepColumns(const RecurrenceStep s, const ColumnPair<kPartial> pair) {
  const D d;
  V low = Zero(d);
  V high = low;
  // Sums the matrix's rows into `low` and `high`, each row times weight(i).
  const auto weigh_rows = [&](const float* row, size_t stride,
                              const auto& weight) LANEWISE_INLINE_LAMBDA {
    pair.SumRows(s.rows, low, high, [&](size_t i, V& low_sum, V& high_sum) LANEWISE_INLINE_LAMBDA {
      const V factor = weight(i);
      low_sum = MulAdd(factor, pair.Low(row + i * stride), low_sum);
      high_sum = MulAdd(factor, pair.High(row + i * stride), high_sum);
    });
  };
  const auto write_output = [&](size_t head) LANEWISE_INLINE_LAMBDA {
    pair.Write(Mul(low, Set(d, s.scale)), Mul(high, Set(d, s.scale)),
               s.outputs + head * s.output_stride);
  };

  V low_update = pair.Low(s.value);
  V high_update = pair.High(s.value);
  if (s.beta != nullptr) {
    if (s.decays_by_row) {
      weigh_rows(s.state, s.state_stride, [&](size_t i) LANEWISE_INLINE_LAMBDA {
        return Mul(Set(d, s.key[i]), Set(d, s.decay[i]));
      });
    } else {
      weigh_rows(s.state, s.state_stride,
                 [&](size_t i) LANEWISE_INLINE_LAMBDA { return Set(d, s.key[i]); });
    }
    const V common_decay = Set(d, s.decays_by_row ? 1.0f : *s.decay);
    low_update = Mul(Set(d, *s.beta), NegMulAdd(common_decay, low, low_update));
    high_update = Mul(Set(d, *s.beta), NegMulAdd(common_decay, high, high_update));
  }

  // The first query reads each new row while that is still in registers.
  const size_t decay_step = s.decays_by_row ? 1 : 0;
  pair.SumRows(s.rows, low, high, [&](size_t i, V& low_sum, V& high_sum) LANEWISE_INLINE_LAMBDA {
    const float* row = s.state + i * s.state_stride;
    const V decay = Set(d, s.decay[i * decay_step]);
    const V key = Set(d, s.key[i]);
    const V query = Set(d, s.queries[i]);
    const V new_low = MulAdd(key, low_update, Mul(decay, pair.Low(row)));
    const V new_high = MulAdd(key, high_update, Mul(decay, pair.High(row)));
    pair.Write(new_low, new_high, s.next_state + i * s.next_stride);
    low_sum = MulAdd(query, new_low, low_sum);
    high_sum = MulAdd(query, new_high, high_sum);
  });
  write_output(0);

  for (size_t head = 1; head < s.query_count; ++head) {
    const float* query = s.queries + head * s.rows;
    weigh_rows(s.next_state, s.next_stride,
               [&](size_t i) LANEWISE_INLINE_LAMBDA { return Set(d, query[i]); });
    write_output(head);
  }
}

void Step(const RecurrenceStep& step) {
  const size_t width = 2 * Lanes(D());
  size_t first = 0;
  for (; first + width <= step.columns; first += width) StepColumns<false>(step, {first, width});
  if (first < step.columns) StepColumns<true>(step, {first, step.columns - first});
}

template <bool kChannelIsRow, class Pair>
HWY_INLINE void FilterPair(const CausalFilter& f, size_t row, const Pair& pair) {
  const D d;
  const float* samples = f.samples + row * f.sample_stride;
  V low = kChannelIsRow ? Set(d, f.bias[row]) : pair.Low(f.bias);
  V high = kChannelIsRow ? low : pair.High(f.bias);
  for (size_t tap = 0; tap < f.taps; ++tap) {
    const float* weights = f.weights + (kChannelIsRow ? row * f.taps + tap : tap * f.columns);
    const V low_weight = kChannelIsRow ? Set(d, *weights) : pair.Low(weights);
    const V high_weight = kChannelIsRow ? low_weight : pair.High(weights);
    low = MulAdd(low_weight, pair.Low(samples + tap * f.tap_step), low);
    high = MulAdd(high_weight, pair.High(samples + tap * f.tap_step), high);
  }
  pair.Write(low, high, f.output + row * f.columns);
}

template <bool kChannelIsRow>
void Filter(const CausalFilter& filter) {
  const CausalFilter f = filter;
  const size_t width = 2 * Lanes(D());
  for (size_t row = 0; row < f.rows; ++row) {
    size_t first = 0;
    for (; first + width <= f.columns; first += width)
      FilterPair<kChannelIsRow>(f, row, ColumnPair<false>(first, width));
    if (first < f.columns)
      FilterPair<kChannelIsRow>(f, row, ColumnPair<true>(first, f.columns - first));
  }
}

}  // namespace

constinit const RecurrenceKernels kRecurrenceKernels = {Step, Filter<true>, Filter<false>};

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
