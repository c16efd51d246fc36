#include "lanewise/tensor.h"

#include <algorithm>
#include <cstdlib>
#include <new>

#include "core/fail.h"
#include "core/memory.h"
#include "core/tensor_internals.h"

namespace lanewise {
namespace {

struct SharedStorage : detail::Storage {
  explicit SharedStorage(std::shared_ptr<const void> kept) : owner(std::move(kept)) {
    release = [](Storage* storage) noexcept { delete static_cast<SharedStorage*>(storage); };
  }

  std::shared_ptr<const void> owner;
};

}  // namespace

Tensor::Tensor(ElementType type, const Shape& shape) : type_(type), writable_(true), shape_(shape) {
  // One allocation holds the reference count, and then the elements.
  void* block = AllocateAligned(kAlignment + ByteSize(type, shape));
  auto* storage = new (block) detail::Storage;
  storage->release = [](detail::Storage* released) noexcept { std::free(released); };
  storage_ = detail::StorageRef(storage);
  data_ = AddBytes(block, kAlignment);
}

Tensor Tensor::Borrow(ElementType type, const Shape& shape, void* data, size_t bytes,
                      std::shared_ptr<const void> owner) {
  const size_t needed = ByteSize(type, shape);
  if (bytes != needed) {
    FailArgument("a tensor of ", type, shape, " takes ", needed, " bytes, but the buffer has ",
                 bytes);
  }
  if (data == nullptr && bytes != 0) FailArgument("the buffer for ", type, shape, " is null");
  if (ElementSize(type) > 1 && bytes != 0 &&
      (reinterpret_cast<uintptr_t>(data) & (ElementSize(type) - 1)) != 0) {
    FailArgument("the buffer for ", type, shape, " is not aligned to ", ElementSize(type),
                 " bytes");
  }
  Tensor tensor;
  TensorInternals::Assign(
      tensor, type, shape, data,
      detail::StorageRef(owner ? new SharedStorage(std::move(owner)) : nullptr));
  return tensor;
}

Tensor Tensor::Borrow(ElementType type, const Shape& shape, const void* data, size_t bytes,
                      std::shared_ptr<const void> owner) {
  Tensor tensor = Borrow(type, shape, const_cast<void*>(data), bytes, std::move(owner));
  tensor.writable_ = false;
  return tensor;
}

Tensor Tensor::Clone() const {
  if (!defined()) return {};
  Tensor clone(type_, shape_);
  CopyElements(*this, clone);
  return clone;
}

Tensor Tensor::Reshaped(const Shape& shape) const {
  if (!defined() || shape.element_count() != shape_.element_count()) {
    FailArgument("cannot reshape ", *this, " to ", shape);
  }
  Tensor view = *this;
  view.shape_ = shape;
  return view;
}

void Tensor::RefuseWrite() { FailArgument("the tensor is read-only"); }

void Tensor::RefuseType(ElementType wanted) const {
  FailArgument("the tensor holds ", type_, ", not ", wanted);
}

std::string ToString(const Tensor& tensor) {
  return tensor.defined() ? Text(tensor.type(), tensor.shape()) : "no tensor";
}

void AppendElements(const Tensor& from, Tensor& to, size_t used) {
  const size_t first_bit = used * ElementBits(to.type());
  const auto* source = static_cast<const uint8_t*>(from.data());
  uint8_t* destination = static_cast<uint8_t*>(to.mutable_data()) + first_bit / 8;
  const size_t shift = first_bit % 8;
  if (shift == 0) {
    std::copy_n(source, from.byte_size(), destination);
    return;
  }
  unsigned carry = destination[0] & ((1u << shift) - 1);
  for (size_t i = 0; i < ByteCount(to.type(), used + from.size()) - first_bit / 8; ++i) {
    if (i < from.byte_size()) carry |= unsigned{source[i]} << shift;
    destination[i] = static_cast<uint8_t>(carry);
    carry >>= 8;
  }
}

void NormalizeBools(Tensor& tensor) {
  if (tensor.type() != ElementType::kBool) return;
  for (uint8_t& byte : std::span(static_cast<uint8_t*>(tensor.mutable_data()), tensor.size())) {
    byte = byte != 0 ? 1 : 0;
  }
}

}  // namespace lanewise
