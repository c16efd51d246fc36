// Cuts a convolution's output into Winograd squares, and chooses those that the method computes.
//
// In int16, a square's rounding error scales with the norm of all the pixels that it reads, while
// the error bound of an output scales with the norm of its own window. A square where the two
// differ much is left to the direct method. So is one whose pixels are not finite, or are so large
// or small that their squares leave float32's range.
#ifndef LANEWISE_DISPATCH_WINDOW_WINOGRAD_SQUARES_H_
#define LANEWISE_DISPATCH_WINDOW_WINOGRAD_SQUARES_H_

#include "dispatch/scratch.h"
#include "dispatch/window/window.h"

namespace lanewise {

class WinogradSquares {
 public:
  // The output pixels of one square, which the image's edges may cut short.
  struct Square {
    int64_t image;
    Interval lines;
    Interval columns;
  };

  // All squares start out as chosen.
  WinogradSquares(Device& device, const Window& window, size_t side);

  // Sets aside the squares that int16 would not compute within the error bound.
  void SetAsideUneven(const Tensor& input);

  size_t count() const { return count_; }
  // The squares from this position on have been set aside.
  size_t chosen() const { return chosen_; }
  Square operator[](size_t position) const {
    return At(order_ != nullptr ? order_[position] : position);
  }

 private:
  Square At(size_t index) const;
  void FindEnergies(const Tensor& input, float* energies) const;
  bool IsEven(const Square& square, const float* energies) const;

  Device& device_;
  const Window& window_;
  int64_t side_;
  // How many squares an image has along its height and its width.
  int64_t down_;
  int64_t across_;
  size_t count_;
  size_t chosen_;
  Scratch scratch_{device_};
  // Null while the squares are in row-major order.
  size_t* order_ = nullptr;
};

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_WINDOW_WINOGRAD_SQUARES_H_
