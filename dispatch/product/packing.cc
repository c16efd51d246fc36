#include "dispatch/product/packing.h"

#include <cstring>

namespace lanewise {

namespace {

size_t PanelWidthOf(const Device& device, const UnpackedMatrix& b) {
  const MatMulKernel& kernel = ChooseProductKernel(device, b.type).functions;
  return PackedWidth(kernel.lanes(), kernel.panel_width(), b.columns);
}

void PackInOwnType(const Device& device, const UnpackedMatrix& b, void* packed, WorkMeter& meter) {
  const size_t width = PanelWidthOf(device, b);
  const size_t size = ElementSize(b.type);
  const auto pack = ChooseProductKernel(device, b.type).functions.pack;
  const bool is_narrow = b.type != ComputeType(b.type);
  // A block spans few panels, so that few streams are written at once.
  const size_t block_columns = (is_narrow ? 1 : 16) * width;
  constexpr size_t kBlockDepth = 4096;
  for (size_t column = 0; column < b.columns; column += block_columns) {
    const size_t count = std::min(block_columns, b.columns - column);
    for (size_t k = 0; k < b.depth; k += kBlockDepth) {
      const size_t rows = std::min(kBlockDepth, b.depth - k);
      const Matrix block = b.matrix.From(k, column, b.type);
      void* panel = AddBytes(packed, (column * b.depth + k * width) * size);
      if (is_narrow) {
        if (count != width) std::memset(panel, 0, rows * width * size);
        CopyMatrix(device.kernels(), b.type, block, rows, count, panel, width);
      } else {
        pack({rows, count, block.data, block.row_stride, block.column_stride, panel, width,
              b.depth * width});
      }
      meter.Add(PackingWork(rows, count));
    }
  }
}

}  // namespace

size_t ScaledPacker::PackedBytes(size_t depth, size_t columns) const {
  const size_t block = BlockDepth(depth);
  const size_t last = (depth - 1) % block + 1;
  return RoundUp(columns, kernels_.lanes) *
         ((depth - last) / block * ScaledColumnBytes(block) + ScaledColumnBytes(last));
}

bool ScaledPacker::Pack(const UnpackedMatrix& b, void* packed) {
  const size_t block = BlockDepth(b.depth);
  for (size_t k = 0; k < b.depth; k += block) {
    const size_t depth = std::min(block, b.depth - k);
    for (size_t column = 0; column < b.columns; column += kernels_.panel_width) {
      const size_t count = std::min(kernels_.panel_width, b.columns - column);
      if (!kernels_.pack(reader_.Read(b.matrix.From(k, column, b.type), b.type, depth, count),
                         packed))
        return false;
      packed = AddBytes(packed, RoundUp(count, kernels_.lanes) * ScaledColumnBytes(depth));
      meter_.Add(PackingWork(depth, count));
    }
  }
  return true;
}

PackedMatrices::PackedMatrices(Device& device, Use use, const UnpackedMatrix& first, size_t count,
                               const std::function<size_t(size_t)>& offset_of) {
  const auto pack_all = [&](ElementType type, size_t bytes, const auto& pack) {
    type_ = type;
    matrix_bytes_ = bytes;
    const Shape shape{static_cast<int64_t>(count), static_cast<int64_t>(bytes)};
    storage_ = {};
    storage_ = use == Use::kOnce ? device.cache().Allocate(ElementType::kUint8, shape)
                                 : device.weights().Allocate(ElementType::kUint8, shape);
    for (size_t i = 0; i < count && bytes != 0; ++i) {
      UnpackedMatrix b = first;
      b.matrix.data = AddBytes(b.matrix.data, offset_of(i) * ElementSize(b.type));
      if (!pack(b, AddBytes(storage_.mutable_data(), i * bytes))) return false;
    }
    return true;
  };
  if (use == Use::kConstant && ScalesProduct(device, first.type, first.depth, first.columns)) {
    ScaledPacker packer(device);
    if (pack_all(kScaledType, packer.PackedBytes(first.depth, first.columns),
                 [&](const UnpackedMatrix& b, void* packed) { return packer.Pack(b, packed); }))
      return;
  }
  const size_t columns =
      first.columns == 0 ? 0 : RoundUp(first.columns, PanelWidthOf(device, first));
  WorkMeter meter;
  pack_all(first.type, first.depth * columns * ElementSize(first.type),
           [&](const UnpackedMatrix& b, void* packed) {
             PackInOwnType(device, b, packed, meter);
             return true;
           });
}

void PackedMatrices::CopyColumn(const Device& device, size_t depth, size_t columns, size_t column,
                                void* to) const {
  const size_t width = PanelWidthOf(device, {type_, {}, depth, columns});
  const size_t lane = column % width;
  WithKnownSize(ElementSize(type_), [&](auto size) {
    const void* first = AddBytes(storage_.data(), ((column - lane) * depth + lane) * size);
    for (size_t k = 0; k < depth; ++k)
      std::memcpy(AddBytes(to, k * size), AddBytes(first, k * width * size), size);
  });
}

}  // namespace lanewise
