// Drivers that move elements without looking at them.
#ifndef LANEWISE_DISPATCH_MOVEMENT_COPY_H_
#define LANEWISE_DISPATCH_MOVEMENT_COPY_H_

#include <array>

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

  // From the outermost, and at most kMostAxes.
  CopyNest& Axis(int64_t count, int64_t source_stride, int64_t destination_stride);
  CopyNest& Axes(const Shape& shape, const Strides& source_strides,
                 const Strides& destination_strides);

  void Run(Device& device, const void* source, void* destination) const;

  static constexpr size_t kMostAxes = 2 * kMaxRank;

 private:
  // In bytes.
  struct Loop {
    int64_t count;
    int64_t source_step;
    int64_t destination_step;
  };
  class Runner;

  size_t element_size_;
  bool empty_ = false;
  size_t depth_ = 0;
  std::array<Loop, kMostAxes> loops_;
};

// Fills `output` from the view of `source` that has its shape and these element strides.
void CopyView(Device& device, const void* source, const Strides& strides, Tensor& output);

// Fills `output` with one element, or with zeros if that is null.
void Fill(Device& device, const void* element, Tensor& output);

// output[o][j][i] = data[o][indices[j]][i]. The indices are in range, negative ones from the back.
void GatherSlices(Device& device, const Tensor& data, const AxisSplit& split, const Tensor& indices,
                  Tensor& output);

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_MOVEMENT_COPY_H_
