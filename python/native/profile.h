#ifndef LANEWISE_PYTHON_NATIVE_PROFILE_H_
#define LANEWISE_PYTHON_NATIVE_PROFILE_H_

#include <nanobind/nanobind.h>

#include <chrono>
#include <vector>

#include "lanewise/run_options.h"
#include "python/native/calls.h"

namespace lanewise::python {

// The times of one run's steps. It needs the GIL only for Report.
class RunProfile {
 public:
  // Returns `options`, changed to record here.
  RunOptions Recording(RunOptions options) {
    options.on_step = [this](const RunOptions::StepReport& report) {
      if (times_.size() < kMostSteps) times_.push_back({report.step, report.start, report.end});
    };
    return options;
  }

  // Calls sink(start, end, steps) with (step, start, end) for each. Times are in the nanoseconds
  // of time.monotonic_ns.
  void Report(nanobind::handle sink) const {
    const int64_t end = Nanoseconds(Clock::now());
    nanobind::list steps;
    for (const Times& times : times_)
      steps.append(
          nanobind::make_tuple(times.step, Nanoseconds(times.start), Nanoseconds(times.end)));
    const nanobind::tuple arguments = nanobind::make_tuple(Nanoseconds(start_), end, steps);
    CallPython([&] { return PyObject_CallObject(sink.ptr(), arguments.ptr()); });
  }

 private:
  using Clock = std::chrono::steady_clock;

  // A long Loop would otherwise fill the memory.
  static constexpr size_t kMostSteps = 1'000'000;

  struct Times {
    size_t step;
    Clock::time_point start;
    Clock::time_point end;
  };

  static int64_t Nanoseconds(Clock::time_point time) {
    return std::chrono::nanoseconds(time.time_since_epoch()).count();
  }

  Clock::time_point start_ = Clock::now();
  std::vector<Times> times_;
};

}  // namespace lanewise::python

#endif  // LANEWISE_PYTHON_NATIVE_PROFILE_H_
