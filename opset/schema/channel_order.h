// An image is [batch, channels, extents...] in a model, and [batch, extents..., channels] where it
// is stored with its channels last. Both have a rank of 3 or more.
#ifndef LANEWISE_OPSET_SCHEMA_CHANNEL_ORDER_H_
#define LANEWISE_OPSET_SCHEMA_CHANNEL_ORDER_H_

#include "core/dims.h"

namespace lanewise {

inline Dims ChannelsLast(DimSpan image) {
  Dims moved{image[0]};
  moved.append(image.subspan(2)).push_back(image[1]);
  return moved;
}

// A shape of a lower rank, such as a scalar's, is returned as it is.
inline Dims ChannelsFirst(DimSpan stored) {
  if (stored.size() < 3) return stored;
  return Dims{stored[0], stored.back()}.append(stored.subspan(1, stored.size() - 2));
}

}  // namespace lanewise

#endif  // LANEWISE_OPSET_SCHEMA_CHANNEL_ORDER_H_
