// Changes the order of images for a driver that takes only one.
#ifndef LANEWISE_DISPATCH_WINDOW_IMAGE_ORDER_H_
#define LANEWISE_DISPATCH_WINDOW_IMAGE_ORDER_H_

#include <functional>

#include "dispatch/window/window.h"

namespace lanewise {

using ComputeImage = std::function<void(const Tensor& input, Tensor& output)>;

// Calls `compute` on images that have their channels last if `wants_last`, and else first. `order`
// says how `input` and `output` have them, and those that differ are copied.
void WithImagesInOrder(Device& device, ImageOrder order, bool wants_last, const Tensor& input,
                       Tensor& output, const ComputeImage& compute);

// The same for images that both have their channels first.
template <class Compute>
void WithChannelsLast(Device& device, const Tensor& input, Tensor& output, const Compute& compute) {
  WithImagesInOrder(device, {false, false}, true, input, output, std::cref(compute));
}

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_WINDOW_IMAGE_ORDER_H_
