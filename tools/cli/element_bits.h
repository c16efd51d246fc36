#ifndef LANEWISE_TOOLS_CLI_ELEMENT_BITS_H_
#define LANEWISE_TOOLS_CLI_ELEMENT_BITS_H_

#include <cstddef>
#include <cstdint>

#include "lanewise/tensor.h"

namespace lanewise::cli {

// The bits of one element of a tensor whose type is among kNarrowTypes.
inline uint32_t NarrowElementBits(const Tensor& tensor, size_t index) {
  const size_t bits = ElementBits(tensor.type());
  const size_t shift = index * bits % 8;
  const uint8_t* first = static_cast<const uint8_t*>(tensor.data()) + index * bits / 8;
  // A 6-bit element may go on in the next byte.
  const uint32_t window = first[0] | (shift + bits > 8 ? uint32_t{first[1]} << 8 : 0);
  return window >> shift & ((1U << bits) - 1);
}

}  // namespace lanewise::cli

#endif  // LANEWISE_TOOLS_CLI_ELEMENT_BITS_H_
