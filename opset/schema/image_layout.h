#ifndef LANEWISE_OPSET_SCHEMA_IMAGE_LAYOUT_H_
#define LANEWISE_OPSET_SCHEMA_IMAGE_LAYOUT_H_

#include <algorithm>

#include "opset/schema/node_setup.h"
#include "opset/schema/shape_call.h"

namespace lanewise {

// How one node's images are stored. With this, an operator that has the trait `images` works out
// its shapes and errors in the model's order of axes, and moves elements in the stored order.
class ImageLayout {
 public:
  explicit ImageLayout(const NodeSetup& node, Ports images = Input(0))
      : channels_last_(node.fusion().channels_last && !node.fusion().output_first),
        input_last_(node.fusion().channels_last && !node.fusion().input_first),
        images_(input_last_ ? images : Ports()) {}

  // Of the outputs, and also of the inputs unless the operator has the trait `mixes_orders`.
  bool channels_last() const { return channels_last_; }
  bool input_last() const { return input_last_; }
  ShapeCall InModelOrder(const ShapeCall& call) const { return call.WithChannelsLast(images_); }

  // These convert a shape, an axis or a list from the model's order of axes to the stored one.
  Shape Stored(const PartialShape& dims) const {
    const Shape shape = ShapeOf(dims);
    return channels_last_ ? ChannelsLast(shape.dims()).shape() : shape;
  }
  size_t StoredAxis(size_t axis, size_t rank) const {
    if (!channels_last_ || axis == 0) return axis;
    return axis == 1 ? rank - 1 : axis - 1;
  }
  template <typename T>
  void ToStoredOrder(std::span<T> for_each_axis) const {
    if (channels_last_)
      std::rotate(for_each_axis.begin() + 1, for_each_axis.begin() + 2, for_each_axis.end());
  }

 private:
  bool channels_last_;
  bool input_last_;
  Ports images_;
};

}  // namespace lanewise

#endif  // LANEWISE_OPSET_SCHEMA_IMAGE_LAYOUT_H_
