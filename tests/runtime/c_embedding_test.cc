// The C interface to prepared operators, views, built graphs, custom operators and the check.
#include <deque>

#include "tests/runtime/c_handles.h"
#include "tests/support/model_builder.h"

namespace lanewise {
namespace {

using AttributesHandle = Handle<lw_attributes, lw_attributes_release>;
using GraphHandle = Handle<lw_graph, lw_graph_release>;
using ReportHandle = Handle<lw_report, lw_report_release>;
using SessionHandle = Handle<lw_session, lw_session_release>;

// An lw_allocate whose host is a std::vector<Tensor>.
void* AllocateInList(void* host, size_t output, lw_type type, const int64_t* dims, size_t rank,
                     size_t bytes) {
  auto& list = *static_cast<std::vector<Tensor>*>(host);
  list.resize(std::max(list.size(), output + 1));
  list[output] = Tensor(ElementType{type}, std::span(dims, rank));
  EXPECT_EQ(list[output].byte_size(), bytes);
  return list[output].mutable_data();
}

// Multiplies by its attribute "factor". Its host counts the states that are alive.
struct Scaling {
  float factor;
  int* alive;
};

constexpr lw_custom_kernel kScale = {
    .prepare =
        [](void* host, const lw_attributes* attributes, void** state) {
          const float factor = lw_attributes_get_float(attributes, "factor", 0);
          if (factor == 0) return lw_fail(LW_UNSUPPORTED, "it needs a factor");
          ++*static_cast<int*>(host);
          *state = new Scaling{factor, static_cast<int*>(host)};
          return LW_OK;
        },
    .run =
        [](void* state, const lw_tensor* const* inputs, size_t, lw_tensor** outputs, size_t) {
          const Tensor x = View(inputs[0]);
          if (x.rank() != 1) return lw_fail(LW_INVALID_ARGUMENT, "it takes only vectors");
          const lw_status status = lw_tensor_create(LW_FLOAT32, x.shape().begin(), 1, outputs);
          auto* y = static_cast<float*>(lw_tensor_mutable_data(outputs[0]));
          for (const float value : x.values<float>())
            *y++ = value * static_cast<Scaling*>(state)->factor;
          return status;
        },
    .release =
        [](void* state) {
          --*static_cast<Scaling*>(state)->alive;
          delete static_cast<Scaling*>(state);
        },
};

class CEmbedding : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_EQ(lw_options_create(&options_.pointer), LW_OK);
    ASSERT_EQ(lw_context_create(nullptr, &context_.pointer), LW_OK);
    ASSERT_EQ(lw_attributes_create(&attributes_.pointer), LW_OK);
    ASSERT_EQ(lw_graph_create(0, &graph_.pointer), LW_OK);
    ASSERT_EQ(lw_graph_add_input(graph_.pointer, "x", LW_FLOAT32, nullptr, -1), LW_OK);
    ASSERT_EQ(lw_graph_add_output(graph_.pointer, "y"), LW_OK);
  }

  const lw_tensor* Borrowed(const Tensor& tensor) {
    auto& [kept, handle] = borrowed_.emplace_back();
    kept = tensor;
    EXPECT_EQ(
        lw_tensor_borrow_const(static_cast<lw_type>(tensor.type()), tensor.shape().begin(),
                               tensor.rank(), tensor.data(), tensor.byte_size(), &handle.pointer),
        LW_OK);
    return handle.pointer;
  }

  // Adds a node whose output is "y".
  static void AddNode(lw_graph* graph, const char* domain, const char* op,
                      const std::vector<const char*>& inputs, const lw_attributes* attributes) {
    const char* output = "y";
    ASSERT_EQ(
        lw_graph_add_node(graph, domain, op, inputs.data(), inputs.size(), &output, 1, attributes),
        LW_OK);
  }

  lw_status Load(SessionHandle& session) {
    return lw_session_create_from_graph(graph_.pointer, options_.pointer, &session.pointer);
  }

  lw_status Run(const SessionHandle& session, const Tensor& x) {
    const lw_tensor* input = Borrowed(x);
    return lw_session_run_allocating(session.pointer, &input, 1, AllocateInList, &outputs_);
  }

  Handle<lw_options, lw_options_release> options_;
  Handle<lw_context, lw_context_release> context_;
  AttributesHandle attributes_;
  GraphHandle graph_;
  std::deque<std::pair<Tensor, TensorHandle>> borrowed_;
  std::vector<Tensor> outputs_;
};

