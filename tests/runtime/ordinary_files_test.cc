// What real tools write although ONNX's text forbids it, or says nothing.
#include "tests/support/model_builder.h"
#include "tests/support/testing.h"

namespace lanewise {
namespace {

class OrdinaryFiles : public testing::TestWithParam<bool> {
 protected:
  OrdinaryFiles() {
    model_.Input("x").Node("Neg", {"x"}, {"n"}).Node("Relu", {"n"}, {"y"}).Output("y");
  }

  void ExpectItRuns() const {
    const Session session = model_.Load({.optimize = GetParam()});
    EXPECT_TRUE(Same(session.Run({{"x", Floats({2}, {1, -2})}})[0], Floats({2}, {0, 2})));
    EXPECT_TRUE(session.external_files().empty());
    const std::string bytes = model_.Bytes();
    EXPECT_TRUE(CpuBackend().Check(ModelBytes{bytes}).problems.empty());
  }

  schema::TensorProto& AddInitializer(const std::string& name, int32_t type) {
    schema::TensorProto& tensor = *model_.graph().add_initializer();
    tensor.set_name(name);
    tensor.set_data_type(type);
    return tensor;
  }

  static Tensor RunOne(const std::string& op, const std::vector<Tensor>& inputs,
                       const Attributes& attributes = {}) {
    ModelBuilder model;
    Names names = {"x"};
    for (const Tensor& constant : std::span(inputs).subspan(1))
      model.Initializer(names.emplace_back(std::to_string(names.size())), constant);
    const Shape& shape = inputs[0].shape();
    return model.Input("x", kFloat32, Ints(shape.begin(), shape.end()))
        .Node(op, names, {"y"}, attributes)
        .Output("y")
        .Load({.optimize = GetParam()})
        .Run({{"x", inputs[0]}})[0];
  }

  ModelBuilder model_;
};
INSTANTIATE_TEST_SUITE_P(Rewrites, OrdinaryFiles, testing::Bool());

TEST_P(OrdinaryFiles, InitializersThatCannotBeReadMatterOnlyIfUsed) {
  AddInitializer("labels", schema::TensorProto::STRING).add_string_data("cat");
  model_.Input("labels", ElementType{schema::TensorProto::STRING});
  schema::TensorProto& lost = AddInitializer("lost", schema::TensorProto::FLOAT);
  lost.set_data_location(schema::TensorProto::EXTERNAL);
  lost.add_external_data()->set_key("location");
  lost.mutable_external_data(0)->set_value("lost.bin");
  ExpectItRuns();
  EXPECT_TRUE(Fails([&] { ModelBuilder(model_).Output("labels").Load(); },
                    {"unsupported type string", "'labels'"}));
  EXPECT_TRUE(Fails([&] { ModelBuilder(model_).Output("lost").Load(); }, {"'lost'", "lost.bin"}));
}

TEST_P(OrdinaryFiles, NodesThatNoOutputNeedsMayBeAnything) {
  AddInitializer("labels", schema::TensorProto::STRING).add_string_data("cat");
  model_.Node("Gather", {"labels", "y"}, {"label"})
      .Node("com.example::MadeUp", {"label"}, {"unused"})
      .Node("Constant", {}, {"note"}, {{"value_string", "exported on Tuesday"}});
  ExpectItRuns();
}

TEST_P(OrdinaryFiles, StaleValueInfoIsIgnored) {
  for (const char* name : {"x", "n", "gone"}) {
    schema::ValueInfoProto& stale = *model_.graph().add_value_info();
    stale.set_name(name);
    stale.mutable_type()->mutable_tensor_type()->set_elem_type(schema::TensorProto::DOUBLE);
    schema::ValueInfoProto& sequence = *model_.graph().add_value_info();
    sequence.set_name(name);
    sequence.mutable_type()->mutable_sequence_type();
  }
  ExpectItRuns();
}

TEST_P(OrdinaryFiles, AutoPadWinsOverPadsUnlessItIsEmpty) {
  const Tensor x = Iota(kFloat32, {1, 1, 3});
  const auto both = [](const char* auto_pad) {
    return Attributes{{"kernel_shape", Ints{2}}, {"pads", Ints{1, 1}}, {"auto_pad", auto_pad}};
  };
  EXPECT_TRUE(Same(RunOne("MaxPool", {x}, both("")), Floats({1, 1, 4}, {0, 1, 2, 2})));
  EXPECT_TRUE(Same(RunOne("AveragePool", {x}, both("VALID")), Floats({1, 1, 2}, {0.5, 1.5})));
  const Tensor ones = Floats({1, 1, 2}, {1, 1});
  EXPECT_TRUE(Same(RunOne("Conv", {x, ones}, both("SAME_UPPER")), Floats({1, 1, 3}, {1, 3, 2})));
  EXPECT_TRUE(
      Same(RunOne("ConvTranspose", {x, ones}, both("VALID")), Floats({1, 1, 4}, {0, 1, 3, 2})));
}

TEST_P(OrdinaryFiles, AnAxisMayBeNamedTwice) {
  EXPECT_TRUE(
      Same(RunOne("ReduceSum", {Iota(kFloat32, {2, 3}), List({1, -1})}), Floats({2, 1}, {3, 12})));
  EXPECT_EQ(RunOne("Squeeze", {Iota(kFloat32, {1, 1, 2}), List({0, -3})}).shape(), Shape({1, 2}));
  EXPECT_TRUE(Fails([] { RunOne("Unsqueeze", {Iota(kFloat32, {2}), List({0, 0})}); }, {"twice"}));
}

TEST_P(OrdinaryFiles, APoolWindowMayBeLargerThanItsImage) {
  const auto pool = [](const char* op, int64_t taps, int64_t stride) {
    return RunOne(op, {Floats({1, 1, 2}, {1, 2})},
                  {{"kernel_shape", Ints{taps}}, {"strides", Ints{stride}}});
  };
  EXPECT_TRUE(Same(pool("MaxPool", 3, 2), Floats({1, 1, 1}, {2})));
  EXPECT_TRUE(Same(pool("AveragePool", 3, 3), Floats({1, 1, 1}, {1.5})));
  EXPECT_EQ(pool("MaxPool", 3, 1).shape(), Shape({1, 1, 0}));
  EXPECT_TRUE(Fails([&] { pool("MaxPool", 4, 1); }, {"reaches beyond"}));
}

TEST_P(OrdinaryFiles, AScalarInputTakesAListOfOne) {
  const Session session = ModelBuilder()
                              .Input("x", kFloat32, Ints{})
                              .Node("Neg", {"x"}, {"y"})
                              .Output("y")
                              .Load({.optimize = GetParam()});
  EXPECT_TRUE(Same(session.Run({{"x", Floats({1}, {2})}})[0], Floats({1}, {-2})));
  EXPECT_TRUE(Fails([&] { session.Run({{"x", Floats({2}, {2, 3})}}); }, {"'x'", "wrong shape"}));
}

}  // namespace
}  // namespace lanewise
