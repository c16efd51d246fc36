// The C interface to options, sessions and values, called from C++. examples/run_model.c calls it
// from C.
#include "tests/runtime/c_handles.h"
#include "tests/support/model_builder.h"

namespace lanewise {
namespace {

class CApi : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_EQ(lw_options_create(&options_.pointer), LW_OK);
    ASSERT_EQ(lw_tensor_borrow_const(LW_FLOAT32, x_.shape().begin(), 1, x_.data(), x_.byte_size(),
                                     &input_.pointer),
              LW_OK);
  }

  lw_status Load(const ModelBuilder& model) {
    const std::string bytes = model.Bytes();
    return lw_session_create_from_bytes(bytes.data(), bytes.size(), nullptr, options_.pointer,
                                        &session_.pointer);
  }

  static ModelBuilder Negation() {
    return ModelBuilder().Input("x", kFloat32, Ints{-1}).Node("Neg", {"x"}, {"y"}).Output("y");
  }

  Tensor x_ = Floats({2}, {1, -2});
  Handle<lw_options, lw_options_release> options_;
  Handle<lw_session, lw_session_release> session_;
  TensorHandle input_;
  TensorHandle output_;
};

TEST_F(CApi, NamesEachNarrowTypeAndCountsItsBytes) {
  const std::map<lw_type, std::string> names = {{LW_FLOAT8E4M3FN, "float8e4m3fn"},
                                                {LW_FLOAT8E4M3FNUZ, "float8e4m3fnuz"},
                                                {LW_FLOAT8E5M2, "float8e5m2"},
                                                {LW_FLOAT8E5M2FNUZ, "float8e5m2fnuz"},
                                                {LW_FLOAT8E8M0, "float8e8m0"},
                                                {LW_FLOAT6E2M3, "float6e2m3"},
                                                {LW_FLOAT6E3M2, "float6e3m2"},
                                                {LW_FLOAT4E2M1, "float4e2m1"},
                                                {LW_UINT4, "uint4"},
                                                {LW_INT4, "int4"},
                                                {LW_UINT2, "uint2"},
                                                {LW_INT2, "int2"}};
  EXPECT_EQ(names.size(), kNarrowTypes.size());
  for (const auto& [code, name] : names) EXPECT_EQ(ToString(ElementType{code}), name);
  const int64_t count = 5;
  ASSERT_EQ(lw_tensor_create(LW_INT4, &count, 1, &output_.pointer), LW_OK);
  EXPECT_EQ(lw_tensor_byte_size(output_.pointer), 3);
}

TEST_F(CApi, DescribesAndRunsAModel) {
  const std::string isa = ToString(AvailableIsas().front());
  ASSERT_EQ(lw_options_set_isa(options_.pointer, isa.c_str()), LW_OK);
  ASSERT_EQ(lw_options_set_cpu_features(options_.pointer, 0), LW_OK);
  EXPECT_EQ(lw_options_set_precision(options_.pointer, "quick"), LW_INVALID_ARGUMENT);
  ASSERT_EQ(lw_options_set_precision(options_.pointer, "fast"), LW_OK);
  ASSERT_EQ(Load(Negation()), LW_OK);
  EXPECT_EQ(lw_session_isa(session_.pointer), isa);
  EXPECT_STREQ(lw_session_precision(session_.pointer), "fast");
  const lw_value_info* info = lw_session_input(session_.pointer, 0);
  EXPECT_STREQ(lw_value_info_name(info), "x");
  EXPECT_EQ(lw_value_info_rank(info), 1);
  EXPECT_EQ(lw_value_info_dims(info)[0], -1);
  EXPECT_EQ(lw_value_info_type(lw_session_output(session_.pointer, 0)), LW_FLOAT32);
  EXPECT_EQ(lw_session_input(session_.pointer, 1), nullptr);

  ASSERT_EQ(lw_session_run(session_.pointer, &input_.pointer, 1, &output_.pointer, 1), LW_OK);
  lw_session_release(std::exchange(session_.pointer, nullptr));
  EXPECT_TRUE(Same(View(output_.pointer), Floats({2}, {-1, 2})));
}

TEST_F(CApi, TurnsWinogradOff) {
  Random random(1);
  ModelBuilder model;
  model.Input("x").Initializer("w", Uniform(kFloat32, {32, 32, 3, 3}, random));
  model.Node("Conv", {"x", "w"}, {"y"}).Output("y");
  // Winograd's method keeps a larger, transformed copy of the weights, so memory shows its use.
  std::array<size_t, 2> bytes{};
  for (const int enabled : {0, 1}) {
    ASSERT_EQ(lw_options_set_winograd(options_.pointer, enabled), LW_OK);
    Handle<lw_context, lw_context_release> context;
    ASSERT_EQ(lw_context_create(options_.pointer, &context.pointer), LW_OK);
    ASSERT_EQ(lw_options_set_context(options_.pointer, context.pointer), LW_OK);
    lw_session_release(std::exchange(session_.pointer, nullptr));
    ASSERT_EQ(Load(model), LW_OK);
    bytes.at(enabled) = lw_context_memory_bytes(context.pointer);
  }
  EXPECT_GT(bytes[1], 4 * bytes[0]);
}

