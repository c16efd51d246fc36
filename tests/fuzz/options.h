#ifndef LANEWISE_TESTS_FUZZ_OPTIONS_H_
#define LANEWISE_TESTS_FUZZ_OPTIONS_H_

#include <string_view>
#include <vector>

#include "lanewise/options.h"

namespace lanewise {

// The options for a fuzzer's input. Any change to that input draws them anew.
inline Options OptionsFor(std::string_view input) {
  static const std::vector<Isa> kIsas = AvailableIsas();
  const size_t hash = std::hash<std::string_view>()(input);
  return {.isa = kIsas[(hash >> 8) % kIsas.size()],
          .threads = 1,
          // A low limit keeps runs short, but only the higher one lets a run keep spare buffers.
          .memory_limit = size_t{(hash & 4) != 0 ? 64U : 16U} << 20,
          .cpu_features = (hash & 1) != 0,
          .precision = (hash & 2) != 0 ? Precision::kFast : Precision::kExact};
}

}  // namespace lanewise

#endif  // LANEWISE_TESTS_FUZZ_OPTIONS_H_
