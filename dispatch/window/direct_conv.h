// A convolution whose patches are read where they lie, and not written out. A box of the image has
// its channels last, so a patch is a few runs of elements, and a row of the box is the A of one
// product. The bits are those of multiplying patches.
#ifndef LANEWISE_DISPATCH_WINDOW_DIRECT_CONV_H_
#define LANEWISE_DISPATCH_WINDOW_DIRECT_CONV_H_

#include "dispatch/product/packing.h"
#include "dispatch/window/boxes.h"

namespace lanewise {

// `weights` has a matrix of (taps x inputs) x outputs for each group. Returns false, and does
// nothing, where another method is faster.
bool ConvolveDirectly(Device& device, const PackedMatrices& weights, size_t groups,
                      const ConvCall& call);

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_WINDOW_DIRECT_CONV_H_
