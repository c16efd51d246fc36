// Each operator's examples as models, with every input and output against an unmapped page.
#include <list>

#include "tests/opset/examples.h"
#include "tests/support/guarded_buffer.h"
#include "tests/support/model_builder.h"

namespace lanewise {
namespace {

class GuardPages : public IsaTest {
 protected:
  // The inputs from `first_constant` on are constants.
  void ExpectToStayInside(const OperatorDefinition& op, const Example& example,
                          size_t first_constant) {
    ModelBuilder model(kNewestOnnxOpset);
    Names inputs;
    std::vector<Tensor> fed;
    for (const Tensor& input : example.inputs) {
      const size_t i = inputs.size();
      const std::string& name = inputs.emplace_back(input.defined() ? "x" + std::to_string(i) : "");
      if (!input.defined()) continue;
      i < first_constant ? model.Input(name, input.type()) : model.Initializer(name, input);
      if (i < first_constant) fed.push_back(input);
    }
    Names outputs;
    for (size_t i = 0; i < example.output_count; ++i)
      model.Output(outputs.emplace_back("y" + std::to_string(i)));
    const std::string prefix = op.domain.empty() ? "" : std::string(op.domain) + "::";
    model.Node(prefix + std::string(op.declaration.name), inputs, outputs, example.attributes);
    const Session session = model.Load(options());
    std::vector<Tensor> expected(outputs.size());
    session.Run(fed, expected);

    for (const Against side : {Against::kStart, Against::kEnd}) {
      auto buffer = buffers_.begin();
      std::vector<Tensor> guarded;
      for (const Tensor& input : fed) guarded.push_back(buffer++->Copy(input, input.shape(), side));
      std::vector<Tensor> results;
      for (const Tensor& like : expected)
        results.push_back(buffer++->Place(like.type(), like.shape(), side));
      session.Run(guarded, results);
      for (size_t i = 0; i < results.size() && op.traits.deterministic; ++i)
        EXPECT_TRUE(Same(results[i], expected[i]));
    }
  }

  GuardPages() {
    for (int i = 0; i < 24; ++i) buffers_.emplace_back(size_t{1} << 16);
  }

 private:
  std::list<GuardedBuffer> buffers_;
};
LANEWISE_ON_EACH_ISA(GuardPages);

TEST_P(GuardPages, NoOperatorLeavesItsTensors) {
  for (const OperatorDefinition* op : AllOperators()) {
    if (!HasExamples(*op)) continue;
    for (const ElementType type : {kFloat32, kFloat64, kFloat16, kInt64, kUint8, kInt8, kBool}) {
      if (!op->declaration.types.newest().contains(type)) continue;
      SCOPED_TRACE(std::string(op->declaration.name) + " " + ToString(type));
      for (const Example& example : ExamplesOf(*op, type)) {
        for (const size_t first_constant : {size_t{0}, size_t{1}, example.inputs.size()})
          ExpectToStayInside(*op, example, first_constant);
      }
    }
  }
}

}  // namespace
}  // namespace lanewise
