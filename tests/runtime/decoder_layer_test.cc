// The steps that a decoder layer with 4-bit weights becomes. test_blockwise.py checks its results.
#include <string>

#include "tests/support/model_builder.h"
#include "tests/support/testing.h"

namespace lanewise {
namespace {

class DecoderLayer : public testing::Test {
 protected:
  static constexpr int64_t kWidth = 64;

  DecoderLayer() {
    auto& microsoft = *model_.proto().add_opset_import();
    microsoft.set_domain("com.microsoft");
    microsoft.set_version(1);
    model_.Input("x", kFloat32, Ints{1, -1, kWidth})
        .Initializer("gamma", Uniform(kFloat32, {kWidth}, random_, 1));
    Product("x", "mixed");
    model_.Node("com.microsoft::SkipSimplifiedLayerNormalization", {"x", "mixed", "gamma"},
                {"normed", "", "", "sum"});
    Product("normed", "gate");
    Product("normed", "up");
    model_.Node("Sigmoid", {"gate"}, {"sigmoid"})
        .Node("Mul", {"gate", "sigmoid"}, {"swish"})
        .Node("Mul", {"swish", "up"}, {"hidden"});
    Product("hidden", "down");
    model_.Node("Add", {"sum", "down"}, {"y"}).Output("y");
  }

  void Product(const std::string& a, const std::string& c) {
    model_.Initializer(c + ".codes", RandomBits(kUint8, {kWidth, kWidth / 32, 16}, random_))
        .Initializer(c + ".scales", Uniform(kFloat32, {kWidth, kWidth / 32}, random_, 1))
        .Node("com.microsoft::MatMulNBits", {a, c + ".codes", c + ".scales"}, {c},
              {{"K", kWidth}, {"N", kWidth}, {"block_size", int64_t{32}}});
  }

  size_t StepCount() const { return model_.Load().steps().size(); }

  ModelBuilder model_;
  Random random_{1};
};

TEST_F(DecoderLayer, NormGateAndResidualsJoinTheProducts) { EXPECT_EQ(StepCount(), 3); }

TEST_F(DecoderLayer, NormalizedRowsThatAreAnOutputKeepTheirStep) {
  model_.Output("normed");
  EXPECT_EQ(StepCount(), 4);
}

TEST_F(DecoderLayer, AProductThatIsAnOutputKeepsItsStep) {
  model_.Output("up");
  const Session session = model_.Load();
  const NamedTensors inputs{{"x", Uniform(kFloat32, {1, 3, kWidth}, random_, 1)}};
  EXPECT_GT(session.steps().size(), 3);
  EXPECT_TRUE(Near(session.Run(inputs)[1], model_.Load({.optimize = false}).Run(inputs)[1], 1e-3));
}

}  // namespace
}  // namespace lanewise
