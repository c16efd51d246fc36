// Elements of any type as long double, which holds each exactly. Written apart from the kernels, so
// that it can judge them.
#ifndef LANEWISE_TOOLS_ACCURACY_SCALARS_H_
#define LANEWISE_TOOLS_ACCURACY_SCALARS_H_

#include <cstddef>

#include "lanewise/tensor.h"

namespace lanewise::accuracy {

using Real = long double;
__extension__ using Integer = __int128;

struct FloatFormat {
  int digits;
  // The exponents of the least normal number, and of the first power of two that overflows.
  int least_exponent;
  int overflow_exponent;
};

FloatFormat FormatOf(ElementType type);

// The distance between the floats around `value`.
Real Ulp(ElementType type, Real value);

// To a float: the nearest, ties to even. To an integer: truncated and saturated, NaN as 0.
Real RoundTo(ElementType type, Real value);

Integer WrapTo(ElementType type, Integer value);

Real GetElement(const Tensor& tensor, size_t index);
// Stores RoundTo(value).
void SetElement(Tensor& tensor, size_t index, Real value);

// In ULP. Infinite if a NaN, an infinity or the sign of a zero is wrong.
double UlpError(ElementType type, Real actual, Real exact);

}  // namespace lanewise::accuracy

#endif  // LANEWISE_TOOLS_ACCURACY_SCALARS_H_
