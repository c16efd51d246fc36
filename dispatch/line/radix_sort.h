// A stable sort of integer keys with their positions, in time linear in their number.
#ifndef LANEWISE_DISPATCH_LINE_RADIX_SORT_H_
#define LANEWISE_DISPATCH_LINE_RADIX_SORT_H_

#include <bit>
#include <cmath>
#include <cstdint>
#include <span>

#include "dispatch/scratch.h"

namespace lanewise {

struct KeyedPosition {
  uint64_t key;
  size_t position;
};

// A key that orders as the number does. Both zeros are equal, as are all NaNs, which come last.
inline uint64_t SortKeyOf(float x) {
  const auto bits = std::bit_cast<uint32_t>(x + 0.0f);
  return std::isnan(x) ? UINT32_MAX : bits >> 31 != 0 ? 0 - bits : bits | uint32_t{1} << 31;
}
inline uint64_t SortKeyOf(double x) {
  const auto bits = std::bit_cast<uint64_t>(x + 0.0);
  return std::isnan(x) ? UINT64_MAX : bits >> 63 != 0 ? 0 - bits : bits | uint64_t{1} << 63;
}
inline uint64_t SortKeyOf(int64_t x) {
  return static_cast<uint64_t>(x) ^ uint64_t { 1 } << 63;
}
inline uint64_t SortKeyOf(uint64_t x) { return x; }

// Room for items, and for sorting them on the calling thread.
class RadixSorter {
 public:
  RadixSorter(Device& device, size_t capacity)
      : scratch_(device),
        items_(static_cast<KeyedPosition*>(scratch_.Reserve(2 * capacity * sizeof(KeyedPosition)))),
        spare_(items_ + capacity) {}

  KeyedPosition* items() const { return items_; }
  // Sorts the first `count` items by key. They must be in order of position.
  std::span<const KeyedPosition> Sort(size_t count);

 private:
  Scratch scratch_;
  KeyedPosition* items_;
  KeyedPosition* spare_;
};

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_LINE_RADIX_SORT_H_
