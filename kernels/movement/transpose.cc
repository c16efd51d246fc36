// destination[c][r] = matrix[r][c], with one kernel for each element size. The two may not overlap.
//
// The matrix is transposed in registers, a patch at a time. A patch is one or two squares, each of
// whose rows fills 128 bits, or with AVX-512 one square of whole cache lines.
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/movement/transpose.cc"
#include <hwy/foreach_target.h>

#include "kernels/table_parts-inl.h"
#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {

namespace {

// Interleaving stays within each 128 bits of a vector, so a 256-bit vector serves two squares.
template <typename T>
constexpr size_t kSide = 16 / sizeof(T);
constexpr size_t kSquares = HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2 ? 2 : 1;

// The loops have fixed counts, so `rows` lives in registers.
template <class D, typename T, size_t kRows, size_t kLanes>
HWY_INLINE void TransposeSquares(D d, T (&rows)[kRows][kLanes]) {
  constexpr size_t kHalf = kRows / 2;
  constexpr bool kWhole = kRows > kSide<T>;
  HWY_UNROLL(4)
  for (size_t round = 1; round < kRows; round *= 2) {
    alignas(64) T next[kRows][kLanes];
    HWY_UNROLL(8)
    for (size_t i = 0; i < kHalf; ++i) {
      const auto a = Load(d, rows[i]);
      const auto b = Load(d, rows[kHalf + i]);
      Store(kWhole ? InterleaveWholeLower(d, a, b) : InterleaveLower(d, a, b), d, next[2 * i]);
      Store(kWhole ? InterleaveWholeUpper(d, a, b) : InterleaveUpper(d, a, b), d, next[2 * i + 1]);
    }
    HWY_UNROLL(16)
    for (size_t i = 0; i < kRows; ++i) Store(Load(d, next[i]), d, rows[i]);
  }
}

// A square whose rows are whole vectors.
template <size_t kLanes, typename T>
HWY_INLINE void TransposeVectors(const T* from, size_t from_stride, T* to, size_t to_stride) {
  const FixedTag<T, kLanes> d;
  alignas(64) T rows[kLanes][kLanes];
  HWY_UNROLL(16)
  for (size_t i = 0; i < kLanes; ++i, from += from_stride) {
    asm("" : "+r"(from));
    Store(InRegister(LoadU(d, from)), d, rows[i]);
  }
  TransposeSquares(d, rows);
  HWY_UNROLL(16)
  for (size_t i = 0; i < kLanes; ++i, to += to_stride) {
    asm("" : "+r"(to));
    StoreU(Load(d, rows[i]), d, to);
  }
}

// A patch of kDown squares one below another, or kAcross side by side.
template <size_t kDown, size_t kAcross, typename T>
HWY_INLINE void TransposePatch(const T* from, size_t from_stride, T* to, size_t to_stride) {
  constexpr size_t kLanes = kDown * kAcross * kSide<T>;
  const FixedTag<T, kLanes> d;
  [[maybe_unused]] const FixedTag<T, kSide<T>> square;
  alignas(32) T rows[kSide<T>][kLanes];
  HWY_UNROLL(16)
  for (size_t i = 0; i < kSide<T>; ++i) {
    const T* row = from + i * from_stride;
    if constexpr (kDown == 1) {
      Store(LoadU(d, row), d, rows[i]);
    } else {
      Store(Combine(d, LoadU(square, row + kSide<T> * from_stride), LoadU(square, row)), d,
            rows[i]);
    }
  }
  TransposeSquares(d, rows);
  HWY_UNROLL(16)
  for (size_t i = 0; i < kSide<T>; ++i) {
    T* row = to + i * to_stride;
    if constexpr (kAcross == 1) {
      StoreU(Load(d, rows[i]), d, row);
    } else {
      StoreU(LowerHalf(square, Load(d, rows[i])), square, row);
      StoreU(UpperHalf(square, Load(d, rows[i])), square, row + kSide<T> * to_stride);
    }
  }
}

// The last patch in either direction overlaps the one before it.
template <size_t kDown, size_t kAcross, typename T>
HWY_NOINLINE void TransposeInPatches(const MatrixView matrix, T* to, size_t to_stride) {
  constexpr size_t kRows = kDown * kSide<T>;
  constexpr size_t kColumns = kAcross * kSide<T>;
  // Within a band, each cache line is used up on both sides before it is evicted.
  constexpr size_t kBand = 128 / sizeof(T);
  const auto* from = static_cast<const T*>(matrix.data);
  const bool is_gathered = matrix.stride * sizeof(T) >= 1024;
  const bool is_scattered = to_stride * sizeof(T) >= 1024;
  for (size_t top = 0; top < matrix.rows; top += kBand) {
    const size_t bottom = HWY_MIN(top + kBand, matrix.rows);
    for (size_t left = 0; left < matrix.columns; left += kColumns) {
      const size_t column = HWY_MIN(left, matrix.columns - kColumns);
      // The next band writes to more places than the CPU's prefetcher can follow.
      for (size_t i = 0; i < kColumns && is_scattered; ++i) {
        const auto ahead = reinterpret_cast<uintptr_t>(to + (column + i) * to_stride + bottom);
        Fetch<2>(ahead + 32);
        Fetch<2>(ahead + 96);
      }
      // The same holds for the places that this band reads.
      for (size_t row = top; row < bottom && is_gathered && left * sizeof(T) % 64 == 0; ++row)
        Fetch<3>(reinterpret_cast<uintptr_t>(from + row * matrix.stride + column) + 128);
      for (size_t next = top; next < bottom; next += kRows) {
        const size_t row = HWY_MIN(next, matrix.rows - kRows);
        const T* source = from + row * matrix.stride + column;
        T* target = to + column * to_stride + row;
        if constexpr (kDown > 1 && kAcross > 1) {
          TransposeVectors<kRows>(source, matrix.stride, target, to_stride);
        } else {
          TransposePatch<kDown, kAcross>(source, matrix.stride, target, to_stride);
        }
      }
    }
  }
}

// Rows of kWidth elements, such as pixels, to planes.
template <size_t kWidth, typename T>
HWY_NOINLINE void Deinterleave(const T* from, size_t rows, T* to, size_t stride) {
  const ScalableTag<T> d;
  for (size_t next = 0; next < rows; next += Lanes(d)) {
    const size_t row = HWY_MIN(next, rows - Lanes(d));
    auto a = Zero(d);
    auto b = a;
    auto c = a;
    kWidth == 2 ? LoadInterleaved2(d, from + 2 * row, a, b)
                : LoadInterleaved3(d, from + 3 * row, a, b, c);
    StoreU(a, d, to + row);
    StoreU(b, d, to + stride + row);
    if constexpr (kWidth == 3) StoreU(c, d, to + 2 * stride + row);
  }
}

template <size_t kWidth, typename T>
HWY_NOINLINE void Interleave(const T* from, size_t stride, size_t columns, T* to) {
  const ScalableTag<T> d;
  for (size_t next = 0; next < columns; next += Lanes(d)) {
    const size_t column = HWY_MIN(next, columns - Lanes(d));
    const auto a = LoadU(d, from + column);
    const auto b = LoadU(d, from + stride + column);
    if constexpr (kWidth == 2) {
      StoreInterleaved2(a, b, d, to + 2 * column);
    } else if constexpr (kWidth == 3) {
      StoreInterleaved3(a, b, LoadU(d, from + 2 * stride + column), d, to + 3 * column);
    } else {
      StoreInterleaved4(a, b, LoadU(d, from + 2 * stride + column),
                        LoadU(d, from + 3 * stride + column), d, to + 4 * column);
    }
  }
}

template <typename T>
void Transpose(const MatrixView& matrix, void* destination, size_t to_stride) {
  const auto [data, rows, columns, stride] = matrix;
  const auto* from = static_cast<const T*>(data);
  auto* to = static_cast<T*>(destination);
  if (rows == kSide<T> && columns == kSide<T> && sizeof(T) >= 4)
    return TransposePatch<1, 1>(from, stride, to, to_stride);
  const size_t lanes = Lanes(ScalableTag<T>());
  if (columns == stride && rows >= lanes) {
    if (columns == 2) return Deinterleave<2>(from, rows, to, to_stride);
    if (columns == 3) return Deinterleave<3>(from, rows, to, to_stride);
  }
  if (rows == to_stride && columns >= lanes) {
    if (rows == 2) return Interleave<2>(from, stride, columns, to);
    if (rows == 3) return Interleave<3>(from, stride, columns, to);
    if constexpr (sizeof(T) == 4) {
      if (rows == 4) return Interleave<4>(from, stride, columns, to);
    }
  }
  if constexpr (kHasAvx512 && sizeof(T) >= 4) {
    // Rows that lie a multiple of 2 KiB apart would compete for two sets of L1.
    if (rows >= lanes && columns >= lanes && to_stride * sizeof(T) % 2048 != 0)
      return TransposeInPatches<4, 4>(matrix, to, to_stride);
  }
  if (rows >= kSquares * kSide<T> && columns >= kSide<T>)
    return TransposeInPatches<kSquares, 1>(matrix, to, to_stride);
  if (rows >= kSide<T> && columns >= kSquares * kSide<T>)
    return TransposeInPatches<1, kSquares>(matrix, to, to_stride);

  for (size_t column = 0; column < columns; ++column) {
    for (size_t row = 0; row < rows; ++row)
      std::memcpy(to + column * to_stride + row, from + row * stride + column, sizeof(T));
  }
}

}  // namespace

constinit const TransposeKernels kTransposeKernels = {
    {Transpose<uint8_t>, Transpose<uint16_t>, Transpose<uint32_t>, Transpose<uint64_t>}};

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
