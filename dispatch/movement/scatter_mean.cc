#include "dispatch/movement/scatter_mean.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "core/memory.h"
#include "dispatch/elementwise/elementwise.h"
#include "dispatch/movement/copy.h"

namespace lanewise {
namespace {

// Of int64 or uint64.
template <typename T>
class RunningMean {
 public:
  void Add(T term) { sum_ += term; }
  T Over(int64_t count) const { return static_cast<T>(sum_ / count - (sum_ % count < 0 ? 1 : 0)); }

 private:
  __int128_t sum_ = 0;
};

template <>
class RunningMean<double> {
 public:
  void Add(double term) {
    sum_ += term;
    scaled_sum_ += term * 0x1p-64;
  }
  double Over(int64_t count) const {
    const auto divisor = static_cast<double>(count);
    return std::isfinite(sum_) ? sum_ / divisor : scaled_sum_ / divisor * 0x1p64;
  }

 private:
  double sum_ = -0.0;
  // Serves where the plain sum overflows.
  double scaled_sum_ = 0;
};

// `order` lists the updates by target, and `slices` holds each distinct target's elements.
template <typename T>
void AverageInto(std::span<const int64_t> targets, std::span<const int64_t> order,
                 const Tensor& updates, Tensor& slices) {
  const size_t length = updates.size() / targets.size();
  const T* terms = updates.values<T>().data();
  T* element = slices.mutable_values<T>().data();
  while (!order.empty()) {
    const std::span group(order.begin(), std::ranges::find_if(order, [&](int64_t update) {
                            return targets[update] != targets[order[0]];
                          }));
    for (size_t i = 0; i < length; ++i, ++element) {
      RunningMean<T> mean;
      mean.Add(*element);
      for (const int64_t update : group) mean.Add(terms[static_cast<size_t>(update) * length + i]);
      *element = mean.Over(std::ssize(group) + 1);
    }
    order = order.subspan(group.size());
  }
}

}  // namespace

void ScatterMean(Device& device, std::span<const int64_t> targets, const Tensor& updates,
                 Tensor& data) {
  using enum ElementType;
  if (updates.size() == 0) return;
  const size_t length = updates.size() / targets.size();
  Tensor lists = device.cache().Allocate(kInt64, {2, std::ssize(targets)});
  const std::span order = lists.mutable_values<int64_t>().first(targets.size());
  std::iota(order.begin(), order.end(), int64_t{0});
  std::ranges::sort(order, {}, [&](int64_t update) { return std::pair(targets[update], update); });
  std::span distinct = lists.mutable_values<int64_t>().last(targets.size());
  std::ranges::transform(order, distinct.begin(), [&](int64_t update) { return targets[update]; });
  distinct = {distinct.begin(), std::unique(distinct.begin(), distinct.end())};

  const ElementType type = data.type();
  const ElementType wide = kFloatTypes.contains(type) ? kFloat64 : type == kUint64 ? type : kInt64;
  Tensor touched =
      device.cache().Allocate(type, {std::ssize(distinct), static_cast<int64_t>(length)});
  GatherSlices(device, data, {1, data.size() / length, length},
               Tensor::Borrow({std::ssize(distinct)}, distinct), touched);
  const Converter widen(device.kernels(), type, wide);
  std::array<Tensor, 3> scratch;
  Tensor means = widen(device, touched, scratch[0]);
  const auto average = wide == kFloat64 ? AverageInto<double>
                       : wide == kInt64 ? AverageInto<int64_t>
                                        : AverageInto<uint64_t>;
  average(targets, order, widen(device, updates, scratch[1]), means);

  const Tensor& results = Converter(device.kernels(), wide, type)(device, means, scratch[2]);
  const size_t bytes = length * ElementSize(type);
  for (size_t i = 0; i < distinct.size(); ++i) {
    std::memcpy(AddBytes(data.mutable_data(), static_cast<size_t>(distinct[i]) * bytes),
                AddBytes(results.data(), i * bytes), bytes);
  }
}

}  // namespace lanewise
