// The drivers that move elements without looking at them. All but the gather are cases of CopyNest:
//
//   destination[i0 * d0 + i1 * d1 + ...] = source[i0 * s0 + i1 * s1 + ...]
//
// for every position (i0, i1, ...) in a nest of loops, where s and d are the two sides' strides.
//
// The caller sees to it that both sides stay inside their buffers, that they do not overlap, and
// that no two positions share a destination. Elements are whole bytes.
#ifndef LANEWISE_DISPATCH_MOVEMENT_COPY_H_
#define LANEWISE_DISPATCH_MOVEMENT_COPY_H_

#include <array>
#include <span>

#include "core/view.h"
#include "dispatch/device.h"
#include "dispatch/line/lines.h"
#include "lanewise/tensor.h"

namespace lanewise {

// A copy between two strided views, as a nest of loops. Strides count elements, and the source's
// may be zero or negative.
class CopyNest {
 public:
  explicit CopyNest(size_t element_size) : element_size_(element_size) {}

  // Both add loops inside those added before. A nest holds at most kMostAxes.
  CopyNest& Axis(int64_t count, int64_t source_stride, int64_t destination_stride);
  CopyNest& Axes(const Shape& shape, const Strides& source_strides,
                 const Strides& destination_strides);

  void Run(Device& device, const void* source, void* destination) const;

  static constexpr size_t kMostAxes = 2 * kMaxRank;

 private:
  // The steps are in bytes.
  struct Loop {
    int64_t count;
    int64_t source_step;
    int64_t destination_step;
  };
  class Runner;

  void RunAtOnce(Device& device, const void* source, void* destination) const;

  size_t element_size_;
  bool empty_ = false;
  size_t depth_ = 0;
  std::array<Loop, kMostAxes> loops_;
};

// CopyElements, for tensors that may be so large that a run must be able to stop meanwhile.
void CopyWithChecks(const Tensor& from, Tensor& to);

// Fills `output` from the view of `source` that has its shape and these element strides.
void CopyView(Device& device, const void* source, const Strides& strides, Tensor& output);

// A dense copy of the view that has the type, shape and address of `header`, and these strides.
Tensor Gathered(Device& device, const Tensor& header, const Strides& strides);

// The reverse: copies `dense` into a view of its shape, whose elements have distinct addresses.
void CopyIntoView(Device& device, const Tensor& dense, void* destination, const Strides& strides);

// A copy of `source` whose axis i is the source's axis order[i].
Tensor Permuted(Device& device, const Tensor& source, std::initializer_list<int64_t> order);

// The `length` steps of `whole` along an axis from `start` on, under a `shape` with as many
// elements. Where they adjoin, the result is a read-only view, and else a copy.
Tensor SliceAlong(Device& device, const Tensor& whole, size_t axis, int64_t start, int64_t length,
                  const Shape& shape);

// The reverse: copies `part` into the `length` steps of `whole` from `start` on.
void PlaceAlong(Device& device, const Tensor& part, size_t axis, int64_t start, int64_t length,
                Tensor& whole);

// Fills `output` with one element, or with zeros if that is null.
void Fill(Device& device, const void* element, Tensor& output);

// output[m][c][r] = source[m][r][c], with `source` seen as [any, rows, columns]. It may be empty.
void TransposeMatrices(Device& device, const Tensor& source, size_t rows, size_t columns,
                       Tensor& output);

// output[o][j][i] = data[o][indices[j]][i]. The indices are in range, negative ones from the back.
void GatherSlices(Device& device, const Tensor& data, const AxisSplit& split, const Tensor& indices,
                  Tensor& output);

// The same on the calling thread alone, for use within a task. `indices` is not empty.
void GatherSlicesSerially(const void* data, const AxisSplit& split, size_t element_size,
                          std::span<const int64_t> indices, void* output);

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_MOVEMENT_COPY_H_
