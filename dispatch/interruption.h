#ifndef LANEWISE_DISPATCH_INTERRUPTION_H_
#define LANEWISE_DISPATCH_INTERRUPTION_H_

#include <chrono>
#include <utility>

#include "core/fail.h"
#include "lanewise/run_options.h"

namespace lanewise {

// While it lives, this thread's work may be stopped as the options ask. It is kept by thread since
// a Device is shared between runs.
class Interruption {
 public:
  explicit Interruption(const RunOptions& options)
      : options_(options), outer_(std::exchange(current_, this)) {}
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;
  ~Interruption() { current_ = outer_; }

  static const Interruption* current() { return current_; }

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

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_INTERRUPTION_H_
