// How exactly float32 products are computed.
#ifndef LANEWISE_PRECISION_H_
#define LANEWISE_PRECISION_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "lanewise/export.h"

namespace lanewise {

enum class Precision : uint8_t {
  // In float32.
  kExact,
  // In scaled int16, where that pays: products with constant weights, and attention. That is up to
  // twice as fast, and halves the weights' memory. docs/precision.md has the error bound.
  kFast,
};

// "exact" or "fast".
LANEWISE_API std::string ToString(Precision precision);
// Throws Error for any other name.
LANEWISE_API Precision ParsePrecision(std::string_view name);

// The one that the environment variable LANEWISE_PRECISION names, or else kExact.
LANEWISE_API Precision DefaultPrecision();

}  // namespace lanewise

#endif  // LANEWISE_PRECISION_H_