TEST_F(CApi, TheCheckTakesItsSettingsFromAContext) {
  Handle<lw_context, lw_context_release> context;
  ASSERT_EQ(lw_options_set_memory_limit(options_.pointer, 1 << 16), LW_OK);
  ASSERT_EQ(lw_context_create(options_.pointer, &context.pointer), LW_OK);
  Handle<lw_options, lw_options_release> sharing;
  ASSERT_EQ(lw_options_create(&sharing.pointer), LW_OK);
  ASSERT_EQ(lw_options_set_context(sharing.pointer, context.pointer), LW_OK);
  const std::string bytes =
      ModelBuilder().Initializer("w", Iota(kFloat32, {1 << 16})).Output("w").Bytes();
  Handle<lw_report, lw_report_release> report;
  EXPECT_TRUE(
      Reports(lw_check_bytes(bytes.data(), bytes.size(), nullptr, sharing.pointer, &report.pointer),
              LW_OUT_OF_MEMORY, "memory limit"));
}

TEST_F(CApi, WritesTheCallersMemory) {
  ASSERT_EQ(Load(Negation()), LW_OK);
  float memory[2] = {};
  ASSERT_EQ(
      lw_tensor_borrow(LW_FLOAT32, x_.shape().begin(), 1, memory, sizeof(memory), &output_.pointer),
      LW_OK);
  ASSERT_EQ(lw_session_run(session_.pointer, &input_.pointer, 1, &output_.pointer, 1), LW_OK);
  EXPECT_EQ(memory[1], 2);
  EXPECT_EQ(lw_tensor_mutable_data(input_.pointer), nullptr);
}

TEST_F(CApi, FailuresHaveACodeAndAMessage) {
  EXPECT_TRUE(Reports(lw_session_create("absent.onnx", nullptr, &session_.pointer), LW_FILE_ERROR,
                      "absent.onnx"));
  EXPECT_TRUE(Reports(lw_session_create(nullptr, nullptr, &session_.pointer), LW_INVALID_ARGUMENT,
                      "'path' is NULL"));
  EXPECT_TRUE(Reports(Load(Negation().Node("Neg", {"z"}, {"z"})), LW_INVALID_MODEL, "cycle"));
  EXPECT_TRUE(Reports(Load(Negation().Node("StringSplit", {"x"}, {"z"}).Output("z")),
                      LW_UNSUPPORTED, "StringSplit"));
  EXPECT_TRUE(Reports(lw_options_set_isa(options_.pointer, "mmx"), LW_INVALID_ARGUMENT, "mmx"));
  const int64_t huge = 1LL << 55;
  EXPECT_TRUE(
      Reports(lw_tensor_create(LW_UINT8, &huge, 1, &output_.pointer), LW_OUT_OF_MEMORY, "memory"));
  EXPECT_TRUE(Reports(lw_tensor_create(77, nullptr, 0, &output_.pointer), LW_UNSUPPORTED, "77"));
  EXPECT_TRUE(Reports(lw_session_run(nullptr, nullptr, 0, &output_.pointer, 1), LW_INVALID_ARGUMENT,
                      "'session'"));
  ASSERT_EQ(Load(Negation()), LW_OK);
  EXPECT_TRUE(Reports(lw_session_run(session_.pointer, nullptr, 0, &output_.pointer, 1),
                      LW_INVALID_ARGUMENT, "'x' is missing"));
  EXPECT_EQ(output_.pointer, nullptr);
}

TEST_F(CApi, RunsAnOperatorOnTheHostsExecutor) {
  int jobs = 0;
  const lw_parallel_for serially = [](void* host, size_t count, void (*task)(void*, size_t),
                                      void* job) {
    ++*static_cast<int*>(host);
    for (size_t i = 0; i < count; ++i) task(job, i);
  };
  ASSERT_EQ(lw_options_set_executor(options_.pointer, serially, &jobs, 4), LW_OK);
  Handle<lw_context, lw_context_release> context;
  Handle<lw_attributes, lw_attributes_release> attributes;
  Handle<lw_operator, lw_operator_release> ones;
  const int64_t count = 1'000'000;
  ASSERT_EQ(lw_context_create(options_.pointer, &context.pointer), LW_OK);
  ASSERT_EQ(lw_attributes_create(&attributes.pointer), LW_OK);
  ASSERT_EQ(lw_attributes_set_ints(attributes.pointer, "dims", &count, 1), LW_OK);
  ASSERT_EQ(lw_attributes_set_int(attributes.pointer, "dtype", LW_INT32), LW_OK);
  ASSERT_EQ(lw_operator_create(context.pointer, "Ones", nullptr, 0, attributes.pointer, 0, 0,
                               &ones.pointer),
            LW_OK);
  ASSERT_EQ(lw_operator_run(ones.pointer, nullptr, 0, &output_.pointer, 1), LW_OK);
  EXPECT_TRUE(
      Same(Call(Context(), "ReduceSum", {View(output_.pointer)}), Make(kInt32, {1}, {count})));
  EXPECT_EQ(jobs, 1);
}

