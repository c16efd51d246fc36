// The forward Fourier transform of complex signals whose length has no prime factor above 5.
#ifndef LANEWISE_DISPATCH_SIGNAL_FOURIER_PASSES_H_
#define LANEWISE_DISPATCH_SIGNAL_FOURIER_PASSES_H_

#include <vector>

#include "dispatch/device.h"
#include "dispatch/interruption.h"
#include "kernels/signal/fourier_kernels.h"

namespace lanewise {

class FourierPasses {
 public:
  // The least such length that is `length` or more.
  static size_t SmoothLength(size_t length);

  // `type` is float32 or float64.
  FourierPasses(Device& device, ElementType type, size_t length);

  size_t length() const { return length_; }

  // Transforms the signals in `rows`, which adjoin. `spare` has as much room. The passes go to and
  // fro between the two, so their pointers may end up exchanged.
  void Run(const KernelTable& kernels, ComplexRows& rows, void*& spare, WorkMeter& meter) const;

 private:
  size_t length_;
  std::vector<size_t> radices_;
  // Those of each pass in turn.
  Tensor twiddles_;
};

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_SIGNAL_FOURIER_PASSES_H_
