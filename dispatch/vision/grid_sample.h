// The driver of GridSample:
//
//   output[n][c][point] = image[n][c], interpolated at grid[n][point]
//
// A block of points gets its taps once for all channels. Few channels gather their pixels plane by
// plane. Many are first moved last, so that each tap is a run of whole vectors. Both give the same
// bits.
#ifndef LANEWISE_DISPATCH_VISION_GRID_SAMPLE_H_
#define LANEWISE_DISPATCH_VISION_GRID_SAMPLE_H_

#include "dispatch/device.h"
#include "kernels/vision/vision_kernels.h"
#include "lanewise/tensor.h"

namespace lanewise {

// The image is [N][C][up to 3 axes], and neither it nor the output is empty. The grid ends in a
// coordinate for each axis, the innermost first. `how.size` is not read. The grid is float32 or
// float64, and IndexesFit holds for that type. The image and the output have the grid's type,
// unless the nearest pixel is taken.
void SampleAtGrid(Device& device, const SampledAxis& how, const Tensor& image, const Tensor& grid,
                  Tensor& output);

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_VISION_GRID_SAMPLE_H_
