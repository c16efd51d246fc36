// The drivers of the pools. For each channel by itself:
//
//   output[pixel] = the maximum, mean or sum of input[the pixel that a tap reads] over all taps
//
// window.h defines the terms. Taps in the padding are left out. Where no tap is left, the maximum
// is -inf or the lowest integer, and the mean is NaN unless padding counts. Tensors may have any
// float type, int8 or uint8. Averages of bytes, and the 16-bit floats, are taken in float32, block
// by block.
#ifndef LANEWISE_DISPATCH_WINDOW_POOL_H_
#define LANEWISE_DISPATCH_WINDOW_POOL_H_

#include "dispatch/elementwise/program.h"
#include "dispatch/window/window.h"

namespace lanewise {

enum class Pooling : uint8_t { kMax, kAverage, kAverageCountingPadding, kSum };

// Both tensors have their channels last, one type, and the extents that `window` states. For
// quantised tensors, the two programs lead to float32 and back in place of casts.
void Pool(Device& device, Pooling pooling, const Window& window, const Tensor& input,
          Tensor& output, const ElementwiseProgram* dequantize = nullptr,
          const ElementwiseProgram* quantize = nullptr);

// The same for tensors with their channels first.
void PoolPlanes(Device& device, Pooling pooling, Window window, const Tensor& input,
                Tensor& output);

// Writes, for each of MaxPool's `maxima`, the int64 position in `input` of the first tap that holds
// it, or -1 if all taps are in the padding. With `by_columns`, positions within one channel's image
// count along the first spatial axis fastest. All three tensors have their channels first, and
// `window.batch` is not read.
void FindPoolIndices(Device& device, const Window& window, bool by_columns, const Tensor& input,
                     const Tensor& maxima, Tensor& indices);

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_WINDOW_POOL_H_
