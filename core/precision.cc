#include <cstdlib>

#include "core/fail.h"
#include "lanewise/precision.h"

namespace lanewise {

std::string ToString(Precision precision) {
  if (precision == Precision::kExact) return "exact";
  return precision == Precision::kFast ? "fast" : Text("precision ", static_cast<int>(precision));
}

Precision ParsePrecision(std::string_view name) {
  for (const Precision precision : {Precision::kExact, Precision::kFast}) {
    if (name == ToString(precision)) return precision;
  }
  FailArgument("unknown precision ", Quoted(name), "; choose exact or fast");
}

Precision DefaultPrecision() {
  const char* name = std::getenv("LANEWISE_PRECISION");
  try {
    return name == nullptr || *name == '\0' ? Precision::kExact : ParsePrecision(name);
  } catch (...) {
    RethrowAt("LANEWISE_PRECISION");
  }
}

}  // namespace lanewise
