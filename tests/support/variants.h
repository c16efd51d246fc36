// The fixture of tests that run on each ISA, with and without the CPU features that refine it.
#ifndef LANEWISE_TESTS_SUPPORT_VARIANTS_H_
#define LANEWISE_TESTS_SUPPORT_VARIANTS_H_

#include <set>
#include <string>
#include <vector>

#include "tests/support/guarded_buffer.h"
#include "tests/support/model_builder.h"
#include "tests/support/testing.h"

namespace lanewise {

struct Variant {
  Isa isa;
  bool cpu_features;
};

inline void PrintTo(const Variant& variant, std::ostream* out) { *out << ToString(variant.isa); }

inline std::vector<Variant> AllVariants() {
  std::vector<Variant> variants;
  for (const Isa isa : AvailableIsas()) {
    variants.push_back({isa, false});
    if (!Context({.isa = isa, .threads = 1}).cpu_features().empty())
      variants.push_back({isa, true});
  }
  return variants;
}

// The code at `index` of an int8 or uint8 tensor. A tensor of one element gives that element for
// any index, and an undefined tensor gives 0.
inline int CodeAt(const Tensor& codes, size_t index) {
  if (!codes.defined()) return 0;
  const uint8_t byte =
      static_cast<const uint8_t*>(codes.data())[codes.byte_size() == 1 ? 0 : index];
  return codes.type() == kInt8 ? static_cast<int8_t>(byte) : byte;
}

class VariantTest : public testing::TestWithParam<Variant> {
 protected:
  Options options() const {
    return {.isa = GetParam().isa, .threads = threads_, .cpu_features = GetParam().cpu_features};
  }

  // A model of one node. The inputs from `first_constant` on are constants, and the others are fed
  // from memory that ends against an unmapped page. An undefined input is omitted.
  Tensor RunNode(const std::string& op, const std::vector<Tensor>& inputs, size_t first_constant,
                 const Attributes& attributes = {}) {
    ModelBuilder model;
    Names names;
    NamedTensors fed;
    for (const Tensor& input : inputs) {
      const size_t i = names.size();
      const std::string& name = names.emplace_back(input.defined() ? "x" + std::to_string(i) : "");
      if (!input.defined()) continue;
      i >= first_constant ? model.Initializer(name, input) : model.Input(name, input.type());
      if (i < first_constant) fed[name] = Guarded(input);
    }
    const Session session = model.Node(op, names, {"y"}, attributes).Output("y").Load(options());
    for (const StepInfo& step : session.steps()) methods_.insert(step.method);
    return session.Run(fed)[0];
  }

  int64_t Between(int64_t least, int64_t most) {
    return least + static_cast<int64_t>(random_() % static_cast<uint64_t>(most - least + 1));
  }
  ElementType AnyByteType() { return Between(0, 1) == 0 ? kUint8 : kInt8; }

  // Codes near the middle of the type's range, of which one in `rarity` may be anything.
  Tensor Codes(ElementType type, const Shape& shape, uint64_t rarity = 1, int spread = 32) {
    Tensor codes(type, shape);
    auto* bytes = static_cast<uint8_t*>(codes.mutable_data());
    for (size_t i = 0, count = codes.size(); i < count; ++i) {
      const int64_t centred =
          random_() % rarity == 0 ? Between(-128, 127) : Between(-spread, spread);
      bytes[i] = static_cast<uint8_t>(centred + (type == kUint8 ? 128 : 0));
    }
    return codes;
  }

  size_t threads_ = 1;
  Random random_{1};
  // The method of each step that RunNode has loaded so far.
  std::set<std::string> methods_;
};

// A variant with features is named like "avx512_features".
#define LANEWISE_ON_EACH_VARIANT(Suite)                                                         \
  INSTANTIATE_TEST_SUITE_P(                                                                     \
      Isa, Suite, testing::ValuesIn(AllVariants()), [](const auto& instance) {                  \
        return ToString(instance.param.isa) + (instance.param.cpu_features ? "_features" : ""); \
      })

}  // namespace lanewise

#endif  // LANEWISE_TESTS_SUPPORT_VARIANTS_H_
