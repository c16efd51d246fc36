// The driver of Col2Im. For each plane, which is one channel of one image:
//
//   images[plane][the pixel that tap t of window w reads] += patches[plane][t][w]
//
// Taps are added in order, and those in the padding are dropped. Bools add by Or.
#ifndef LANEWISE_DISPATCH_WINDOW_FOLD_PATCHES_H_
#define LANEWISE_DISPATCH_WINDOW_FOLD_PATCHES_H_

#include "dispatch/window/window.h"

namespace lanewise {

// Both tensors have one compute type, and `images` is not empty. `window.batch` is not read.
void FoldPatches(Device& device, const Window& window, const Tensor& patches, Tensor& images);

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_WINDOW_FOLD_PATCHES_H_
