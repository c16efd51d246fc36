// The kernel of TinyProducts.
#if defined(LANEWISE_KERNELS_PRODUCT_TINY_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LANEWISE_KERNELS_PRODUCT_TINY_INL_H_
#undef LANEWISE_KERNELS_PRODUCT_TINY_INL_H_
#else
#define LANEWISE_KERNELS_PRODUCT_TINY_INL_H_
#endif

#include <algorithm>

#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {

// Each row of B and of C is one short vector. Whole vectors are loaded and stored, though they run
// over into the rows that follow. The last few products take partial ones, to stay in the buffers.
// A kDepth of 0 means that the depth is known only at run time.
template <size_t kDepth, size_t kColumns, typename T>
HWY_INLINE void MultiplyTinyOfDepth(const TinyProducts p) {
  const CappedTag<T, kColumns> d;
  const size_t depth = kDepth != 0 ? kDepth : p.depth;
  const auto* a = static_cast<const T*>(p.a);
  const auto* b = static_cast<const T*>(p.b);
  auto* c = static_cast<T*>(p.c);
  // A B that repeats is copied to where it can be read past its end.
  T padded[(kMostTinyDepth + 1) * kColumns];
  if (p.b_step == 0 && p.columns <= Lanes(d)) {
    std::fill_n(std::copy_n(b, depth * p.columns, padded), Lanes(d), T{0});
    b = padded;
  }
  const size_t last_few = p.columns > Lanes(d) ? p.count : HWY_MIN(p.count, Lanes(d));
  size_t left = p.count;
  if constexpr (kDepth != 0) {
    // Points by a rotation: single rows, for which B stays in registers.
    if (b == padded && p.rows == 1) {
      const auto row_of_b = [&](size_t k) LANEWISE_INLINE_LAMBDA {
        return LoadU(d, padded + k % kDepth * p.columns);
      };
      const auto b0 = row_of_b(0);
      const auto b1 = row_of_b(1);
      const auto b2 = row_of_b(2);
      const auto b3 = row_of_b(3);
      HWY_UNROLL(2)
      for (; left > last_few; --left, a += p.a_step, c += p.columns) {
        auto sum = MulAdd(Set(d, a[1]), b1, MulAdd(Set(d, a[0]), b0, Zero(d)));
        if constexpr (kDepth > 2) sum = MulAdd(Set(d, a[2]), b2, sum);
        if constexpr (kDepth > 3) sum = MulAdd(Set(d, a[3]), b3, sum);
        StoreU(sum, d, c);
      }
    }
  }
  for (; left > last_few; --left, a += p.a_step, b += p.b_step) {
    size_t row = 0;
    // Four rows share each load of B, and hide each other's latency.
    for (; kDepth == 0 && row + 4 <= p.rows; row += 4, c += 4 * p.columns) {
      auto sum0 = Zero(d);
      auto sum1 = sum0;
      auto sum2 = sum0;
      auto sum3 = sum0;
      for (size_t k = 0; k < depth; ++k) {
        const T* column = a + row * depth + k;
        const auto row_of_b = LoadU(d, b + k * p.columns);
        sum0 = MulAdd(Set(d, column[0]), row_of_b, sum0);
        sum1 = MulAdd(Set(d, column[depth]), row_of_b, sum1);
        sum2 = MulAdd(Set(d, column[2 * depth]), row_of_b, sum2);
        sum3 = MulAdd(Set(d, column[3 * depth]), row_of_b, sum3);
      }
      StoreU(sum0, d, c);
      StoreU(sum1, d, c + p.columns);
      StoreU(sum2, d, c + 2 * p.columns);
      StoreU(sum3, d, c + 3 * p.columns);
    }
    for (; row < p.rows; ++row, c += p.columns) {
      auto sum = Zero(d);
      HWY_UNROLL(4)
      for (size_t k = 0; k < depth; ++k)
        sum = MulAdd(Set(d, a[row * depth + k]), LoadU(d, b + k * p.columns), sum);
      StoreU(sum, d, c);
    }
  }
  for (; left != 0; --left, a += p.a_step, b += p.b_step) {
    for (size_t row = 0; row < p.rows; ++row, c += p.columns) {
      for (size_t column = 0; column < p.columns; column += Lanes(d)) {
        const size_t count = p.columns - column;
        auto sum = Zero(d);
        for (size_t k = 0; k < p.depth; ++k)
          sum =
              MulAdd(Set(d, a[row * depth + k]), LoadN(d, b + k * p.columns + column, count), sum);
        StoreN(sum, d, c + column, count);
      }
    }
  }
}

template <typename T>
void MultiplyTiny(const TinyProducts& p) {
  if constexpr (hwy::IsFloat<T>()) {
    if (p.columns > 8) return MultiplyTinyOfDepth<0, kMostTinyFloatColumns, T>(p);
    if (p.columns > kMostTinyColumns) return MultiplyTinyOfDepth<0, 8, T>(p);
    if (p.depth == 2) return MultiplyTinyOfDepth<2, kMostTinyColumns, T>(p);
    if (p.depth == 3) return MultiplyTinyOfDepth<3, kMostTinyColumns, T>(p);
    if (p.depth == 4) return MultiplyTinyOfDepth<4, kMostTinyColumns, T>(p);
  }
  MultiplyTinyOfDepth<0, kMostTinyColumns, T>(p);
}

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // LANEWISE_KERNELS_PRODUCT_TINY_INL_H_
