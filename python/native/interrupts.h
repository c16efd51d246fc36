#ifndef LANEWISE_PYTHON_NATIVE_INTERRUPTS_H_
#define LANEWISE_PYTHON_NATIVE_INTERRUPTS_H_

#include <nanobind/nanobind.h>
#include <ctime>
#include <optional>
#include <utility>

#include "lanewise/run_options.h"
#include "python/native/gil.h"
#include "python/native/thread_exit.h"

namespace lanewise::python {

// Lets Ctrl-C, and the `terminate` and `timeout` of a RunOptions, stop a run that may have released
// the GIL, and releases the GIL if a run that kept it turns out long. Made and destroyed with the
// GIL held.
class Interrupts {
 public:
  Interrupts(Gil& gil, nanobind::handle run_options) : gil_(gil), run_options_(run_options) {
    options_.is_cancelled = [this] { return IsCancelled(); };
    if (run_options.is_none()) return;
    const nanobind::object timeout = Setting("timeout");
    if (!timeout.is_none()) {
      options_.deadline = DeadlineAfter(
          HangOnThreadExit([&] { return static_cast<double>(nanobind::float_(timeout)); }));
    }
    terminated_ = Setting("terminate").is(Py_True);
  }
  Interrupts(const Interrupts&) = delete;
  Interrupts& operator=(const Interrupts&) = delete;
  ~Interrupts() = default;

  const RunOptions& options() const { return options_; }

  // Call after a run has failed. If a signal handler's exception stopped it, raises that.
  void RaisePending() {
    if (raised_) throw std::move(*raised_);
  }

 private:
  // Taking the GIL can last a whole switch interval, so it is done seldom.
  static constexpr int64_t kPollMilliseconds = 100;
  // Python's default switch interval.
  static constexpr int64_t kMostHeldMilliseconds = 5;

  // The coarse clock costs a fifth of the fine one, which matters to a model of tiny steps.
  static int64_t Milliseconds() {
    timespec now{};
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
  }

  // An attribute of the RunOptions, which may be ONNX Runtime's or None. None if it has no such
  // one.
  nanobind::object Setting(const char* name) const {
    if (run_options_.is_none()) return nanobind::none();
    PyObject* value =
        HangOnThreadExit([&] { return PyObject_GetAttrString(run_options_.ptr(), name); });
    if (value != nullptr) return nanobind::steal(value);
    PyErr_Clear();
    return nanobind::none();
  }

  bool IsCancelled() {
    if (terminated_) return true;
    const int64_t now = Milliseconds();
    if (last_poll_ < 0) last_poll_ = now;
    if (now - last_poll_ < kMostHeldMilliseconds) return false;
    if (now - last_poll_ >= kPollMilliseconds) {
      last_poll_ = now;
      gil_.Acquire();
      if (HangOnThreadExit([] { return PyErr_CheckSignals(); }) != 0) raised_.emplace();
      terminated_ = raised_ || Setting("terminate").is(Py_True);
    }
    gil_.Release();
    return terminated_;
  }

  Gil& gil_;
  nanobind::handle run_options_;
  RunOptions options_;
  // When Python was last asked, or else when the run first asked here. -1 before that.
  int64_t last_poll_ = -1;
  bool terminated_ = false;
  std::optional<nanobind::python_error> raised_;
};

}  // namespace lanewise::python

#endif  // LANEWISE_PYTHON_NATIVE_INTERRUPTS_H_
