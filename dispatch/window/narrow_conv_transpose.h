// ConvTranspose for groups of few outputs, where a product for each tap would leave most lanes
// idle. It is one product with the pixels in the lanes, whose rows are then added up as Col2Im
// does:
//
//   patches[o][t][p] = the sum over i of weights[o][t][i] * input[i][p]
//
// It goes by bands of the output along the outermost axis. The bias is added last.
#ifndef LANEWISE_DISPATCH_WINDOW_NARROW_CONV_TRANSPOSE_H_
#define LANEWISE_DISPATCH_WINDOW_NARROW_CONV_TRANSPOSE_H_

#include "dispatch/window/window.h"

namespace lanewise {

// `weights` is [groups, outputs of a group, taps, inputs of a group], and the rest is as in
// conv_transpose.h. Returns false, and does nothing, if a band's patches would take too much
// memory.
bool ConvTransposeByFolding(Device& device, const Window& window, const Tensor& weights,
                            const void* bias, const Tensor& input, ImageOrder order,
                            Tensor& output);

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_WINDOW_NARROW_CONV_TRANSPOSE_H_
