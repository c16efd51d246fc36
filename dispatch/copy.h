// Drivers that move elements without looking at them.
#ifndef LANEWISE_DISPATCH_COPY_H_
#define LANEWISE_DISPATCH_COPY_H_

#include "core/broadcast.h"
#include "dispatch/device.h"
#include "dispatch/reduce.h"
#include "lanewise/tensor.h"

namespace lanewise {

// Fills `output` from the view of `source` that has its shape and these element strides.
void CopyView(Device& device, const void* source, const Strides& strides, Tensor& output);

// Copies dense rows to rows that lie `destination_stride` bytes apart.
void CopyRows(Device& device, const void* source, size_t rows, size_t row_bytes, void* destination,
              size_t destination_stride);

// output[o][j][i] = data[o][indices[j]][i]. The indices are in range, negative ones from the back.
void GatherSlices(Device& device, const Tensor& data, const AxisSplit& split, const Tensor& indices,
                  Tensor& output);

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_COPY_H_
