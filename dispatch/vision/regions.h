// The driver of RoiAlign and MaxRoiPool. A region is cut into bins, and for each channel:
//
//   output[region][bin] = the sum, or the maximum, of weight * image[pixel] over the bin's taps
//
// A bin's taps are all pairs of one tap along the height and one along the width, with the product
// of their weights. A bin without taps gives 0.
#ifndef LANEWISE_DISPATCH_VISION_REGIONS_H_
#define LANEWISE_DISPATCH_VISION_REGIONS_H_

#include <array>
#include <functional>
#include <vector>

#include "dispatch/device.h"
#include "lanewise/tensor.h"

namespace lanewise {

// The taps of a region's bins along one axis.
struct BinTaps {
  struct Tap {
    int64_t pixel;
    double weight;
  };

  // Bin i has those from ends[i - 1], or 0, up to ends[i].
  std::vector<Tap> taps;
  std::vector<size_t> ends;
};

struct RegionPool {
  bool takes_maximum;
  // Of both the image and the output.
  bool channels_last;
  // Appends the taps of a region along the height and the width, and returns its place in the
  // batch. It is called on any thread.
  std::function<int64_t(size_t region, std::array<BinTaps, 2>& taps)> describe;
};

// Both tensors have rank 4, and neither is empty. They have one type, float32 or float64, for which
// IndexesFit holds.
void PoolRegions(Device& device, const RegionPool& pool, const Tensor& image, Tensor& output);

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_VISION_REGIONS_H_