TEST_F(CEmbedding, RunsAPreparedOperatorOnViews) {
  Handle<lw_operator_spec, lw_operator_spec_release> spec;
  Handle<lw_operator, lw_operator_release> op;
  ASSERT_EQ(lw_operator_spec_create(nullptr, "MatMul", nullptr, 0, 0, &spec.pointer), LW_OK);
  ASSERT_EQ(lw_operator_spec_add_input(spec.pointer, LW_FLOAT32), LW_OK);
  ASSERT_EQ(lw_operator_spec_add_constant(spec.pointer, Borrowed(Floats({2, 1}, {1, 10}))), LW_OK);
  ASSERT_EQ(lw_operator_spec_add_step(spec.pointer, "Sub", nullptr), LW_OK);
  ASSERT_EQ(lw_operator_spec_add_constant(spec.pointer, Borrowed(Floats({}, {1}))), LW_OK);
  ASSERT_EQ(lw_operator_create_from_spec(context_.pointer, spec.pointer, &op.pointer), LW_OK);
  EXPECT_EQ(lw_operator_output_count(op.pointer), 1);
  EXPECT_EQ(lw_operator_output_type(op.pointer, 0), LW_FLOAT32);
  EXPECT_EQ(lw_operator_output_type(op.pointer, 1), LW_UNDEFINED);

  std::array<float, 4> x = {1, 2, 3, 4};
  const Ints square = {2, 2};
  const Ints transposed = {1, 2};
  const lw_view shape_only = {LW_FLOAT32, 2, square.data(), nullptr, nullptr};
  int64_t rank = 0;
  int64_t dims[LW_MAX_RANK];
  ASSERT_EQ(lw_operator_infer_shape(op.pointer, &shape_only, 1, 0, &rank, dims), LW_OK);
  EXPECT_EQ(Ints(dims, dims + rank), (Ints{2, 1}));
  EXPECT_TRUE(Reports(lw_operator_infer_shape(op.pointer, &shape_only, 1, 1, &rank, dims),
                      LW_INVALID_ARGUMENT, "out of range"));

  const lw_view input = {LW_FLOAT32, 2, square.data(), transposed.data(), x.data()};
  std::array<float, 3> y = {};
  const Ints apart = {2, 1};
  const lw_view output = {LW_FLOAT32, 2, dims, apart.data(), y.data()};
  ASSERT_EQ(lw_operator_run_strided(op.pointer, &input, 1, &output, 1), LW_OK);
  EXPECT_EQ(y, (std::array<float, 3>{30, 0, 41}));
  ASSERT_EQ(lw_operator_run_allocating(op.pointer, &input, 1, AllocateInList, &outputs_), LW_OK);
  EXPECT_TRUE(Same(outputs_[0], Floats({2, 1}, {30, 41})));

  const lw_allocate refuse = [](void*, size_t, lw_type, const int64_t*, size_t, size_t) -> void* {
    return nullptr;
  };
  EXPECT_TRUE(Reports(lw_operator_run_allocating(op.pointer, &input, 1, refuse, nullptr),
                      LW_OUT_OF_MEMORY, "output 0"));
  EXPECT_TRUE(Reports(lw_operator_run_strided(op.pointer, &shape_only, 1, &output, 1),
                      LW_INVALID_ARGUMENT, "null"));
}

