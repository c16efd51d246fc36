// The driver that gathers slices of a tensor that is quantised in blocks, and dequantises them:
//
//   output[o][j][i] = (value(codes[o][indices[j]][i]) - zero_point) * scale
//
// Each block has a scale and a zero point. It is `block_length` elements along `block_axis`, and
// one along the others. A negative index counts from the back, and one out of range gives zeros.
//
// The caller checks the shapes.
#ifndef LANEWISE_DISPATCH_BLOCKWISE_BLOCKWISE_GATHER_H_
#define LANEWISE_DISPATCH_BLOCKWISE_BLOCKWISE_GATHER_H_

#include <array>
#include <span>

#include "dispatch/device.h"
#include "lanewise/tensor.h"

namespace lanewise {

struct BlockwiseGather {
  // Of the codes, which follow each other without padding.
  Shape shape;
  size_t bits;
  const uint8_t* codes;
  // What each code stands for, also as a zero point.
  const std::array<float, 256>& values;
  size_t block_axis;
  size_t block_length;
  // They have the codes' rank and the output's type. An axis of length 1 broadcasts.
  const Tensor& scales;
  // Codes in the order of the scales, or null if all are `shared_zero_point`.
  const uint8_t* zero_points;
  // How many codes apart their rows are, which is more than the scales' where they are padded.
  size_t zero_point_stride;
  float shared_zero_point;
  size_t axis;
  // int32 or int64.
  const Tensor& indices;
};

void GatherBlockwise(Device& device, const BlockwiseGather& gather, Tensor& output);

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_BLOCKWISE_BLOCKWISE_GATHER_H_
