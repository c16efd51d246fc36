// Any bytes as a model: reading, checking, rewriting and preparing.
#include <cstdlib>

#include "lanewise/lanewise.h"
#include "tests/fuzz/options.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view model(reinterpret_cast<const char*>(data), size);
  try {
    const lanewise::Session session(lanewise::ModelBytes{model}, lanewise::OptionsFor(model));
    session.steps();
  } catch (const lanewise::Error& error) {
    // The right answer to bad input, if it says why.
    if (*error.what() == 0) std::abort();
  }
  return 0;
}
