// Cuts a convolution into boxes, and copies them between images and scratch.
//
// A box is the output pixels of one image that lie within an interval on each axis. It is small
// enough to stay in L2 together with the input that it reads. That input is copied to scratch, with
// the padding written out and in the order that the kernel needs, so an image may come in either.
#ifndef LANEWISE_DISPATCH_WINDOW_BOXES_H_
#define LANEWISE_DISPATCH_WINDOW_BOXES_H_

#include <array>
#include <span>

#include "dispatch/product/epilogue.h"
#include "dispatch/window/window.h"

namespace lanewise {

using Extents = std::array<int64_t, Window::kAxes>;

struct WindowBox {
  int64_t image;
  std::array<Interval, Window::kAxes> outputs;
};

// The distances between the elements of an image or of a box in scratch.
struct ImageStrides {
  int64_t channel;
  Extents axes;
  int64_t image;

  static ImageStrides Of(const Extents& extents, size_t channels, bool channels_last);
};

// The operands of a convolution, as conv.h describes them.
struct ConvCall {
  Window window;
  const Tensor& input;
  ImageOrder order;
  const Epilogue& epilogue;
  Tensor& output;
  // If not empty, `input` has no memory, and its channels are those of these images in turn.
  std::span<const Tensor* const> parts{};
};

class WindowBoxes {
 public:
  // The scratch for a box takes so many bytes for each pixel that it reads and that it writes.
  WindowBoxes(const Window& window, size_t input_bytes, size_t output_bytes, size_t least_count);

  // False if the window is so large or sparse that a box would be mostly overlap or gaps.
  bool pay() const;
  size_t count() const {
    return window_.batch * static_cast<size_t>(cuts_[0] * cuts_[1] * cuts_[2]);
  }
  WindowBox operator[](size_t number) const;
  // The size of the largest box, and that of the input which it reads.
  const Extents& extents() const { return extents_; }
  Extents spans() const;

 private:
  double Bytes() const;

  const Window& window_;
  size_t input_bytes_;
  size_t output_bytes_;
  Extents extents_;
  Extents cuts_;
};

// Moves the channels in `channels` of boxes, for images of one type.
class BoxCopier {
 public:
  BoxCopier(Device& device, const ConvCall& call);

  bool ReadsPadding(const WindowBox& box) const;
  // Copies every step-th input pixel that the box reads along each axis, from `first` on. Places
  // of padding are left as they are.
  void Read(const WindowBox& box, Interval channels, const Extents& first, const Extents& steps,
            void* scratch, const ImageStrides& strides) const;
  // Copies all that the box reads of an input that is in parts.
  void ReadParts(const WindowBox& box, void* scratch, const ImageStrides& strides) const;
  void ReadResidual(const WindowBox& box, Interval channels, void* scratch,
                    const ImageStrides& strides) const;
  void Write(const WindowBox& box, Interval channels, const void* scratch,
             const ImageStrides& strides) const;

  void* output() const { return output_; }
  const ImageStrides& input_strides() const { return input_strides_; }
  const ImageStrides& output_strides() const { return output_strides_; }
  // In elements, of the first pixel that a box reads, which must not be padding, and that it
  // writes.
  size_t InputOffset(const WindowBox& box) const;
  size_t OutputOffset(const WindowBox& box) const;

 private:
  void Copy(int64_t channels, const Extents& counts, const void* source, const ImageStrides& from,
            void* destination, const ImageStrides& to) const;

  Device& device_;
  const ConvCall& call_;
  size_t size_;
  ImageStrides input_strides_;
  ImageStrides output_strides_;
  void* output_;
};

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_WINDOW_BOXES_H_
