// The driver of the random operators:
//
//   output[i] = program(bits[0][i], bits[1][i], extra[i])
//
// The bits are words of the generator in kernels/random. An element's words follow from the key and
// from i alone, so the result is the same on every CPU and with any threads.
#ifndef LANEWISE_DISPATCH_RANDOM_RANDOM_H_
#define LANEWISE_DISPATCH_RANDOM_RANDOM_H_

#include <atomic>
#include <memory>
#include <optional>

#include "dispatch/device.h"
#include "dispatch/elementwise/program.h"

namespace lanewise {

// Gives each run of one node a key of its own. Copies share the count of runs. Thread-safe.
class RandomKeys {
 public:
  // Without a seed, it takes one from the system.
  explicit RandomKeys(std::optional<float> seed);

  uint64_t Next() const { return next_->fetch_add(1, std::memory_order_relaxed); }

 private:
  std::shared_ptr<std::atomic<uint64_t>> next_;
};

// Builds the program for FillRandomly.
class RandomProgram : public ProgramBuilder {
 public:
  // `type` is float32 or float64. `extra_type` is that of the extra input, if there is one.
  RandomProgram(const KernelTable& kernels, ElementType type,
                ElementType extra_type = ElementType::kUint8);

  // Uniform on [0, 1), in steps of 2^-24 or 2^-53. There are two independent ones.
  Value Uniform(size_t which = 0);
  // With mean 0 and variance 1, by Box and Muller's method. It uses both uniform values.
  Value Normal();
  Value extra() const { return extra_; }
  Value Number(double value) { return Constant(value, type_); }

 private:
  ElementType type_;
  std::array<Value, 2> bits_;
  Value extra_;
};

// `extra` is null, or has an element for each of the output's.
void FillRandomly(Device& device, uint64_t key, const ElementwiseProgram& program,
                  const Tensor* extra, Tensor& output);

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_RANDOM_RANDOM_H_
