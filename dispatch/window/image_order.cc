#include "dispatch/window/image_order.h"

#include <algorithm>
#include <array>

#include "dispatch/movement/copy.h"

namespace lanewise {
namespace {

// An image as a batch of matrices, whose transposition changes the order.
class ImageMatrices {
 public:
  ImageMatrices(const Tensor& image, bool channels_last)
      : image_(image), split_(channels_last ? image.rank() - 1 : 2) {}

  size_t rows() const { return static_cast<size_t>(image_.shape().Product(1, split_)); }
  size_t columns() const {
    return static_cast<size_t>(image_.shape().Product(split_, image_.rank()));
  }

  // Memory for the other order: the image's own if no element would move.
  Tensor Other(Device& device) const {
    std::array<int64_t, kMaxRank> dims;
    auto* end = std::ranges::copy(image_.shape(), dims.data()).out;
    std::rotate(dims.data() + 1, dims.data() + split_, end);
    const Shape shape(std::span<const int64_t>(dims.data(), end));
    return moves() ? device.cache().Allocate(image_.type(), shape) : image_.Reshaped(shape);
  }
  bool moves() const { return rows() != 1 && columns() != 1; }

 private:
  const Tensor& image_;
  size_t split_;
};

}  // namespace

void WithImagesInOrder(Device& device, ImageOrder order, bool wants_last, const Tensor& input,
                       Tensor& output, const ComputeImage& compute) {
  Tensor image = input;
  if (order.input_last != wants_last) {
    const ImageMatrices matrices(input, order.input_last);
    image = matrices.Other(device);
    if (matrices.moves())
      TransposeMatrices(device, input, matrices.rows(), matrices.columns(), image);
  }
  if (order.output_last == wants_last) return compute(image, output);
  const ImageMatrices matrices(output, order.output_last);
  Tensor result = matrices.Other(device);
  compute(image, result);
  if (matrices.moves())
    TransposeMatrices(device, result, matrices.columns(), matrices.rows(), output);
}

}  // namespace lanewise
