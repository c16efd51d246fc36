#ifndef LANEWISE_DISPATCH_EVEN_PARTS_H_
#define LANEWISE_DISPATCH_EVEN_PARTS_H_

#include <algorithm>
#include <cstddef>

#include "core/memory.h"

namespace lanewise {

// Cuts `length` items into at most `most` parts, as evenly as cuts at multiples of `unit` allow.
// No part is empty, unless `length` is 0.
class EvenParts {
 public:
  EvenParts(size_t length, size_t unit = 1, size_t most = 1)
      : length_(length),
        unit_(unit),
        count_(most <= 1 ? 1 : std::clamp<size_t>(NearestUnits(length), 1, most)) {}

  size_t count() const { return count_; }
  size_t Start(size_t part) const { return NearestUnits(length_ * part / count_) * unit_; }
  size_t End(size_t part) const { return part + 1 == count_ ? length_ : Start(part + 1); }

  size_t Longest() const {
    if (count_ == 1) return length_;
    // The parts before the last differ by one unit at most.
    const size_t last = Start(count_ - 1);
    return std::max(RoundUp(DivideUp(last, count_ - 1), unit_), length_ - last);
  }

 private:
  size_t NearestUnits(size_t items) const { return (items + unit_ / 2) / unit_; }

  size_t length_;
  size_t unit_;
  size_t count_;
};

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_EVEN_PARTS_H_
