#include "dispatch/movement/scatter.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <functional>

#include "core/memory.h"
#include "dispatch/elementwise/block_caster.h"
#include "dispatch/interruption.h"
#include "dispatch/movement/copy.h"

namespace lanewise {
namespace {

// The worst cost of reaching a slice at a random place.
constexpr size_t kRandomAccessWork = 500;
// The elements of a slice that are converted and accumulated at a time.
constexpr size_t kScatterBlock = 256;

// The kernel that combines an element with an update, or null for kNone.
ElementwiseFn ScatterKernel(const KernelTable& kernels, ScatterReduction reduction,
                            ElementType type) {
  if (reduction == ScatterReduction::kNone) return nullptr;
  using Names = std::array<std::string_view, 4>;
  const Names names = type == ElementType::kBool ? Names{"Or", "And", "Or", "And"}
                                                 : Names{"Add", "Mul", "Max", "Min"};
  return kernels.FindElementwise(names[static_cast<size_t>(reduction) - 1], type);
}

// Applies each update straight to the data, with `combine` or else by copying.
void ScatterInOrder(ElementwiseFn combine, std::span<const int64_t> targets, const Tensor& updates,
                    Tensor& data) {
  constexpr size_t kLongestRun = size_t{1} << 20;
  const size_t size = ElementSize(data.type());
  const size_t length = updates.size() / targets.size();
  WorkMeter meter;
  for (size_t start = 0; start < length; start += kLongestRun) {
    const size_t count = std::min(kLongestRun, length - start);
    const size_t work_each = kRandomAccessWork + count * kUncachedWork;
    const size_t batch = kWorkBetweenChecks / 4 / work_each;
    void* slices = AddBytes(data.mutable_data(), start * size);
    for (size_t first = 0; first < targets.size(); first += batch) {
      const std::span some = targets.subspan(first, std::min(batch, targets.size() - first));
      WithKnownSize(count * size, [=, &updates, stride = length * size](auto bytes) {
        size_t offset = first * stride + start * size;
        const void* source = updates.data();
        for (const int64_t target : some) {
          void* slice = AddBytes(slices, static_cast<size_t>(target) * stride);
          if (combine != nullptr) {
            combine({{slice, AddBytes(source, offset)}, slice, count, 0, {}});
          } else {
            std::memcpy(slice, AddBytes(source, offset), bytes);
          }
          offset += stride;
        }
      });
      meter.Add(some.size() * work_each);
    }
  }
}

// The same for slices of a few elements, where a call of a kernel would cost more than its work.
template <typename T, class Combine>
void ScatterScalars(std::span<const int64_t> targets, const Tensor& updates, Tensor& data,
                    const Combine& combine) {
  const size_t length = updates.size() / targets.size();
  const auto* next = static_cast<const T*>(updates.data());
  auto* slices = static_cast<T*>(data.mutable_data());
  ForEachWithChecks(targets.size(), [&](size_t update) {
    T* slice = slices + static_cast<size_t>(targets[update]) * length;
    for (size_t i = 0; i < length; ++i) slice[i] = combine(slice[i], *next++);
  });
}

// Wrapping is the type in which T adds and multiplies.
template <typename T, typename Wrapping = T>
void ScatterScalars(ScatterReduction reduction, std::span<const int64_t> targets,
                    const Tensor& updates, Tensor& data) {
  if (reduction == ScatterReduction::kAdd)
    return ScatterScalars<Wrapping>(targets, updates, data, std::plus());
  if (reduction == ScatterReduction::kMul)
    return ScatterScalars<Wrapping>(targets, updates, data, std::multiplies());
  ScatterScalars<T>(targets, updates, data,
                    [is_max = reduction == ScatterReduction::kMax](T a, T b) {
                      // As in Max and Min, NaN propagates and -0 is less than +0.
                      if (std::isunordered(a, b)) return std::isnan(a) ? a : b;
                      if (a == b) return std::signbit(a) == is_max ? b : a;
                      return is_max ? std::max(a, b) : std::min(a, b);
                    });
}

// For each distinct target, a linked list of its updates in their order.
class UpdateLists {
 public:
  static constexpr int64_t kEnd = -1;