TEST_F(CEmbedding, SessionsOfOneContextShareABuiltGraphsWeights) {
  const Tensor weights = Iota(kFloat32, {1, 100'000});
  ASSERT_EQ(lw_graph_add_constant(graph_.pointer, "w", Borrowed(weights)), LW_OK);
  AddNode(graph_.pointer, nullptr, "MatMul", {"x", "w"}, nullptr);
  ASSERT_EQ(lw_options_set_context(options_.pointer, context_.pointer), LW_OK);
  SessionHandle first;
  SessionHandle second;
  ASSERT_EQ(Load(first), LW_OK);
  const size_t of_one = lw_context_memory_bytes(context_.pointer);
  EXPECT_GE(of_one, weights.byte_size());
  ASSERT_EQ(Load(second), LW_OK);
  lw_context_trim(context_.pointer);
  EXPECT_LE(lw_context_memory_bytes(context_.pointer), of_one);
  ASSERT_EQ(Run(second, Floats({1, 1}, {1})), LW_OK);
  EXPECT_TRUE(Same(outputs_[0], weights));
}

TEST_F(CEmbedding, BuildsASubgraph) {
  GraphHandle body;
  ASSERT_EQ(lw_graph_create(0, &body.pointer), LW_OK);
  ASSERT_EQ(lw_graph_add_output(body.pointer, "x"), LW_OK);
  for (const char* branch : {"then_branch", "else_branch"})
    ASSERT_EQ(lw_attributes_set_graph(attributes_.pointer, branch, body.pointer), LW_OK);
  ASSERT_EQ(lw_graph_add_constant(graph_.pointer, "yes", Borrowed(Make(kBool, {}, {1}))), LW_OK);
  AddNode(graph_.pointer, nullptr, "If", {"yes"}, attributes_.pointer);
  SessionHandle session;
  ASSERT_EQ(Load(session), LW_OK) << lw_last_error();
  ASSERT_EQ(Run(session, Floats({1}, {5})), LW_OK);
  EXPECT_TRUE(Same(outputs_[0], Floats({1}, {5})));
}

TEST_F(CEmbedding, ChecksAndRunsACustomOperator) {
  ASSERT_EQ(lw_attributes_set_float(attributes_.pointer, "factor", 3), LW_OK);
  ASSERT_EQ(lw_graph_import(graph_.pointer, "com.example", 2), LW_OK);
  AddNode(graph_.pointer, "com.example", "Scale", {"x"}, attributes_.pointer);
  ReportHandle lacking;
  ASSERT_EQ(lw_check_graph(graph_.pointer, options_.pointer, &lacking.pointer), LW_OK);
  ASSERT_EQ(lw_report_problem_count(lacking.pointer), 1);
  EXPECT_TRUE(std::string(lw_report_problem(lacking.pointer, 0)).find("Scale") !=
              std::string::npos);
  EXPECT_EQ(lw_report_problem(lacking.pointer, 1), nullptr);

  int alive = 0;
  const lw_type type = LW_FLOAT32;
  ASSERT_EQ(lw_options_add_custom_operator(options_.pointer, "com.example", "Scale", &type, 1,
                                           &type, 1, &kScale, &alive),
            LW_OK);
  ReportHandle known;
  ASSERT_EQ(lw_check_graph(graph_.pointer, options_.pointer, &known.pointer), LW_OK);
  EXPECT_EQ(lw_report_problem_count(known.pointer), 0);
  ASSERT_EQ(lw_report_operator_count(known.pointer), 1);
  lw_operator_use use{};
  ASSERT_EQ(lw_report_operator(known.pointer, 0, &use), LW_OK);
  EXPECT_STREQ(use.name, "Scale");
  EXPECT_EQ(use.operator_class, LW_EXTENSION);
  {
    SessionHandle session;
    ASSERT_EQ(Load(session), LW_OK);
    EXPECT_EQ(alive, 1);
    ASSERT_EQ(Run(session, Floats({2}, {1, -2})), LW_OK);
    EXPECT_TRUE(Same(outputs_[0], Floats({2}, {3, -6})));
    EXPECT_TRUE(Reports(Run(session, Floats({}, {1})), LW_INVALID_ARGUMENT, "only vectors"));
  }
  EXPECT_EQ(alive, 0);

  const std::string unscaled =
      ModelBuilder().Input("x").Node("com.example::Scale", {"x"}, {"y"}).Output("y").Bytes();
  ReportHandle refused;
  ASSERT_EQ(
      lw_check_bytes(unscaled.data(), unscaled.size(), nullptr, options_.pointer, &refused.pointer),
      LW_OK);
  ASSERT_EQ(lw_report_operator(refused.pointer, 0, &use), LW_OK);
  EXPECT_TRUE(use.has_problem);
  EXPECT_TRUE(Reports(lw_check("absent.onnx", nullptr, &refused.pointer), LW_FILE_ERROR, "absent"));
}

TEST_F(CEmbedding, ReadsAttributesBack) {
  lw_attributes* attributes = attributes_.pointer;
  const Ints ints = {4, 5};
  const float real = 0.5f;
  const char* text = "a";
  ASSERT_EQ(lw_attributes_set_int(attributes, "i", 7), LW_OK);
  ASSERT_EQ(lw_attributes_set_string(attributes, "s", text), LW_OK);
  ASSERT_EQ(lw_attributes_set_strings(attributes, "ss", &text, 1), LW_OK);
  ASSERT_EQ(lw_attributes_set_ints(attributes, "is", ints.data(), 2), LW_OK);
  ASSERT_EQ(lw_attributes_set_floats(attributes, "fs", &real, 1), LW_OK);
  ASSERT_EQ(lw_attributes_set_tensor(attributes, "t", Borrowed(List(ints))), LW_OK);
  EXPECT_EQ(lw_attributes_get_int(attributes, "i", -1), 7);
  EXPECT_EQ(lw_attributes_get_int(attributes, "s", -1), -1);
  EXPECT_STREQ(lw_attributes_get_string(attributes, "s"), "a");
  size_t count = 0;
  EXPECT_EQ(lw_attributes_get_ints(attributes, "is", &count)[1], 5);
  EXPECT_EQ(count, 2);
  EXPECT_EQ(*lw_attributes_get_floats(attributes, "fs", &count), real);
  EXPECT_EQ(lw_attributes_get_floats(attributes, "ss", &count), nullptr);
  TensorHandle tensor;
  EXPECT_TRUE(Reports(lw_attributes_get_tensor(attributes, "i", &tensor.pointer),
                      LW_INVALID_ARGUMENT, "'i'"));
  ASSERT_EQ(lw_attributes_get_tensor(attributes, "t", &tensor.pointer), LW_OK);
  EXPECT_TRUE(Same(View(tensor.pointer), List(ints)));
}

}  // namespace
}  // namespace lanewise
