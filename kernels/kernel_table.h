// The kernels of one ISA. A kernel works on pointers and sizes: it starts no thread, allocates
// nothing, needs no alignment beyond its element's, and touches nothing outside its buffers
// unless its declaration asks for slack. Strides count elements.
#ifndef LANEWISE_KERNELS_KERNEL_TABLE_H_
#define LANEWISE_KERNELS_KERNEL_TABLE_H_

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "kernels/elementwise/elementwise_kernels.h"
#include "kernels/elementwise/rows.h"
#include "kernels/line/axis_kernels.h"
#include "kernels/product/product_kernels.h"
#include "kernels/window/window_kernels.h"

namespace lanewise {

struct ElementwiseEntry {
  std::string_view name;
  ByType<ElementwiseFn> by_type;
  // For float32. Only a cheap operator has one: beside a costly one, gathering rows costs little.
  StridedRowsFn strided_rows = nullptr;
};

// The entries of one source file.
using ElementwiseFamily = std::span<const ElementwiseEntry>;

struct CastKernels {
  // [from][to]. Null for a change of signedness alone, and for the 16-bit floats except to and from
  // float32. bool is read as uint8.
  ByType<ByType<ElementwiseFn>> direct;
  // [from], to float32, but setting the last bit where the result is inexact. Rounding that to a
  // 16-bit float equals rounding the original once. Null where `direct` is exact.
  ByType<ElementwiseFn> to_float32_odd;
};

// How far past the end of its result `repeat_runs` may write.
inline constexpr size_t kRepeatSlack = 64;

// Runs of bytes that lie a fixed number of bytes apart on either side.
struct RunCopy {
  const void* source;
  ptrdiff_t source_step;
  void* destination;
  ptrdiff_t destination_step;
  size_t runs;
  size_t run_bytes;
};

struct MovementKernels {
  // Writes each of `runs` consecutive runs `repeats` times: ab -> aaabbb.
  void (*repeat_runs)(const void* source, size_t runs, size_t run_bytes, size_t repeats,
                      void* destination);

  void (*copy_runs)(const RunCopy& copy);

  // Writes each 4-byte element of a dense matrix as a 2x2 block.
  void (*double_pixels)(const void* source, size_t rows, size_t columns, void* destination);
};

struct TransposeKernels {
  // Writes column i of `matrix` as row i of `destination`. Needs no alignment at all.
  using Function = void (*)(const MatrixView& matrix, void* destination, size_t destination_stride);
  std::array<Function, 4> by_log_size;

  Function operator[](size_t element_size) const {
    return by_log_size[static_cast<size_t>(std::countr_zero(element_size))];
  }
};

// The most rows and columns of `b` in ReduceKernels::dot_with_few.
inline constexpr size_t kFewDots = 4;
inline constexpr size_t kLongestOfFewDots = 2048;

struct ReduceKernels {
  std::array<ByType<ReduceKernel>, kReductionCount> by_reduction;
  // results[i] = the sum of row i of `a` times the row at b + i * b_stride.
  ByType<void (*)(const MatrixView& a, const void* b, size_t b_stride, void* results)> dot;
  // results[i][r] = the dot product of float32 rows r of `a` and i of `b`, with the bits of `dot`.
  // It reads `a` once. Null where the registers are too few.
  void (*dot_with_few)(const MatrixView& a, const MatrixView& b, float* results,
                       size_t results_stride);
  const ReduceKernel& For(Reduction reduction, ElementType type) const {
    return by_reduction[static_cast<size_t>(reduction)][TypeIndex(type)];
  }
};

struct NormalizeKernels {
  ByType<LineKernel> softmax;
  ByType<LineKernel> log_softmax;
  // d / sqrt(mean(d^2) + epsilon) * scale + bias, where d is x - mean(x), or x for RMS.
  ByType<LineKernel> standardize;
};

struct ScanKernels {
  ByType<LocateKernel> locate;
  // float32 totals run in float64.
  ByType<LineKernel> running_sum;
  ByType<LineKernel> running_product;
  // For float64 alone. It is inclusive, and runs forward.
  ByType<LineKernel> running_log_sum_exp;
  ByType<FindBeyondFn> find_beyond;
  ByType<LocateExtremeFn> locate_extreme;
};

struct WindowKernels {
  ByType<void (*)(const WindowRow& row)> depthwise;
  ByType<void (*)(const WindowRow& row)> max_pool;
  ByType<void (*)(const WindowRow& row)> average_pool;
  ByType<void (*)(const Blend& blend)> blend;
  // A float32 depthwise convolution of two whole rows. It returns false, and does nothing, if it
  // has no tile for the window. Null where the registers are too few.
  bool (*depthwise_pair)(const WindowRow& row, RowBelow below);
  // Returns false, and does nothing, if the band has too few channels or columns. Null except with
  // AVX2 and AVX-512.
  bool (*depthwise_band)(const DepthwiseBand& band);
};

struct WinogradKernels {
  WinogradKernel two_by_two;
  WinogradKernel four_by_four;
};

// Each of these is defined in the folder of its family.
struct AttentionKernels;
struct BlockwiseKernels;
struct ChainKernel;
struct EliminationKernels;
struct FourierKernels;
struct IntegerKernels;
struct LstmKernels;
struct NarrowKernels;
struct PlaneKernels;
struct QuantizeKernels;
struct RandomKernels;
struct RecurrenceKernels;
struct ScaledKernels;
struct VisionKernels;

struct KernelTable {
  std::span<const ElementwiseFamily* const> elementwise;
  const ChainKernel& chain;
  const CastKernels& cast;
  const MovementKernels& movement;
  const ReduceKernels& reduce;
  const TransposeKernels& transpose;
  const NormalizeKernels& normalize;
  const ScanKernels& scan;
  const ByType<MatMulKernel>& matmul;
  const ScaledKernels& scaled;
  const WindowKernels& window;
  const PlaneKernels& plane;
  const WinogradKernels& winograd;
  const IntegerKernels& integer;
  const QuantizeKernels& quantize;
  const NarrowKernels& narrow;
  const BlockwiseKernels& blockwise;
  const AttentionKernels& attention;
  const RecurrenceKernels& recurrence;
  const LstmKernels& lstm;
  const FourierKernels& fourier;
  const RandomKernels& random;
  const VisionKernels& vision;
  const EliminationKernels& elimination;

  // The kernel that rows.h lists as `name`, or null. The search is linear, so keep it out of loops.
  constexpr ElementwiseFn FindElementwise(std::string_view name, ElementType type) const {
    for (const ElementwiseFamily* family : elementwise) {
      for (const ElementwiseEntry& entry : *family) {
        if (entry.name == name) return entry.by_type[TypeIndex(type)];
      }
    }
    return nullptr;
  }
};

}  // namespace lanewise

#endif  // LANEWISE_KERNELS_KERNEL_TABLE_H_
