// One thread's table of taps for a block of points. kernels/vision/vision_kernels.h defines the
// terms.
#ifndef LANEWISE_DISPATCH_VISION_TAP_TABLE_H_
#define LANEWISE_DISPATCH_VISION_TAP_TABLE_H_

#include <algorithm>
#include <cstring>

#include "dispatch/scratch.h"
#include "kernels/vision/vision_kernels.h"

namespace lanewise {

// Whether the indices that go with weights of that type can count so many pixels.
constexpr bool IndexesFit(ElementType type, size_t pixels) {
  return type == ElementType::kFloat64 || pixels < size_t{1} << 30;
}

class TapTable {
 public:
  static constexpr size_t kPoints = 2 * kPointUnit;

  // `type` is float32 or float64. There is room for `axes` axes.
  TapTable(Device& device, ElementType type, Interpolation interpolation, size_t axes)
      : add_axis_(device.kernels().vision.add_axis[TypeIndex(type)]),
        type_(type),
        row_bytes_(kPoints * ElementSize(type)),
        scratch_(device) {
    size_t most_taps = 1;
    for (size_t axis = 0; axis < axes; ++axis) most_taps *= TapsPerAxis(interpolation);
    coordinates_ = scratch_.Reserve((axes + 2 * most_taps) * row_bytes_);
    std::memset(coordinates_, 0, axes * row_bytes_);
    taps_ = {0, 0, kPoints, coordinates(axes), coordinates(axes + most_taps)};
  }

  // Room for the coordinates of kPoints points along an axis. The axes' rows adjoin.
  void* coordinates(size_t axis) const { return AddBytes(coordinates_, axis * row_bytes_); }
  const Taps& taps() const { return taps_; }

  // Gives each point one tap, whose weight is 1 unless `weights` has one for each.
  void Begin(size_t points, const void* weights = nullptr) {
    taps_.points = points;
    taps_.taps = 1;
    std::memset(taps_.indices, 0, row_bytes_);
    if (type_ == ElementType::kFloat32)
      std::fill_n(static_cast<float*>(taps_.weights), kPoints, 1.0f);
    if (type_ == ElementType::kFloat64)
      std::fill_n(static_cast<double*>(taps_.weights), kPoints, 1.0);
    if (weights != nullptr) std::memcpy(taps_.weights, weights, points * ElementSize(type_));
  }

  // Call this for each axis of the image, from the outermost.
  void AddAxis(const SampledAxis& axis, const void* coordinates) {
    add_axis_(axis, coordinates, taps_);
  }

 private:
  void (*add_axis_)(const SampledAxis&, const void*, Taps&);
  ElementType type_;
  size_t row_bytes_;
  Scratch scratch_;
  void* coordinates_;
  Taps taps_;
};

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_VISION_TAP_TABLE_H_
