#include "dispatch/signal/fourier_passes.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "dispatch/elementwise/conversion.h"
#include "dispatch/signal/unit_roots.h"

namespace lanewise {

size_t FourierPasses::SmoothLength(size_t length) {
  size_t best = std::bit_ceil(length);
  for (size_t fives = 1; fives < best; fives *= 5) {
    for (size_t odd = fives; odd < best; odd *= 3)
      best = std::min(best, odd * std::bit_ceil(DivideUp(length, odd)));
  }
  return best;
}

FourierPasses::FourierPasses(Device& device, ElementType type, size_t length) : length_(length) {
  Tensor twiddles =
      device.cache().Allocate(ElementType::kFloat64, {static_cast<int64_t>(length - 1), 2});
  double* next = twiddles.mutable_values<double>().data();
  // Large radices come first, so that a few signals fill the vectors soonest.
  for (const size_t radix : {5, 4, 3, 2}) {
    for (; length % radix == 0; length /= radix) {
      radices_.push_back(radix);
      ForEachUnitRoot(
          device, length, length / radix * (radix - 1),
          [&](size_t i) { return i / (radix - 1) * (i % (radix - 1) + 1); },
          [&](size_t, std::complex<double> root) {
            *next++ = root.real();
            *next++ = root.imag();
          });
    }
  }
  twiddles_ = ConvertedTo(device, twiddles, type);
}

void FourierPasses::Run(const KernelTable& kernels, ComplexRows& rows, void*& spare,
                        WorkMeter& meter) const {
  const void* twiddles = twiddles_.data();
  size_t groups = length_;
  size_t width = rows.stride;
  for (const size_t radix : radices_) {
    groups /= radix;
    kernels.fourier.pass[TypeIndex(twiddles_.type())]({radix,
                                                       groups,
                                                       groups == 1 ? nullptr : twiddles,
                                                       {rows.data, width, rows.imaginary},
                                                       spare});
    std::swap(rows.data, spare);
    twiddles = AddBytes(twiddles, 2 * groups * (radix - 1) * ElementSize(twiddles_.type()));
    width *= radix;
    meter.Add(length_ * rows.stride * kUncachedWork);
  }
}

}  // namespace lanewise
