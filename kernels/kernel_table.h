// The kernels of one ISA. A kernel works on pointers and sizes: it starts no thread, allocates
// nothing, needs no alignment beyond its element's, and touches nothing outside its buffers.
// Strides count elements.
#ifndef LANEWISE_KERNELS_KERNEL_TABLE_H_
#define LANEWISE_KERNELS_KERNEL_TABLE_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "kernels/elementwise_rows.h"

namespace lanewise {

// Indexed by TypeIndex. The 16-bit floats have no entry where they compute in float32.
template <typename T>
using ByType = std::array<T, kElementTypeLimit>;

// output[i] = f(inputs[0][i], ...) for i below `count`. The output may be one of the inputs.
struct ElementwiseArgs {
  std::array<const void*, 3> inputs;
  void* output;
  size_t count;
  // Bit i says that input i is one element, to be used throughout.
  uint32_t repeated;
  Parameters parameters;
};

// Returns false if an element has no result, for the reason in its row.
using ElementwiseFn = bool (*)(const ElementwiseArgs&);

struct ElementwiseEntry {
  std::string_view name;
  ByType<ElementwiseFn> by_type;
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

// How far past the end of its result `repeat_chunks` may write.
inline constexpr size_t kRepeatSlack = 64;

struct MovementKernels {
  // Writes each of `chunks` consecutive chunks `repeats` times: ab -> aaabbb.
  void (*repeat_chunks)(const void* source, size_t chunks, size_t chunk_bytes, size_t repeats,
                        void* destination);
  // Copies past the caches. Other threads see the bytes only after hwy::FlushStream().
  void (*stream)(const void* source, size_t bytes, void* destination);
};

enum class Reduction : uint8_t { kSum, kMax, kMin };
inline constexpr size_t kReductionCount = 3;

// A row-major matrix.
struct MatrixView {
  const void* data;
  size_t rows;
  size_t columns;
  size_t stride;
};

// Reducing nothing gives the identity. The order of additions follows from the length alone.
struct ReduceKernel {
  void (*each_row)(const MatrixView& matrix, void* results);
  void (*each_column)(const MatrixView& matrix, void* results);
};

struct ReduceKernels {
  std::array<ByType<ReduceKernel>, kReductionCount> by_reduction;
  // results[i] = the sum of row i of `a` times row i of `b`, which is laid out like `a`.
  ByType<void (*)(const MatrixView& a, const void* b, void* results)> dot;
};

// The output is laid out like the input, and may be the input.
struct SoftmaxKernel {
  void (*each_row)(const MatrixView& matrix, void* output);
  void (*each_column)(const MatrixView& matrix, void* output);
};

// C = A B, C += A B, and then C += bias, for one panel: at most panel_width() columns of B and C.
// Each element of A B is one chain of multiply-adds in order of depth, on every target.
struct PanelProduct {
  const void* a;
  size_t a_row_stride;
  size_t a_depth_stride;
  // Each row must be readable up to a whole number of vectors.
  const void* b;
  size_t b_stride;
  void* c;
  size_t c_stride;
  size_t rows;
  size_t columns;
  size_t depth;
  bool accumulate;
  // One for each column, or null.
  const void* bias;
};

struct MatMulKernel {
  // Functions, since SVE's vector length is known only at run time.
  size_t (*lanes)();
  size_t (*panel_width)();
  size_t tile_rows;
  // Copies `depth` rows of one panel of B, each padded with zeros to a whole number of vectors.
  void (*pack)(const void* b, size_t depth_stride, size_t column_stride, size_t depth,
               size_t columns, void* packed);
  void (*multiply)(const PanelProduct& product);
};

struct KernelTable {
  std::span<const ElementwiseFamily* const> elementwise;
  const CastKernels& cast;
  const MovementKernels& movement;
  const ReduceKernels& reduce;
  const ByType<SoftmaxKernel>& softmax;
  const ByType<MatMulKernel>& matmul;

  // Null if there is none. Searches by name, so it is for preparing and not for running.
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
