// Stopping a run in the middle of a step, on a timeout or a cancellation.
//
// Device::ParallelFor checks between slices of its items, which it cuts by their usual cost. Where
// the worst cost is far above that, with cache misses, page faults or a function's slow path, use
// ParallelForWithChecks. Code whose single item can run long counts on a WorkMeter too.
#ifndef LANEWISE_DISPATCH_INTERRUPTION_H_
#define LANEWISE_DISPATCH_INTERRUPTION_H_

#include <algorithm>
#include <chrono>
#include <utility>

#include "core/fail.h"
#include "core/memory.h"
#include "dispatch/device.h"
#include "lanewise/run_options.h"

namespace lanewise {

// While an Interruption lives, the work of the thread that made it may be stopped as the options
// ask. The thread holds it, and not the Device, because concurrent runs share a Device.
class Interruption {
 public:
  explicit Interruption(const RunOptions& options)
      : options_(options), outer_(std::exchange(current_, this)) {}
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;
  ~Interruption() { current_ = outer_; }

  // Null if this thread's work cannot be stopped.
  static const Interruption* current() { return current_; }

  const RunOptions& options() const { return options_; }

  // Throws Error with ErrorCode::kCancelled if the run should stop.
  void Check() const { Check(options_); }
  static void Check(const RunOptions& options) {
    if (options.is_cancelled && options.is_cancelled())
      Fail(ErrorCode::kCancelled, "the run was cancelled");
    if (options.deadline && std::chrono::steady_clock::now() >= *options.deadline)
      Fail(ErrorCode::kCancelled, "the run passed its deadline");
  }

 private:
  static inline thread_local const Interruption* current_ = nullptr;

  const RunOptions& options_;
  const Interruption* outer_;
};

// Throws Error if the run on this thread should stop.
inline void CheckInterruption() {
  if (const Interruption* interruption = Interruption::current()) interruption->Check();
}

// The most work at its worst cost that may pass without a check: about 50 ms.
inline constexpr size_t kWorkBetweenChecks = 500'000'000;

// The worst cost of an element of float32 or so that comes from memory and goes to a new page.
inline constexpr size_t kUncachedWork = 30;

// Adds up one thread's work, in Device's units, and checks that thread's Interruption after each
// Device::kSliceWork of it.
class WorkMeter {
 public:
  void Add(size_t work) {
    unchecked_ += work;
    if (unchecked_ < Device::kSliceWork) [[likely]]
      return;
    unchecked_ = 0;
    CheckInterruption();
  }

 private:
  size_t unchecked_ = 0;
};

// Calls body(i) for each i below `count`, in order and on this thread. Each call may take some tens
// of nanoseconds.
template <class Body>
void ForEachWithChecks(size_t count, const Body& body) {
  constexpr size_t kBetweenChecks = size_t{1} << 18;
  for (size_t first = 0; first < count; first += kBetweenChecks) {
    if (first != 0) CheckInterruption();
    const size_t end = std::min(count, first + kBetweenChecks);
    for (size_t i = first; i < end; ++i) body(i);
  }
}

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

// Calls body(first, count) on runs of elements that together make `count`, and that start at
// multiples of 1024. Each element usually costs `work_each`.
template <class Body>
void ParallelForRuns(Device& device, size_t count, size_t work_each, const Body& body) {
  constexpr size_t kUnit = 1024;
  ParallelForWithChecks(device, DivideUp(count, kUnit), kUnit * work_each, kUnit * kUncachedWork,
                        [&](size_t begin, size_t end) {
                          body(begin * kUnit, std::min(end * kUnit, count) - begin * kUnit);
                        });
}

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_INTERRUPTION_H_
