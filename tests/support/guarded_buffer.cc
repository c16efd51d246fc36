#include "tests/support/guarded_buffer.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <stdexcept>

#include "core/memory.h"

namespace lanewise {

namespace {

// QEMU reads the lanes that an AVX2 load masks off, which no CPU does. Writes still fault there.
int GuardProtection() {
  return std::getenv("LANEWISE_READABLE_GUARDS") != nullptr ? PROT_READ : PROT_NONE;
}

}  // namespace

GuardedBuffer::GuardedBuffer(size_t capacity)
    : page_(static_cast<size_t>(sysconf(_SC_PAGESIZE))),
      capacity_(RoundUp(capacity, page_)),
      mapping_(static_cast<char*>(mmap(nullptr, capacity_ + 2 * page_, GuardProtection(),
                                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))) {
  if (mapping_ == MAP_FAILED ||
      // QEMU refuses a length of 0.
      (capacity_ != 0 && mprotect(mapping_ + page_, capacity_, PROT_READ | PROT_WRITE) != 0)) {
    throw std::runtime_error("cannot map a guarded buffer");
  }
}

GuardedBuffer::~GuardedBuffer() { munmap(mapping_, capacity_ + 2 * page_); }

Tensor GuardedBuffer::Place(ElementType type, const Shape& shape, Against side) {
  const size_t bytes = ByteSize(type, shape);
  if (bytes > capacity_) throw std::logic_error("the guarded buffer is too small");
  return Tensor::Borrow(type, shape,
                        mapping_ + page_ + (side == Against::kEnd ? capacity_ - bytes : 0), bytes);
}

Tensor GuardedBuffer::Copy(const Tensor& source, const Shape& shape, Against side) {
  Tensor tensor = Place(source.type(), shape, side);
  std::memcpy(tensor.mutable_data(), source.data(), tensor.byte_size());
  return tensor;
}

Tensor Guarded(const Tensor& source) {
  const auto buffer = std::make_shared<GuardedBuffer>(source.byte_size());
  Tensor copy = buffer->Copy(source, source.shape());
  return Tensor::Borrow(copy.type(), copy.shape(), copy.mutable_data(), copy.byte_size(), buffer);
}

}  // namespace lanewise
