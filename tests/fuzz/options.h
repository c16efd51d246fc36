#ifndef LANEWISE_TESTS_FUZZ_OPTIONS_H_
#define LANEWISE_TESTS_FUZZ_OPTIONS_H_

#include <string_view>
#include <vector>

#include "lanewise/options.h"

namespace lanewise {

// The ISA, its features and the precision for a fuzzer's input. Any change to that draws them anew.
inline Options OptionsFor(std::string_view input) {
  static const std::vector<Isa> kIsas = AvailableIsas();
  const size_t hash = std::hash<std::string_view>()(input);
  return {.isa = kIsas[(hash >> 8) % kIsas.size()],
          .threads = 1,
          .memory_limit = size_t{16} << 20,
          .cpu_features = (hash & 1) != 0,
          .precision = (hash & 2) != 0 ? Precision::kFast : Precision::kExact};
}

}  // namespace lanewise

#endif  // LANEWISE_TESTS_FUZZ_OPTIONS_H_
