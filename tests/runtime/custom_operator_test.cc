#include "tests/support/model_builder.h"
#include "tests/support/testing.h"

namespace lanewise {
namespace {

CustomOperator Custom(const CustomKernel& kernel) {
  return {"host", {"Op", TypeSet{kFloat32}, relations::kElementwise}, [kernel](const Attributes&) {
            return kernel;
          }};
}

ModelBuilder Calling(ElementType type = kFloat32) {
  return ModelBuilder()
      .Input("x", type)
      .Node("host::Op", {"x"}, {"t"}, {{"gain", 3.0f}})
      .Node("Neg", {"t"}, {"y"})
      .Output("y");
}

Tensor RunWith(const CustomOperator& op) {
  return Calling().Load({}, {op}).Run({{"x", Floats({}, {2})}})[0];
}

TEST(CustomOperators, ArePreparedOnceAndKnownToOneSession) {
  int preparations = 0;
  CustomOperator op = Custom(nullptr);
  op.prepare = [&](const Attributes& attributes) {
    ++preparations;
    return [gain = std::get<float>(attributes.at("gain"))](std::span<const Tensor> inputs) {
      return std::vector{Floats({}, {gain * inputs[0].values<float>()[0]})};
    };
  };
  const Session session = Calling().Load({}, {op});
  for (const Real x : {1, 2})
    EXPECT_TRUE(Same(session.Run({{"x", Floats({}, {x})}})[0], Floats({}, {-3 * x})));
  EXPECT_EQ(preparations, 1);
  EXPECT_EQ(CodeOf([] { Calling().Load(); }), ErrorCode::kUnsupported);
  EXPECT_TRUE(Fails([&] { Calling(kInt32).Load({}, {op}); }, {"(Op)", "int32", "float32"}));
  EXPECT_TRUE(Fails([&] { Calling().Load({}, {op, op}); }, {"duplicate", "host::Op"}));
}

TEST(CustomOperators, AKernelsFaultsAreCaught) {
  using Inputs = std::span<const Tensor>;
  using Outputs = std::vector<Tensor>;
  EXPECT_TRUE(
      Fails([] { RunWith(Custom([](Inputs) { return Outputs{}; })); }, {"(Op)", "0 tensors"}));
  EXPECT_TRUE(Fails([] { RunWith(Custom([](Inputs) { return Outputs{List({1})}; })); },
                    {"(Op)", "int64", "float32"}));
  EXPECT_TRUE(
      Fails([] { RunWith(Custom([](Inputs) -> Outputs { throw std::runtime_error("no luck"); })); },
            {"(Op)", "no luck"}));
  const CustomKernel overwrites = [](Inputs inputs) {
    Tensor input = inputs[0];
    input.mutable_values<float>()[0] = 0;
    return Outputs{input};
  };
  EXPECT_TRUE(Fails([&] { RunWith(Custom(overwrites)); }, {"read-only"}));
}

}  // namespace
}  // namespace lanewise
