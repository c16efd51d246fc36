// How a driver lets a run be stopped in the middle of a long step.
//
// Only the thread that started a run can check for its timeout or cancellation. So a driver either
// hands its threads a bounded amount of work between two checks, with ParallelForWithChecks, or
// works on the calling thread and reports its progress to a Checkpoints object.
//
// Work is in Device's unit of about 0.1 ns. Device::ParallelFor needs the usual cost of an item, to
// decide whether threads pay. Checks need the worst cost: with cache misses, page faults, or inputs
// that take a function's slow path.
#ifndef LANEWISE_DISPATCH_CHECKPOINTS_H_
#define LANEWISE_DISPATCH_CHECKPOINTS_H_

#include <algorithm>
#include <cstddef>

#include "dispatch/device.h"
#include "dispatch/interruption.h"

namespace lanewise {

inline constexpr size_t kWorkBetweenChecks = 500'000'000;

// The worst cost of an element of float32 or so that comes from memory and goes to a new page.
inline constexpr size_t kUncachedWork = 30;

// Throws Error if the run on this thread should stop. Does nothing on a worker thread.
inline void CheckInterruption() {
  if (const Interruption* interruption = Interruption::current()) interruption->Check();
}

// Checks for an interruption whenever kWorkBetweenChecks has been reported.
class Checkpoints {
 public:
  void Advance(size_t worst_work) {
    work_ += worst_work;
    if (work_ < kWorkBetweenChecks) [[likely]]
      return;
    work_ = 0;
    CheckInterruption();
  }

 private:
  size_t work_ = 0;
};

// Device::ParallelFor, for items that usually cost `work_each` and at worst `worst_each`. Items
// that are too long to wait for run on the calling thread, where `body` must check by itself.
template <class Body>
void ParallelForWithChecks(Device& device, size_t count, size_t work_each, size_t worst_each,
                           const Body& body) {
  size_t slice = count;
  if (Device::Exceeds(count, worst_each, kWorkBetweenChecks) && Interruption::current()) {
    slice = worst_each > 2 * kWorkBetweenChecks
                ? 1
                : std::max<size_t>(kWorkBetweenChecks / worst_each, 1) * device.threads();
  }
  for (size_t first = 0; first < count; first += slice) {
    if (first != 0) CheckInterruption();
    device.ParallelFor(std::min(slice, count - first), work_each,
                       [&](size_t begin, size_t end) { body(first + begin, first + end); });
  }
}

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_CHECKPOINTS_H_
