// Runs models, with and without the rewrites. Most inputs have defaults, which model_mutator.cc
// changes.
#include <algorithm>
#include <cstdlib>

#include "lanewise/lanewise.h"
#include "tests/fuzz/options.h"

namespace lanewise {
namespace {

// Zeros and ones for an input without a default, if it is a tensor with a small declared shape.
AnyValue AnyInput(const ValueInfo& info) {
  if (!info.dims || info.kind != ValueKind::kTensor) return {};
  std::vector<int64_t> dims = *info.dims;
  std::ranges::replace(dims, kUnknownDim, 3);
  if (Shape(dims).element_count() > 50000) return {};
  Tensor bytes(ElementType::kUint8, dims);
  for (uint8_t next = 0; uint8_t& byte : bytes.mutable_values<uint8_t>()) byte = ++next % 3 % 2;
  static const Context kContext({.threads = 1});
  return Call(kContext, "Cast", {bytes}, {{"to", static_cast<int64_t>(info.type)}});
}

void LoadAndRun(std::string_view model, bool optimize) {
  Options options = OptionsFor(model);
  options.optimize = optimize;
  const Session session(ModelBytes{model}, options);
  std::vector<AnyValue> inputs;
  for (const ValueInfo& info : session.inputs()) inputs.push_back(AnyInput(info));
  // A second run meets what the first has cached.
  for (int run = 0; run < (optimize ? 2 : 1); ++run) {
    std::vector<AnyValue> outputs(session.outputs().size());
    session.RunValues(inputs, outputs, {DeadlineAfter(0.05)});
  }
}

}  // namespace
}  // namespace lanewise

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  for (const bool optimize : {false, true}) {
    try {
      lanewise::LoadAndRun({reinterpret_cast<const char*>(data), size}, optimize);
    } catch (const lanewise::Error& error) {
      // The right answer to bad input, if it says why.
      if (*error.what() == 0) std::abort();
    }
  }
  return 0;
}
