// Stopping a run, watching it, and giving it memory for its outputs.
#ifndef LANEWISE_RUN_OPTIONS_H_
#define LANEWISE_RUN_OPTIONS_H_

#include <algorithm>
#include <chrono>
#include <functional>
#include <optional>
#include <span>

#include "lanewise/tensor.h"

namespace lanewise {

// The time `seconds` from now. A year or more, and NaN, count as a year.
inline std::chrono::steady_clock::time_point DeadlineAfter(double seconds) {
  constexpr double kYear = 365 * 86400;
  const std::chrono::duration<double> wait(seconds < kYear ? std::max(seconds, 0.0) : kYear);
  return std::chrono::steady_clock::now() +
         std::chrono::duration_cast<std::chrono::nanoseconds>(wait);
}

// Gives the memory for the output at that position, once its shape is known, so that a kernel can
// write straight into it. It is called on the caller's thread, once for each output. The memory
// must overlap no operand. An undefined tensor leaves the allocation to lanewise.
using OutputAllocator = std::function<Tensor(size_t output, ElementType type, const Shape& shape)>;

struct LANEWISE_LAYOUT(2) RunOptions {
  // These two are checked on the caller's thread, between steps and within long ones. Once the
  // deadline has passed or is_cancelled returns true, the run throws Error with
  // ErrorCode::kCancelled.
  std::optional<std::chrono::steady_clock::time_point> deadline{};
  std::function<bool()> is_cancelled{};

  struct StepReport {
    // The step's index in Session::steps().
    size_t step;
    std::chrono::steady_clock::time_point start;
    std::chrono::steady_clock::time_point end;
    // The step's results, valid only until on_step returns.
    std::span<const Tensor* const> outputs;
  };
  // Called on the caller's thread after each step that ran.
  std::function<void(const StepReport&)> on_step{};

  // For the outputs that are plain tensors and that the caller has not allocated beforehand.
  OutputAllocator allocate_output{};
};

}  // namespace lanewise

#endif  // LANEWISE_RUN_OPTIONS_H_
