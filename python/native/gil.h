#ifndef LANEWISE_PYTHON_NATIVE_GIL_H_
#define LANEWISE_PYTHON_NATIVE_GIL_H_

#include <nanobind/nanobind.h>

#include <chrono>
#include <optional>
#include <span>

#include "lanewise/tensor.h"

namespace lanewise::python {

// Releases the GIL for all but tiny runs. Getting it back can take a whole switch interval when
// other threads are busy. Small inputs do not make a run tiny, so this goes by how long the last
// run took on inputs of the same shapes.
class GilPolicy {
 public:
  template <class Work>
  void Run(std::span<const Tensor> inputs, const Work& work) {
    using Clock = std::chrono::steady_clock;
    constexpr std::chrono::microseconds kTiny{10};
    uint64_t shapes = 1;
    for (const Tensor& input : inputs) {
      for (const int64_t dim : input.shape())
        shapes = shapes * 0x9E3779B97F4A7C15 + static_cast<uint64_t>(dim);
      shapes = ~shapes;
    }
    Clock::duration elapsed{};
    {
      std::optional<nanobind::gil_scoped_release> release;
      if (shapes != tiny_shapes_) release.emplace();
      const Clock::time_point start = Clock::now();
      work();
      elapsed = Clock::now() - start;
    }
    tiny_shapes_ = elapsed < kTiny ? shapes : 0;
  }

 private:
  // A hash, and guarded by the GIL.
  uint64_t tiny_shapes_ = 0;
};

}  // namespace lanewise::python

#endif  // LANEWISE_PYTHON_NATIVE_GIL_H_
