#ifndef LANEWISE_TESTS_SUPPORT_GUARDED_BUFFER_H_
#define LANEWISE_TESTS_SUPPORT_GUARDED_BUFFER_H_

#include <cstddef>

#include "lanewise/tensor.h"

namespace lanewise {

enum class Against { kEnd, kStart };

// Memory between two unmapped pages, so that an overrun faults without a sanitizer.
class GuardedBuffer {
 public:
  explicit GuardedBuffer(size_t capacity);
  GuardedBuffer(const GuardedBuffer&) = delete;
  GuardedBuffer& operator=(const GuardedBuffer&) = delete;
  ~GuardedBuffer();

  // A tensor that touches one of the pages. It holds whatever was there.
  Tensor Place(ElementType type, const Shape& shape, Against side = Against::kEnd);
  // The same, holding the first elements of `source`.
  Tensor Copy(const Tensor& source, const Shape& shape, Against side = Against::kEnd);

 private:
  size_t page_;
  size_t capacity_;
  char* mapping_;
};

// A copy that ends against an unmapped page, and keeps its own buffer alive.
Tensor Guarded(const Tensor& source);

}  // namespace lanewise

#endif  // LANEWISE_TESTS_SUPPORT_GUARDED_BUFFER_H_
