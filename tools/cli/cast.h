#ifndef LANEWISE_TOOLS_CLI_CAST_H_
#define LANEWISE_TOOLS_CLI_CAST_H_

#include "lanewise/operator.h"

namespace lanewise::cli {

// Casts on the lowest ISA, so that the kernels under test play no part in judging their own
// results.
inline Tensor CastTo(const Tensor& tensor, ElementType type) {
  const Context context(
      {.isa = AvailableIsas().front(), .threads = 1, .precision = Precision::kExact});
  return Call(context, "Cast", {tensor}, {{"to", static_cast<int64_t>(type)}});
}

}  // namespace lanewise::cli

#endif  // LANEWISE_TOOLS_CLI_CAST_H_
