// Turns a Conv, a Gemm or a MatMul of dequantised operands into a product of bytes.
#ifndef LANEWISE_RUNTIME_REWRITES_QUANTIZED_PRODUCTS_H_
#define LANEWISE_RUNTIME_REWRITES_QUANTIZED_PRODUCTS_H_

#include <functional>

#include "runtime/rewrites/quantized_values.h"

namespace lanewise {

struct ProductOfBytes {
  FlatNode node;
  // The readers whose work it has taken over.
  std::vector<const FlatNode*> absorbed;
};

inline bool IsProduct(const FlatNode& node) {
  return node.Is("Conv") || node.Is("Gemm") || node.Is("MatMul");
}

// The node that replaces `product`, or why there is none. `find` gives null for a value that is not
// dequantised.
std::variant<ProductOfBytes, std::string_view> FuseQuantizedProduct(
    Editor& editor, const FlatNode& product,
    const std::function<const DequantizedValue*(ValueId)>& find);

}  // namespace lanewise

#endif  // LANEWISE_RUNTIME_REWRITES_QUANTIZED_PRODUCTS_H_
