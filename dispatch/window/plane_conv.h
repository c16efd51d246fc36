// A convolution with its lanes along the width, for groups of too few outputs to fill a vector, and
// for results that have their channels first.
//
// A box's input is copied to padded planes, one for each channel and phase. A phase is the pixels
// that lie a stride apart, so each tap is a fixed distance from its output. The kernel writes row
// by row to a result with its channels first. Otherwise it takes all rows of the box as one, and
// the sums for the padding between them are dropped. The bits are those of multiplying patches.
#ifndef LANEWISE_DISPATCH_WINDOW_PLANE_CONV_H_
#define LANEWISE_DISPATCH_WINDOW_PLANE_CONV_H_

#include "dispatch/window/boxes.h"

namespace lanewise {

// Each group is a packed B of (taps x inputs) x outputs.
struct PlaneWeights {
  const float* data;
  size_t groups;
  size_t group_stride;
  size_t panel_width;
};

// The images are float32 and not empty. Returns false, and does nothing, if the window is too
// large.
bool ConvolvePlanes(Device& device, const PlaneWeights& weights, const ConvCall& call);

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_WINDOW_PLANE_CONV_H_
