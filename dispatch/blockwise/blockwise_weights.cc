#include "dispatch/blockwise/blockwise_weights.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "core/bit_stream.h"
#include "dispatch/elementwise/block_caster.h"
#include "dispatch/interruption.h"

namespace lanewise {
namespace {

Tensor CastOnThisThread(Device& device, const Tensor& tensor, ElementType type) {
  if (tensor.type() == type) return tensor;
  Tensor cast = device.cache().Allocate(type, tensor.shape());
  BlockCaster(device.kernels(), tensor.type(), type)(tensor.data(), tensor.size(),
                                                     cast.mutable_data());
  return cast;
}

// The scales in 16 bits if that loses nothing, as when the model was trained in such a type. With
// blocks of 32 4-bit codes, they are then a ninth of what a product reads, and not a fifth.
Tensor NarrowestScales(Device& device, const Tensor& scales) {
  if (scales.type() != ElementType::kFloat32 || scales.size() == 0) return scales;
  for (const ElementType type : {ElementType::kBFloat16, ElementType::kFloat16}) {
    Tensor narrow = CastOnThisThread(device, scales, type);
    const Tensor restored = CastOnThisThread(device, narrow, ElementType::kFloat32);
    if (std::memcmp(restored.data(), scales.data(), scales.byte_size()) == 0) return narrow;
  }
  return scales;
}

// [columns][blocks] of uint8 or float32. Undefined if there are none.
Tensor SeparateZeroPoints(Device& device, const StoredBlocks& stored) {
  if (stored.zero_points == nullptr) return {};
  if (stored.zero_points->type() != ElementType::kUint8)
    return CastOnThisThread(device, *stored.zero_points, ElementType::kFloat32);
  const BlockwiseShape& shape = stored.shape;
  const size_t blocks = shape.blocks();
  Tensor bytes =
      device.cache().Allocate(ElementType::kUint8, {static_cast<int64_t>(shape.columns * blocks)});
  const auto* packed = static_cast<const uint8_t*>(stored.zero_points->data());
  auto* next = static_cast<uint8_t*>(bytes.mutable_data());
  for (size_t column = 0; column < shape.columns; ++column) {
    BitReader reader(packed + column * shape.zero_point_bytes());
    next = std::generate_n(next, blocks,
                           [&] { return static_cast<uint8_t>(reader.Read(shape.bits)); });
  }
  return bytes;
}

}  // namespace

BlockwiseWeights::BlockwiseWeights(Device& device, const StoredBlocks& stored, bool is_constant)
    : shape_(stored.shape), width_(device.kernels().blockwise.panel_width) {
  const Tensor scales = is_constant ? NarrowestScales(device, stored.scales) : stored.scales;
  Tensor zero_points = SeparateZeroPoints(device, stored);
  int32_t shared_zero_point = 1 << (shape_.bits - 1);
  if (zero_points.type() == ElementType::kUint8 && zero_points.size() != 0) {
    const std::span bytes = zero_points.values<uint8_t>();
    shared_zero_point = bytes[0];
    if (std::ranges::count(bytes, bytes[0]) == std::ssize(bytes)) zero_points = {};
  }
  format_ = {shape_.bits,   shape_.block_depth, shape_.blocks(),
             scales.type(), zero_points.type(), shared_zero_point};
  panel_bytes_ = format_.panel_bytes(width_);
  const Shape panels{static_cast<int64_t>(DivideUp(shape_.columns, width_)),
                     static_cast<int64_t>(panel_bytes_)};
  storage_ = is_constant ? device.weights().Allocate(ElementType::kUint8, panels)
                         : device.cache().Allocate(ElementType::kUint8, panels);

  WorkMeter meter;
  void* panel = storage_.mutable_data();
  for (size_t column = 0; column < shape_.columns && panel_bytes_ != 0; column += width_) {
    const size_t count = std::min(width_, shape_.columns - column);
    if (count != width_) std::memset(panel, 0, panel_bytes_);
    const auto transpose = [&](const Tensor& table, size_t size, size_t length, size_t offset) {
      device.kernels().transpose[size](
          {AddBytes(table.data(), column * length * size), count, length, length},
          AddBytes(panel, offset), width_);
    };
    transpose(scales, ElementSize(scales.type()), format_.blocks, 0);
    if (zero_points.defined()) {
      transpose(zero_points, ElementSize(zero_points.type()), format_.blocks,
                format_.zero_points_offset(width_));
    }
    transpose(stored.codes, sizeof(uint32_t), format_.words(), format_.words_offset(width_));
    panel = AddBytes(panel, panel_bytes_);
    meter.Add(8 * panel_bytes_);
  }
}

void BlockwiseWeights::DequantizeColumn(const KernelTable& kernels, size_t column,
                                        float* values) const {
  const size_t lane = column % width_;
  const uint8_t* panel = PanelAt(column - lane);
  const uint8_t* zero_points = panel + format_.zero_points_offset(width_);
  const auto* words =
      reinterpret_cast<const uint32_t*>(panel + format_.words_offset(width_)) + lane;
  const BlockCaster widen(kernels, format_.scale_type, ElementType::kFloat32);
  const size_t bits = shape_.bits;
  const uint32_t mask = (1U << bits) - 1;
  for (size_t k = 0, at = lane; k < shape_.depth; at += width_) {
    float scale = 0;
    widen(panel + at * widen.source_element_size(), 1, &scale);
    auto zero_point = static_cast<float>(format_.shared_zero_point);
    if (format_.zero_point_type == ElementType::kUint8) zero_point = zero_points[at];
    if (format_.zero_point_type == ElementType::kFloat32)
      zero_point = reinterpret_cast<const float*>(zero_points)[at];
    for (const size_t end = std::min(k + shape_.block_depth, shape_.depth); k < end; ++k) {
      const uint32_t code = (words[k * bits / 32 * width_] >> (k * bits % 32)) & mask;
      values[k] = (static_cast<float>(code) - zero_point) * scale;
    }
  }
}

}  // namespace lanewise
