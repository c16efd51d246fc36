// Lines along a middle axis, where the axes after it are too short to fill a vector. Some steps of
// the outer axis at a time are moved to the end, which gives each line a lane. The lines stay
// columns, so their bits do not change.
#ifndef LANEWISE_DISPATCH_LINE_NARROW_LINES_H_
#define LANEWISE_DISPATCH_LINE_NARROW_LINES_H_

#include <functional>

#include "dispatch/line/lines.h"

namespace lanewise {

inline bool HasNarrowLines(const AxisSplit& split) {
  return split.inner > 1 && split.inner < 8 && split.outer >= 16 && split.length > 0 &&
         split.length * split.inner <= 256 && split.outer_stride == 0;
}

using OnWideLines =
    std::function<void(const Tensor& input, const AxisSplit& split, Tensor& output)>;

// Calls `compute` on such parts, on any thread. Each line gives `result_length` elements of
// `result_type`, and `output` is laid out as [outer][result_length][inner].
void WidenLines(Device& device, const Tensor& input, const AxisSplit& split,
                ElementType result_type, size_t result_length, void* output,
                const OnWideLines& compute);

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_LINE_NARROW_LINES_H_