TEST_F(CApi, TakesAndGivesSequencesAndOptionalValues) {
  using ValueHandle = Handle<lw_value, lw_value_release>;
  ModelBuilder model;
  model.Input("x").Input("list").Input("maybe");
  model.Node("SequenceInsert", {"list", "x"}, {"longer"}).Node("Identity", {"maybe"}, {"same"});
  schema::TypeProto floats;
  floats.mutable_tensor_type()->set_elem_type(LW_FLOAT32);
  *model.graph().mutable_input(1)->mutable_type()->mutable_sequence_type()->mutable_elem_type() =
      floats;
  *model.graph().mutable_input(2)->mutable_type()->mutable_optional_type()->mutable_elem_type() =
      floats;
  ASSERT_EQ(Load(model.Output("longer").Output("same")), LW_OK);
  EXPECT_TRUE(lw_value_info_is_sequence(lw_session_output(session_.pointer, 0)));
  EXPECT_FALSE(lw_value_info_is_optional(lw_session_output(session_.pointer, 0)));
  EXPECT_TRUE(lw_value_info_is_optional(lw_session_output(session_.pointer, 1)));

  ValueHandle x;
  ValueHandle list;
  ASSERT_EQ(lw_value_create_tensor(input_.pointer, &x.pointer), LW_OK);
  ASSERT_EQ(lw_value_create_sequence(&input_.pointer, 1, &list.pointer), LW_OK);
  for (const lw_value* maybe : {static_cast<lw_value*>(nullptr), x.pointer}) {
    const std::array<const lw_value*, 3> inputs = {x.pointer, list.pointer, maybe};
    std::array<lw_value*, 2> outputs{};
    ASSERT_EQ(lw_session_run_values(session_.pointer, inputs.data(), 3, outputs.data(), 2, 0,
                                    nullptr, nullptr),
              LW_OK);
    EXPECT_TRUE(lw_value_is_sequence(outputs[0]));
    EXPECT_EQ(lw_value_tensor_count(outputs[0]), 2);
    EXPECT_EQ(lw_value_tensor_count(outputs[1]), maybe != nullptr ? 1 : 0);
    TensorHandle last;
    EXPECT_TRUE(
        Reports(lw_value_get_tensor(outputs[0], 2, &last.pointer), LW_INVALID_ARGUMENT, "index 2"));
    ASSERT_EQ(lw_value_get_tensor(outputs[0], 1, &last.pointer), LW_OK);
    for (lw_value* output : outputs) lw_value_release(output);
    EXPECT_TRUE(Same(View(last.pointer), x_));
  }
  EXPECT_EQ(lw_value_tensor_count(list.pointer), 1);
  std::array<lw_value*, 2> unset{};
  EXPECT_TRUE(Reports(
      lw_session_run_values(session_.pointer, &x.pointer, 1, unset.data(), 2, 0, nullptr, nullptr),
      LW_INVALID_ARGUMENT, "'list' is missing"));
}

TEST_F(CApi, SetsAListOfStrings) {
  Handle<lw_context, lw_context_release> context;
  Handle<lw_attributes, lw_attributes_release> attributes;
  Handle<lw_operator, lw_operator_release> op;
  ASSERT_EQ(lw_context_create(nullptr, &context.pointer), LW_OK);
  ASSERT_EQ(lw_attributes_create(&attributes.pointer), LW_OK);
  const std::array<lw_type, 3> types = {LW_FLOAT32, LW_FLOAT32, LW_FLOAT32};
  const auto create = [&](const char* activation) {
    EXPECT_EQ(lw_attributes_set_strings(attributes.pointer, "activations", &activation, 1), LW_OK);
    return lw_operator_create(context.pointer, "RNN", types.data(), 3, attributes.pointer, 0, 0,
                              &op.pointer);
  };
  EXPECT_TRUE(Reports(create("Swish"), LW_INVALID_ARGUMENT, "'Swish'"));
  EXPECT_EQ(create("Relu"), LW_OK);
}

}  // namespace
}  // namespace lanewise
