#ifndef LANEWISE_DISPATCH_SIGNAL_UNIT_ROOTS_H_
#define LANEWISE_DISPATCH_SIGNAL_UNIT_ROOTS_H_

#include <complex>
#include <functional>

#include "dispatch/device.h"

namespace lanewise {

// Calls visit(i, e^(-2 pi i turn_of(i) / period)) for each i below `count`. turn_of(i) is below the
// period. Multiples of a quarter turn are exact, and the bits are the same on every CPU, which the
// C library's sine does not promise.
void ForEachUnitRoot(const Device& device, size_t period, size_t count,
                     const std::function<size_t(size_t)>& turn_of,
                     const std::function<void(size_t, std::complex<double>)>& visit);

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_SIGNAL_UNIT_ROOTS_H_
