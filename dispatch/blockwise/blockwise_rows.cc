#include "dispatch/blockwise/blockwise_rows.h"

#include <algorithm>

#include "dispatch/elementwise/block_caster.h"
#include "dispatch/scratch.h"

namespace lanewise {
namespace {

bool NeedsStaging(const BlockwiseProduct& p) {
  return p.type != ElementType::kFloat32 || p.norm != nullptr ||
         p.b->shape().depth != p.b->format().padded_depth();
}

// Writes some rows of A as float32, normalised and padded with zeros.
void StageRows(const KernelTable& kernels, const BlockwiseProduct& p, size_t first, size_t count,
               float* staged) {
  const size_t depth = p.b->shape().depth;
  const size_t stride = p.b->format().padded_depth();
  MatrixView rows{AddBytes(p.a, first * depth * ElementSize(p.type)), count, depth, depth};
  if (p.type != ElementType::kFloat32 || depth != stride) {
    BlockCaster(kernels, p.type, ElementType::kFloat32)(rows, staged, stride);
    rows = {staged, count, depth, stride};
    for (size_t row = 0; row < count; ++row)
      std::fill_n(staged + row * stride + depth, stride - depth, 0.0f);
  }
  if (p.norm != nullptr)
    kernels.normalize.standardize[TypeIndex(ElementType::kFloat32)].each_row(rows, *p.norm, staged);
}

}  // namespace

BlockwiseRows::BlockwiseRows(Device& device, const BlockwiseProduct& p,
                             const BlockwiseMethod& method, size_t terms)
    : terms_(terms),
      padded_depth_(p.b->format().padded_depth()),
      groups_(p.b->format().groups()),
      storage_(device) {
  const KernelTable& kernels = device.kernels();
  const bool stages = NeedsStaging(p) && padded_depth_ != 0;
  if (terms == 0) {
    floats_ = static_cast<const float*>(p.a);
    if (!stages) return;
    auto* staged = static_cast<float*>(
        storage_.Reserve(ByteSize(ElementType::kFloat32, {static_cast<int64_t>(p.rows),
                                                          static_cast<int64_t>(padded_depth_)})));
    floats_ = staged;
    device.ParallelFor(p.rows, 4 * padded_depth_, [&](size_t begin, size_t end) {
      StageRows(kernels, p, begin, end - begin, staged + begin * padded_depth_);
    });
    return;
  }

  const size_t band = kernels.blockwise.tile_rows;
  const size_t padded_rows = RoundUp(p.rows * terms, band);
  const size_t row_bytes = groups_ * sizeof(QuantizedGroup) + sizeof(float);
  quantized_.groups = static_cast<QuantizedGroup*>(storage_.Reserve(ByteSize(
      ElementType::kUint8, {static_cast<int64_t>(padded_rows), static_cast<int64_t>(row_bytes)})));
  quantized_.units = reinterpret_cast<float*>(quantized_.groups + padded_rows * groups_);
  const auto quantize_bands = [&](size_t begin, size_t end) {
    SmallScratch<16384> scratch(device);
    auto* remainders =
        stages || terms == 2
            ? static_cast<float*>(scratch.Reserve(ElementType::kFloat32,
                                                  (std::min(band, p.rows) + 1) * padded_depth_))
            : nullptr;
    for (size_t first = begin * band; first < std::min(end * band, p.rows); first += band) {
      const size_t count = std::min(band, p.rows - first);
      if (stages) StageRows(kernels, p, first, count, remainders + padded_depth_);
      const float* values = stages ? remainders + padded_depth_
                                   : static_cast<const float*>(p.a) + first * padded_depth_;
      for (size_t row = first; row < first + count; ++row, values += padded_depth_) {
        method.quantize(p.b->format(), values, quantized_, row * terms,
                        terms == 2 ? remainders : nullptr);
        if (terms == 2)
          method.quantize(p.b->format(), remainders, quantized_, 2 * row + 1, nullptr);
      }
    }
  };
  device.ParallelFor(DivideUp(p.rows, band), 8 * band * terms * (padded_depth_ + 32),
                     quantize_bands);
}

}  // namespace lanewise