  UpdateLists(Device& device, std::span<const int64_t> targets, size_t slice_count)
      : next_(device.cache().Allocate(ElementType::kInt64, {std::ssize(targets)})) {
    // The heads are a hash table with linear probing, which is at most half full.
    const size_t slots = std::bit_ceil(2 * std::min(targets.size(), slice_count));
    device.cache().Allocate(heads_, ElementType::kInt64, {static_cast<int64_t>(slots)});
    Fill(device, &kEnd, heads_);
    int64_t* heads = heads_.mutable_values<int64_t>().data();
    int64_t* next = next_.mutable_values<int64_t>().data();
    const int shift = 64 - std::countr_zero(slots);
    WorkMeter meter;
    for (size_t update = targets.size(); update-- > 0;) {
      constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
      size_t slot = static_cast<uint64_t>(targets[update]) * kGoldenRatio >> shift;
      for (;; slot = (slot + 1) & (slots - 1)) {
        meter.Add(2 * kRandomAccessWork);
        if (heads[slot] == kEnd || targets[static_cast<size_t>(heads[slot])] == targets[update])
          break;
      }
      next[update] = std::exchange(heads[slot], static_cast<int64_t>(update));
    }
  }

  // The first update of each list, among entries of kEnd.
  std::span<const int64_t> heads() const { return heads_.values<int64_t>(); }
  int64_t After(int64_t update) const { return static_cast<const int64_t*>(next_.data())[update]; }

 private:
  Tensor heads_;
  Tensor next_;
};

// An accumulator combines blocks of its type Term. Start takes the data's block, Add takes an
// update's, and Finish leaves the results in the block that Start was given.
struct KernelAccumulator {
  using Term = float;

  void Start(Term* block, size_t) { totals = block; }
  void Add(const Term* terms, size_t count) const {
    combine({{totals, terms}, totals, count, 0, {}});
  }
  static void Finish(Term*, size_t) {}

  ElementwiseFn combine;
  Term* totals = nullptr;
};

// The sum for a mean of int64 or uint64.
template <typename T>
struct MeanSum {
  static MeanSum Of(T term) { return {term}; }
  void Add(T term) { sum += term; }
  T Over(int64_t count) const { return static_cast<T>(sum / count - (sum % count < 0 ? 1 : 0)); }

  __int128_t sum;
};

template <>
struct MeanSum<double> {
  static MeanSum Of(double term) { return {term, 0.0 + term * 0x1p-64}; }
  void Add(double term) {
    sum += term;
    scaled_sum += term * 0x1p-64;
  }
  double Over(int64_t count) const {
    const auto divisor = static_cast<double>(count);
    return std::isfinite(sum) ? sum / divisor : scaled_sum / divisor * 0x1p64;
  }

  double sum;
  // Serves where the plain sum overflows.
  double scaled_sum;
};

template <typename T>
struct MeanAccumulator {
  using Term = T;

  void Start(const T* block, size_t count) {
    std::transform(block, block + count, sums.begin(), MeanSum<T>::Of);
    term_count = 1;
  }
  void Add(const T* terms, size_t count) {
    for (size_t i = 0; i < count; ++i) sums[i].Add(terms[i]);
    ++term_count;
  }
  void Finish(T* block, size_t count) const {
    for (size_t i = 0; i < count; ++i) block[i] = sums[i].Over(term_count);
  }

