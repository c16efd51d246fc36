// Pools in two passes, with lanes along the width. The first folds the taps of the outer axes into
// a padded row in scratch, and the second folds the taps along that row. A window of m x n then
// costs m + n and not m n, and any number of channels fills the lanes.
#ifndef LANEWISE_DISPATCH_WINDOW_SEPARABLE_POOL_H_
#define LANEWISE_DISPATCH_WINDOW_SEPARABLE_POOL_H_

#include "dispatch/window/pool.h"

namespace lanewise {

// As Pool, for images of floats with their channels last. Returns false, and does nothing, if the
// window is huge or can miss the image.
bool PoolSeparably(Device& device, Pooling pooling, const Window& window, const Tensor& input,
                   Tensor& output);

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_WINDOW_SEPARABLE_POOL_H_
