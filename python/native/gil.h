#ifndef LANEWISE_PYTHON_NATIVE_GIL_H_
#define LANEWISE_PYTHON_NATIVE_GIL_H_

#include <nanobind/nanobind.h>

#include <chrono>
#include <optional>
#include <span>
#include <utility>

#include "lanewise/detail/allocation_watcher.h"
#include "python/native/thread_exit.h"

namespace lanewise::python {

// The calling thread's hold on the GIL, which it has when this is made and after it is destroyed.
// Use it in place of nanobind's gil_scoped_release, which aborts in a daemon thread at exit.
class Gil {
 public:
  Gil() = default;
  Gil(const Gil&) = delete;
  Gil& operator=(const Gil&) = delete;
  ~Gil() { Acquire(); }

  bool held() const { return released_ == nullptr; }

  void Release() {
    if (held()) released_ = PyEval_SaveThread();
  }

  void Acquire() {
    if (held()) return;
    released_ = HangOnThreadExit([this] {
      PyEval_RestoreThread(released_);
      return nullptr;
    });
  }

 private:
  PyThreadState* released_ = nullptr;
};

// Releases the GIL for all but tiny runs, since getting it back can take a whole switch interval
// when other threads are busy. A run is expected to be tiny if the last one was, on the same
// shapes. Values can prove that wrong, as through an If or an Expand. The GIL is then released at
// the run's first large allocation, or by Interrupts once the run has lasted a few milliseconds.
class GilPolicy {
 public:
  // `operands` are tensors or views: the inputs, and the outputs that the caller has allocated.
  template <class Operand, class Work>
  void Run(Gil& gil, std::span<const Operand> operands, const Work& work) {
    using Clock = std::chrono::steady_clock;
    constexpr std::chrono::microseconds kTiny{10};
    const uint64_t shapes = HashShapes(operands);
    // Reading the clock is a tenth of the smallest runs, so only some of a series are timed.
    constexpr uint32_t kRunsPerTiming = 8;
    const bool repeats = std::exchange(last_shapes_, shapes) == shapes;
    if (!repeats) runs_ = 0;
    // The first two are timed, as the first is slowed by cold caches.
    const bool is_timed = runs_ < 2 || runs_ % kRunsPerTiming == 0;
    ++runs_;
    // Cleared first, so that a run that throws does not count as tiny.
    std::optional<detail::AllocationWatcher> watcher;
    if (std::exchange(was_tiny_, false) && repeats) {
      watcher.emplace([](void* held) { static_cast<Gil*>(held)->Release(); }, &gil);
    } else {
      gil.Release();
    }
    const Clock::time_point start = is_timed ? Clock::now() : Clock::time_point();
    work();
    const bool was_tiny = is_timed ? Clock::now() - start < kTiny : gil.held();
    gil.Acquire();
    was_tiny_ = was_tiny && last_shapes_ == shapes;
  }

 private:
  template <class Operand>
  static uint64_t HashShapes(std::span<const Operand> operands) {
    uint64_t hash = 1;
    for (const Operand& operand : operands) {
      for (const int64_t dim : operand.shape())
        hash = hash * 0x9E3779B97F4A7C15 + static_cast<uint64_t>(dim);
      hash = ~hash;
    }
    return hash;
  }

  // The hash of the last run's shapes, and how many runs in a row have had them. The GIL guards all
  // three members.
  uint64_t last_shapes_ = 0;
  uint64_t runs_ = 0;
  bool was_tiny_ = false;
};

}  // namespace lanewise::python

#endif  // LANEWISE_PYTHON_NATIVE_GIL_H_
