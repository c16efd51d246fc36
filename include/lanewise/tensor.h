#ifndef LANEWISE_TENSOR_H_
#define LANEWISE_TENSOR_H_

#include <atomic>
#include <cstddef>
#include <initializer_list>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <utility>

#include "lanewise/element_type.h"
#include "lanewise/export.h"
#include "lanewise/shape.h"

namespace lanewise {
namespace detail {

// The counted owner of a tensor's memory. The count lives here, not in a std::shared_ptr, so that
// reusing a cached buffer needs no allocation.
struct Storage {
  std::atomic<size_t> references{1};
  void (*release)(Storage*) noexcept = nullptr;
};

class StorageRef {
 public:
  StorageRef() = default;
  explicit StorageRef(Storage* storage) : storage_(storage) {}
  StorageRef(const StorageRef& other) : storage_(other.storage_) {
    if (storage_ != nullptr) storage_->references.fetch_add(1, std::memory_order_relaxed);
  }
  StorageRef(StorageRef&& other) noexcept : storage_(std::exchange(other.storage_, nullptr)) {}
  StorageRef& operator=(StorageRef other) noexcept {
    std::swap(storage_, other.storage_);
    return *this;
  }
  ~StorageRef() {
    if (storage_ == nullptr) return;
    if (unique() || storage_->references.fetch_sub(1, std::memory_order_acq_rel) == 1) {
      storage_->release(storage_);
    }
  }

  Storage* get() const { return storage_; }
  bool unique() const {
    return storage_ != nullptr && storage_->references.load(std::memory_order_acquire) == 1;
  }

 private:
  Storage* storage_ = nullptr;
};

}  // namespace detail

// A dense, row-major array. A Tensor is a handle: its copies share one block of memory, and Clone()
// makes another. The memory is its own, or borrowed from the caller.
class LANEWISE_API Tensor {
 public:
  // Undefined: stands for an omitted input, or an output that is yet to be allocated.
  Tensor() {}  // NOLINT(modernize-use-equals-default): that would zero the unused dimensions.

  // Allocates, and leaves the elements uninitialised.
  Tensor(ElementType type, const Shape& shape);

  // Allocates, and copies `values`, of which there must be one for each element.
  template <typename T>
  static Tensor From(const Shape& shape, std::span<const T> values) {
    return Borrow(shape, values).Clone();
  }
  template <typename T>
  static Tensor From(const Shape& shape, std::initializer_list<T> values) {
    return From(shape, std::span(values.begin(), values.size()));
  }

  // Views `bytes` bytes of the caller's memory, which must be aligned for the type, hold exactly
  // the shape, and outlive the view unless `owner` keeps it alive. Const memory is read-only.
  static Tensor Borrow(ElementType type, const Shape& shape, void* data, size_t bytes,
                       std::shared_ptr<const void> owner = nullptr);
  static Tensor Borrow(ElementType type, const Shape& shape, const void* data, size_t bytes,
                       std::shared_ptr<const void> owner = nullptr);
  template <typename T, size_t kExtent>
  static Tensor Borrow(const Shape& shape, std::span<T, kExtent> values) {
    return Borrow(ElementTypeOf<T>(), shape, values.data(), values.size_bytes());
  }

  bool defined() const { return type_ != ElementType::kUndefined; }
  bool writable() const { return writable_; }
  ElementType type() const { return type_; }
  const Shape& shape() const { return shape_; }
  size_t rank() const { return shape_.rank(); }
  size_t size() const { return defined() ? static_cast<size_t>(shape_.element_count()) : 0; }
  size_t byte_size() const { return ByteCount(type_, size()); }

  const void* data() const { return data_; }
  // Throws Error if the tensor is read-only.
  void* mutable_data() {
    if (!writable_) [[unlikely]]
      RefuseWrite();
    return data_;
  }

  // Both throw Error unless T is the element type.
  template <typename T>
  std::span<const T> values() const {
    if (type_ != ElementTypeOf<T>()) [[unlikely]]
      RefuseType(ElementTypeOf<T>());
    return {static_cast<const T*>(data()), size()};
  }
  template <typename T>
  std::span<T> mutable_values() {
    return {static_cast<T*>(mutable_data()), values<T>().size()};
  }

  Tensor Clone() const;
  // The same memory under another shape with as many elements.
  Tensor Reshaped(const Shape& shape) const;

 private:
  friend class TensorInternals;

  [[noreturn]] static void RefuseWrite();
  [[noreturn]] void RefuseType(ElementType wanted) const;

  ElementType type_ = ElementType::kUndefined;
  bool writable_ = false;
  void* data_ = nullptr;
  detail::StorageRef storage_;
  Shape shape_;
};

using NamedTensors = std::map<std::string, Tensor, std::less<>>;

// "float32[2, 3]".
LANEWISE_API std::string ToString(const Tensor& tensor);

}  // namespace lanewise

#endif  // LANEWISE_TENSOR_H_
