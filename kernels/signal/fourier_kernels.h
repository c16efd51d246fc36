// The kernels of the fast Fourier transform. They work on several signals at once, with a lane for
// each: a row holds one position of every signal. Real and imaginary parts lie in rows of their
// own.
//
// Rows need not fill whole vectors, so both kernels read and write up to kFourierSlack elements
// past the end of their buffers. What they write past a row is overwritten by the next.
#ifndef LANEWISE_KERNELS_SIGNAL_FOURIER_KERNELS_H_
#define LANEWISE_KERNELS_SIGNAL_FOURIER_KERNELS_H_

#include <array>
#include <cstddef>

#include "kernels/elementwise/elementwise_kernels.h"

namespace lanewise {

inline constexpr size_t kFourierSlack = 64;

// Complex rows that are `stride` elements apart. A row's imaginary part lies `imaginary` elements
// after its real part.
struct ComplexRows {
  void* data;
  size_t stride;
  size_t imaginary;
};

// One pass of Stockham's algorithm, which needs no reordering. For each p below `groups`:
//
//   output[radix * p + k] = twiddle(p, k) * the sum over j of input[p + j * groups] * w^(j k)
//
// where w is e^(-2 pi i / radix). Both sides have the same layout, and their rows adjoin.
struct FourierPass {
  // 2, 3, 4 or 5.
  size_t radix;
  size_t groups;
  // The real and imaginary parts of twiddle(p, k) for each p, and each k from 1 on. Null for ones.
  const void* twiddles;
  ComplexRows input;
  void* output;
};

// One input row's share in an output row: a real 2 x 2 matrix, by rows, times (real, imaginary).
// That can multiply by a complex number, conjugate, exchange the parts or apply a window.
template <typename T>
struct FourierTerm {
  size_t row;
  std::array<T, 4> matrix;
};

// Makes each of `rows` output rows the sum of its own `terms_each` FourierTerms.
struct FourierMix {
  size_t rows;
  size_t width;
  const void* terms;
  size_t terms_each;
  ComplexRows input;
  ComplexRows output;
};

struct FourierKernels {
  ByType<void (*)(const FourierPass& pass)> pass;
  ByType<void (*)(const FourierMix& mix)> mix;
};

}  // namespace lanewise

#endif  // LANEWISE_KERNELS_SIGNAL_FOURIER_KERNELS_H_
