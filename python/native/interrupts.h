#ifndef LANEWISE_PYTHON_NATIVE_INTERRUPTS_H_
#define LANEWISE_PYTHON_NATIVE_INTERRUPTS_H_

#include <nanobind/nanobind.h>
#include <ctime>
#include <optional>
#include <utility>

#include "lanewise/run_options.h"

namespace lanewise::python {

// Lets Ctrl-C, and the `terminate` and `timeout` of a RunOptions, stop a run that may have released
// the GIL. Made and finished with the GIL held.
class Interrupts {
 public:
  explicit Interrupts(nanobind::handle run_options) : run_options_(run_options) {
    options_.is_cancelled = [this] { return IsCancelled(); };
    if (run_options.is_none()) return;
    next_poll_ = 0;
    const nanobind::object timeout = nanobind::getattr(run_options, "timeout", nanobind::none());
    if (!timeout.is_none())
      options_.deadline = DeadlineAfter(static_cast<double>(nanobind::float_(timeout)));
  }
  Interrupts(const Interrupts&) = delete;
  Interrupts& operator=(const Interrupts&) = delete;
  ~Interrupts() = default;

  const RunOptions& options() const { return options_; }

  // After a run has failed: raises what a signal's handler did, if that was the cause.
  void RaisePending() {
    if (raised_) throw std::move(*raised_);
  }

 private:
  // Taking the GIL can last a whole switch interval, so it is done seldom.
  static constexpr int64_t kPollMilliseconds = 100;

  // The coarse clock costs a fifth of the fine one, which matters to a model of tiny steps.
  static int64_t Milliseconds() {
    timespec now{};
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
  }

  bool IsCancelled() {
    const int64_t now = Milliseconds();
    if (next_poll_ < 0) next_poll_ = now + kPollMilliseconds;
    if (now < next_poll_) return false;
    next_poll_ = now + kPollMilliseconds;
    const nanobind::gil_scoped_acquire gil;
    // A run that was expected to be tiny has kept the GIL. This gives other threads a turn.
    static_cast<void>(nanobind::gil_scoped_release());
    if (PyErr_CheckSignals() == 0)
      return nanobind::getattr(run_options_, "terminate", Py_False).is(Py_True);
    raised_.emplace();
    return true;
  }

  nanobind::handle run_options_;
  RunOptions options_;
  int64_t next_poll_ = -1;

  std::optional<nanobind::python_error> raised_;
};

}  // namespace lanewise::python

#endif  // LANEWISE_PYTHON_NATIVE_INTERRUPTS_H_
