// What the library may do with a Tensor and its users may not.
#ifndef LANEWISE_CORE_TENSOR_INTERNALS_H_
#define LANEWISE_CORE_TENSOR_INTERNALS_H_

#include <cstdint>
#include <cstring>
#include <utility>

#include "lanewise/tensor.h"

namespace lanewise {

// These change a Tensor in place. It holds its Shape inline, so making and moving temporaries would
// measurably slow a small run.
class TensorInternals {
 public:
  static void Assign(Tensor& tensor, ElementType type, const Shape& shape, void* data,
                     detail::StorageRef storage) {
    tensor.type_ = type;
    tensor.writable_ = true;
    tensor.data_ = data;
    tensor.storage_ = std::move(storage);
    AssignShape(tensor.shape_, shape);
  }

  // A tensor in memory that the caller owns and has checked.
  static Tensor Over(void* data, ElementType type, const Shape& shape) {
    Tensor tensor;
    Assign(tensor, type, shape, data, {});
    return tensor;
  }

  // Makes `tensor` refer to the memory of `source` without sharing in its ownership.
  static void AssignView(Tensor& tensor, const Tensor& source) {
    Assign(tensor, source.type_, source.shape_, source.data_, {});
    tensor.writable_ = source.writable_;
  }

  // Moves the ownership of the memory to `tensor`, and leaves `source` a view of it. A copy would
  // cost two atomic operations.
  static void TakeOver(Tensor& tensor, Tensor& source) {
    Assign(tensor, source.type_, source.shape_, source.data_, std::move(source.storage_));
    tensor.writable_ = source.writable_;
  }

  static detail::StorageRef& StorageOf(Tensor& tensor) { return tensor.storage_; }

  // The elements of `whole` from the `first` on, under `shape`. They are read-only, and keep the
  // whole alive. Elements are whole bytes.
  static Tensor PartOf(const Tensor& whole, size_t first, const Shape& shape) {
    LANEWISE_ASSERT(!IsPacked(whole.type_) && first + shape.element_count() <= whole.size());
    Tensor part;
    Assign(part, whole.type_, shape,
           static_cast<std::byte*>(whole.data_) + first * ElementSize(whole.type_), whole.storage_);
    part.writable_ = false;
    return part;
  }

  static void MakeReadOnly(Tensor& tensor) { tensor.writable_ = false; }

  static void Clear(Tensor& tensor) {
    tensor.type_ = ElementType::kUndefined;
    tensor.storage_ = {};
  }

  // Whether no other tensor, and no caller, can reach the memory.
  static bool IsSoleOwner(const Tensor& tensor) {
    return tensor.writable_ && tensor.storage_.unique();
  }

 private:
  // Most of a Shape is unused dimensions, which would take two more cache lines to copy.
  static void AssignShape(Shape& to, const Shape& from) {
    constexpr size_t kUsualRank = 4;
    if (from.rank_ > kUsualRank) {
      to = from;
      return;
    }
    to.rank_ = from.rank_;
    to.has_zero_ = from.has_zero_;
    to.nonzero_product_ = from.nonzero_product_;
    std::memmove(to.dims_, from.dims_, kUsualRank * sizeof(int64_t));
  }
};

inline bool Overlap(const Tensor& a, const Tensor& b) {
  const auto a_start = reinterpret_cast<uintptr_t>(a.data());
  const auto b_start = reinterpret_cast<uintptr_t>(b.data());
  return a.size() != 0 && b.size() != 0 && a_start < b_start + b.byte_size() &&
         b_start < a_start + a.byte_size();
}

// Fills `to` from its start, so it must be at least as large. The tensors may overlap.
inline void CopyElements(const Tensor& from, Tensor& to) {
  LANEWISE_ASSERT(from.byte_size() <= to.byte_size());
  if (from.size() != 0) std::memmove(to.mutable_data(), from.data(), from.byte_size());
}

// Writes the elements of `from` into `to` after its first `used`, also where that is within a byte.
void AppendElements(const Tensor& from, Tensor& to, size_t used);

// Turns each nonzero byte of a bool tensor into 1. Kernels rely on that, and files do not promise
// it.
void NormalizeBools(Tensor& tensor);

}  // namespace lanewise

#endif  // LANEWISE_CORE_TENSOR_INTERNALS_H_
