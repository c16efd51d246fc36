#ifndef LANEWISE_OPSET_SCHEMA_SHAPE_CALL_H_
#define LANEWISE_OPSET_SCHEMA_SHAPE_CALL_H_

#include <span>

#include "core/dims.h"
#include "dispatch/device.h"
#include "lanewise/declaration.h"
#include "opset/schema/channel_order.h"

namespace lanewise {

// The inputs of a node as its shape rule sees them. In a run they are the tensors themselves. At
// load only their ranks are certain: a dimension may be unknown, and only a constant has elements.
class ShapeCall {
 public:
  // An omitted input is null or undefined. At load, `dims` has an entry for each input, null if it
  // is omitted, and `tensors` has only the constants.
  ShapeCall(Device& device, std::span<const Tensor* const> tensors,
            const Dims* const* dims = nullptr)
      : device_(device), tensors_(tensors), dims_(dims) {}

  Device& device() const { return device_; }
  size_t input_count() const { return tensors_.size(); }
  bool has_input(size_t i) const {
    if (i >= tensors_.size()) return false;
    return dims_ != nullptr ? dims_[i] != nullptr
                            : tensors_[i] != nullptr && tensors_[i]->defined();
  }

  // Always in the model's order of axes.
  Dims dims(size_t i) const {
    const DimSpan stored = dims_ != nullptr ? dims_[i]->from(0) : tensors_[i]->shape().dims();
    return channels_last_.has_input(i) ? ChannelsFirst(stored) : Dims(stored);
  }
  // Input i, or null if its elements are not known yet.
  const Tensor* known(size_t i) const { return tensors_[i]; }

  // The same call, told that these inputs are stored with their channels last.
  ShapeCall WithChannelsLast(Ports images) const {
    ShapeCall call = *this;
    call.channels_last_ = images;
    return call;
  }

 protected:
  std::span<const Tensor* const> tensors() const { return tensors_; }

 private:
  Device& device_;
  std::span<const Tensor* const> tensors_;
  const Dims* const* dims_;
  Ports channels_last_;
};

}  // namespace lanewise

#endif  // LANEWISE_OPSET_SCHEMA_SHAPE_CALL_H_
