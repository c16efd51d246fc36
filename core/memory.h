// Aligned memory, and the arithmetic of sizes.
#ifndef LANEWISE_CORE_MEMORY_H_
#define LANEWISE_CORE_MEMORY_H_

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "core/fail.h"
#include "lanewise/element_type.h"
#include "lanewise/shape.h"

namespace lanewise {

// A cache line, which is also the widest x86 vector.
inline constexpr size_t kAlignment = 64;

// Far beyond any machine, and low enough that padding a size cannot overflow.
inline constexpr size_t kMaxTensorBytes = size_t{1} << 56;

constexpr size_t DivideUp(size_t value, size_t divisor) {
  LANEWISE_ASSERT(divisor != 0 && value + (divisor - 1) >= value);
  return (value + divisor - 1) / divisor;
}
constexpr size_t RoundUp(size_t value, size_t unit) { return DivideUp(value, unit) * unit; }

// Throws Error for a type that lanewise lacks and for a size above kMaxTensorBytes.
inline size_t ByteSize(ElementType type, const Shape& shape) {
  if (ElementBits(type) == 0) FailUnsupported("the element type ", type, " is not supported");
  size_t bits = 0;
  if (__builtin_mul_overflow(shape.element_count(), ElementBits(type), &bits) ||
      bits > 8 * kMaxTensorBytes) {
    FailArgument("a tensor of ", type, shape, " is too large");
  }
  return DivideUp(bits, 8);
}

// Aligned to kAlignment, and released with std::free. Throws Error when memory runs out.
void* AllocateAligned(size_t bytes);

// Like AllocateAligned, but a large block is mapped directly, so that FreeReturnable gives it back
// to the system; std::free may keep it. Pass both the same `bytes`.
void* AllocateReturnable(size_t bytes);
void FreeReturnable(void* block, size_t bytes);

// The smaller of physical memory and the cgroup's limit, as they were at the first call.
size_t DefaultMemoryLimit();

// Pointer arithmetic in bytes, for code that knows its elements' size but not their type.
template <typename Offset>
const void* AddBytes(const void* pointer, Offset bytes) {
  return static_cast<const std::byte*>(pointer) + bytes;
}
template <typename Offset>
void* AddBytes(void* pointer, Offset bytes) {
  return static_cast<std::byte*>(pointer) + bytes;
}

// Calls body(bytes). The sizes 1, 2, 4 and 8 are passed as compile-time constants, so that a memcpy
// of that size becomes one move instruction.
template <class Body>
void WithKnownSize(size_t bytes, const Body& body) {
  switch (bytes) {
    case 1:
      return body(std::integral_constant<size_t, 1>());
    case 2:
      return body(std::integral_constant<size_t, 2>());
    case 4:
      return body(std::integral_constant<size_t, 4>());
    case 8:
      return body(std::integral_constant<size_t, 8>());
    default:
      return body(bytes);
  }
}

}  // namespace lanewise

#endif  // LANEWISE_CORE_MEMORY_H_
