#include "dispatch/line/radix_sort.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <tuple>
#include <utility>

#include "dispatch/interruption.h"

namespace lanewise {

std::span<const KeyedPosition> RadixSorter::Sort(size_t count) {
  // For fewer items, a comparison sort is quicker than setting up the histograms.
  constexpr size_t kLeastCounted = 96;
  if (count < kLeastCounted) {
    std::sort(items_, items_ + count, [](const KeyedPosition& a, const KeyedPosition& b) {
      return std::tie(a.key, a.position) < std::tie(b.key, b.position);
    });
    return {items_, count};
  }
  // Only the bits in which keys differ are sorted by, from the lowest digit up.
  uint64_t least = UINT64_MAX;
  ForEachWithChecks(count, [&](size_t i) { least = std::min(least, items_[i].key); });
  uint64_t differing = 0;
  ForEachWithChecks(count, [&](size_t i) { differing |= items_[i].key - least; });
  constexpr size_t kMostDigitBits = 11;
  const auto top = static_cast<size_t>(std::bit_width(differing));
  for (auto shift = static_cast<size_t>(std::countr_zero(differing)); shift < top;) {
    const size_t passes = DivideUp(top - shift, count < 4096 ? 8 : kMostDigitBits);
    const size_t bits = DivideUp(top - shift, passes);
    const size_t digits = size_t{1} << bits;
    const KeyedPosition* from = items_;
    KeyedPosition* to = spare_;
    const auto digit_of = [=](size_t i) { return ((from[i].key - least) >> shift) & (digits - 1); };
    std::array<size_t, size_t{1} << kMostDigitBits> starts;
    std::fill_n(starts.begin(), digits, 0);
    ForEachWithChecks(count, [&](size_t i) { ++starts[digit_of(i)]; });
    std::exclusive_scan(starts.begin(), starts.begin() + digits, starts.begin(), size_t{0});
    ForEachWithChecks(count, [&](size_t i) { to[starts[digit_of(i)]++] = from[i]; });
    std::swap(items_, spare_);
    shift += bits;
  }
  return {items_, count};
}

}  // namespace lanewise
