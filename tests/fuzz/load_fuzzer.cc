// Any bytes as a model: reading, checking, rewriting and preparing.
#include <cstdlib>
#include "lanewise/lanewise.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const lanewise::ModelBytes model{{reinterpret_cast<const char*>(data), size}};
  try {
    const lanewise::Session session(model, {.threads = 1, .memory_limit = size_t{16} << 20});
    session.steps();
  } catch (const lanewise::Error& error) {
    // The right answer to bad input, if it says why.
    if (*error.what() == 0) std::abort();
  }
  return 0;
}
