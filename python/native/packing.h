// Converts elements of under 8 bits between ml_dtypes' layout, which has one in the low bits of
// each byte, and ONNX's, which is one stream of bits that fills each byte from its lowest bit up.
#ifndef LANEWISE_PYTHON_NATIVE_PACKING_H_
#define LANEWISE_PYTHON_NATIVE_PACKING_H_

#include <cstddef>
#include <cstdint>

#include "lanewise/tensor.h"

namespace lanewise::python {

// `elements` has a byte for each element of the tensor. The padding bits become 0.
inline void Pack(const uint8_t* elements, Tensor& tensor) {
  const size_t bits = ElementBits(tensor.type());
  auto* packed = static_cast<uint8_t*>(tensor.mutable_data());
  uint32_t pending = 0;
  size_t pending_bits = 0;
  for (size_t i = 0, count = tensor.size(); i < count; ++i) {
    pending |= (elements[i] & ((1U << bits) - 1)) << pending_bits;
    pending_bits += bits;
    if (pending_bits < 8) continue;
    *packed++ = static_cast<uint8_t>(pending);
    pending >>= 8;
    pending_bits -= 8;
  }
  if (pending_bits != 0) *packed = static_cast<uint8_t>(pending);
}

inline void Unpack(const Tensor& tensor, uint8_t* elements) {
  const size_t bits = ElementBits(tensor.type());
  const auto* packed = static_cast<const uint8_t*>(tensor.data());
  uint32_t pending = 0;
  size_t pending_bits = 0;
  for (size_t i = 0, count = tensor.size(); i < count; ++i) {
    if (pending_bits < bits) {
      pending |= uint32_t{*packed++} << pending_bits;
      pending_bits += 8;
    }
    elements[i] = static_cast<uint8_t>(pending & ((1U << bits) - 1));
    pending >>= bits;
    pending_bits -= bits;
  }
}

}  // namespace lanewise::python

#endif  // LANEWISE_PYTHON_NATIVE_PACKING_H_
