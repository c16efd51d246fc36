// Packs a B that many products will read, so that they need not each do so. Floats and integers
// keep their type:
//
//   packed[p][k][j] = B[k][p * width + j]
//
// p counts panels, and `width` is the kernel's panel width, or less if all of B is narrower. For a
// scaled product, the blocks of depths follow one another, each with the panels that
// scaled_kernels.h describes. The result suits only a device of the same ISA.
#ifndef LANEWISE_DISPATCH_PRODUCT_PACKING_H_
#define LANEWISE_DISPATCH_PRODUCT_PACKING_H_

#include <algorithm>
#include <functional>

#include "dispatch/interruption.h"
#include "dispatch/product/conversion.h"
#include "dispatch/product/product.h"

namespace lanewise {

// The width of the panels of a B with so many columns.
inline size_t PackedWidth(size_t lanes, size_t panel_width, size_t columns) {
  return columns >= panel_width ? panel_width : RoundUp(columns, lanes);
}

// An estimate for packing, in the units of Device::ParallelFor. It allows for scattered reads and
// for fresh pages.
constexpr size_t PackingWork(size_t depth, size_t columns) {
  return 20 * (depth + 4) * std::max<size_t>(columns, 16);
}

// A B before it is packed.
struct UnpackedMatrix {
  ElementType type;
  Matrix matrix;
  size_t depth;
  size_t columns;
};

// Packs for scaled products, on the calling thread. Each thread needs its own.
class ScaledPacker {
 public:
  explicit ScaledPacker(Device& device) : kernels_(device.kernels().scaled), reader_(device) {}

  // How many bytes Pack writes.
  size_t PackedBytes(size_t depth, size_t columns) const;
  // Returns false if ScaledKernels::pack refuses a column.
  bool Pack(const UnpackedMatrix& b, void* packed);

 private:
  const ScaledKernels& kernels_;
  RowReader reader_;
  WorkMeter meter_;
};

// Packed matrices of one shape, such as those of a convolution's groups. Thread-safe.
class PackedMatrices {
 public:
  enum class Use : uint8_t {
    // For weights that serve one run. They go into recycled memory, and are never scaled.
    kOnce,
    // They are scaled where ScalesProduct says so, unless their values are out of range for that.
    kConstant,
  };

  PackedMatrices() = default;
  // Matrix i starts offset_of(i) elements after `first`. Runs on the calling thread.
  PackedMatrices(
      Device& device, Use use, const UnpackedMatrix& first, size_t count = 1,
      const std::function<size_t(size_t)>& offset_of = [](size_t) { return 0; });

  // What a Product that reads them has as the type of B.
  ElementType type() const { return type_; }
  bool is_scaled() const { return type_ == kScaledType; }
  size_t byte_size() const { return storage_.size(); }
  size_t matrix_bytes() const { return matrix_bytes_; }

  Matrix operator[](size_t i) const {
    return {.data = AddBytes(storage_.data(), i * matrix_bytes_), .packed = true};
  }
  // Copies a column of the first matrix, which has that depth and is not scaled.
  void CopyColumn(const Device& device, size_t depth, size_t columns, size_t column,
                  void* to) const;

 private:
  ElementType type_ = ElementType::kUndefined;
  size_t matrix_bytes_ = 0;
  Tensor storage_;
};

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_PRODUCT_PACKING_H_
