// The driver of DeformConv: a convolution in which each tap of each output pixel reads the image at
// its usual place plus an offset, by linear interpolation, and times a mask. Outside the image it
// is 0.
//
// A block of output pixels gets its patches written out, with the channels last, and those are the
// A of one product for each group.
#ifndef LANEWISE_DISPATCH_VISION_DEFORM_CONV_H_
#define LANEWISE_DISPATCH_VISION_DEFORM_CONV_H_

#include "dispatch/product/packing.h"
#include "dispatch/window/window.h"

namespace lanewise {

// The tensors are as ONNX has them, with their channels first. All are float32 or all float64, and
// IndexesFit holds for that type.
struct DeformedConv {
  Window window;
  size_t groups;
  size_t offset_groups;
  const Tensor& image;
  // From PackDeformedWeights.
  const PackedMatrices& weights;
  const Tensor& offsets;
  // Either may be undefined.
  const Tensor& bias;
  const Tensor& mask;
};

PackedMatrices PackDeformedWeights(Device& device, PackedMatrices::Use use, const Tensor& weights,
                                   size_t groups);

// The output is not empty.
void ConvolveDeformed(Device& device, const DeformedConv& conv, Tensor& output);

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_VISION_DEFORM_CONV_H_
