// Stopping a run in the middle of a step, on a timeout or a cancellation.
//
// Device::ParallelFor checks between slices of its items. That is enough where each item is short
// and its work is estimated well. Code whose single item can run long counts on a WorkMeter too.
#ifndef LANEWISE_DISPATCH_INTERRUPTION_H_
#define LANEWISE_DISPATCH_INTERRUPTION_H_

#include <chrono>
#include <utility>

#include "core/fail.h"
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
  void Check() const {
    if (options_.is_cancelled && options_.is_cancelled())
      Fail(ErrorCode::kCancelled, "the run was cancelled");
    if (options_.deadline && std::chrono::steady_clock::now() >= *options_.deadline)
      Fail(ErrorCode::kCancelled, "the run passed its deadline");
  }

 private:
  static inline thread_local const Interruption* current_ = nullptr;

  const RunOptions& options_;
  const Interruption* outer_;
};

// Adds up one thread's work, in Device's units, and checks that thread's Interruption after each
// Device::kSliceWork of it.
class WorkMeter {
 public:
  void Add(size_t work) {
    unchecked_ += work;
    if (unchecked_ < Device::kSliceWork) [[likely]]
      return;
    unchecked_ = 0;
    if (const Interruption* interruption = Interruption::current()) interruption->Check();
  }

 private:
  size_t unchecked_ = 0;
};

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_INTERRUPTION_H_