  std::array<MeanSum<T>, kScatterBlock> sums;
  int64_t term_count;
};

// Takes one target at a time, so that its elements stay in a wider type through all its updates.
template <class Accumulator>
void ScatterByTarget(Device& device, Accumulator accumulator, std::span<const int64_t> targets,
                     const Tensor& updates, Tensor& data) {
  using Term = typename Accumulator::Term;
  const size_t size = ElementSize(data.type());
  const size_t length = updates.size() / targets.size();
  const BlockCaster widen(device.kernels(), data.type(), ElementTypeOf<Term>());
  const BlockCaster narrow(device.kernels(), ElementTypeOf<Term>(), data.type());
  const UpdateLists lists(device, targets, data.size() / length);
  Term totals[kScatterBlock];
  Term terms[kScatterBlock];
  WorkMeter meter;
  for (const int64_t head : lists.heads()) {
    if (head == UpdateLists::kEnd) continue;
    const auto target = static_cast<size_t>(targets[static_cast<size_t>(head)]);
    for (size_t start = 0; start < length; start += kScatterBlock) {
      const size_t count = std::min(kScatterBlock, length - start);
      void* block = AddBytes(data.mutable_data(), (target * length + start) * size);
      widen(block, count, totals);
      accumulator.Start(totals, count);
      for (int64_t update = head; update != UpdateLists::kEnd; update = lists.After(update)) {
        widen(AddBytes(updates.data(), (static_cast<size_t>(update) * length + start) * size),
              count, terms);
        accumulator.Add(terms, count);
        meter.Add(4 * (kRandomAccessWork + count * kUncachedWork));
      }
      accumulator.Finish(totals, count);
      narrow(totals, count, block);
    }
  }
}

void CastElements(Device& device, const Tensor& from, Tensor& to) {
  const BlockCaster cast(device.kernels(), from.type(), to.type());
  ParallelForWithChecks(device, from.size(), 1, kUncachedWork, [&](size_t begin, size_t end) {
    cast(AddBytes(from.data(), begin * ElementSize(from.type())), end - begin,
         AddBytes(to.mutable_data(), begin * ElementSize(to.type())));
  });
}

}  // namespace

void Scatter(Device& device, ScatterReduction reduction, std::span<const int64_t> targets,
             const Tensor& updates, Tensor& data) {
  if (updates.size() == 0) return;
  const ElementType type = data.type();
  const auto by_target = [&](auto accumulator) {
    ScatterByTarget(device, accumulator, targets, updates, data);
  };
  if (reduction == ScatterReduction::kMean) {
    if (kFloatTypes.contains(type)) return by_target(MeanAccumulator<double>());
    if (type == ElementType::kUint64) return by_target(MeanAccumulator<uint64_t>());
    return by_target(MeanAccumulator<int64_t>());
  }
  if (reduction != ScatterReduction::kNone && updates.size() <= 4 * targets.size()) {
    if (type == ElementType::kFloat32)
      return ScatterScalars<float>(reduction, targets, updates, data);
    if (type == ElementType::kFloat64)
      return ScatterScalars<double>(reduction, targets, updates, data);
    if (type == ElementType::kInt32)
      return ScatterScalars<int32_t, uint32_t>(reduction, targets, updates, data);
    if (type == ElementType::kInt64)
      return ScatterScalars<int64_t, uint64_t>(reduction, targets, updates, data);
  }
  const ElementwiseFn combine = ScatterKernel(device.kernels(), reduction, ComputeType(type));
  if (combine == nullptr || !kHalfTypes.contains(type))
    return ScatterInOrder(combine, targets, updates, data);
  // UpdateLists takes up to 40 bytes for each update. Float32 copies that are no larger are faster.
  if (data.size() + updates.size() > 10 * targets.size())
    return by_target(KernelAccumulator{combine});
  Tensor totals = device.cache().Allocate(ElementType::kFloat32, data.shape());
  Tensor terms = device.cache().Allocate(ElementType::kFloat32, updates.shape());
  CastElements(device, data, totals);
  CastElements(device, updates, terms);
  ScatterInOrder(combine, targets, terms, totals);
  CastElements(device, totals, data);
}

}  // namespace lanewise
