// An Operator as a list of stages: the operator itself, and then each step of its epilogue.
#ifndef LANEWISE_RUNTIME_GRAPH_OPERATOR_STAGES_H_
#define LANEWISE_RUNTIME_GRAPH_OPERATOR_STAGES_H_

#include <vector>

#include "core/graph.h"
#include "lanewise/operator.h"
#include "opset/schema/definition.h"

namespace lanewise {

class OperatorStages {
 public:
  // Finds the definitions and solves the types. `passes_omitted` says that an omitted input keeps
  // its place among those of a run.
  OperatorStages(const OperatorSpec& spec, bool passes_omitted);

  const std::vector<ElementType>& input_types() const { return input_types_; }
  const std::vector<ElementType>& output_types() const { return stages_.back().output_types; }

  // The routine of a spec that has neither constants nor an epilogue.
  Routine PrepareAlone(Device& device) const;

  // See Operator::InferOutputs.
  std::vector<ValueInfo> InferOutputs(Device& device, const std::vector<Shape>& shapes,
                                      std::span<const Tensor* const> values) const;

 private:
  struct Input {
    enum class Kind : uint8_t { kOmitted, kPassed, kConstant, kResultSoFar };

    Kind kind;
    ElementType type;
    // For kPassed, the position among a run's inputs.
    size_t position = 0;
    // For kConstant. The elements are kept only if they decide a shape.
    Shape shape{};
    Tensor value{};
  };

  struct Stage {
    const OperatorDefinition* definition;
    int64_t opset;
    Attributes attributes;
    std::vector<Input> inputs{};
    std::vector<ElementType> output_types{};

    NodeSetup SetUp(Device& device) const;
  };

  Stage& AddStage(std::string_view domain, std::string_view name, int64_t opset,
                  const Attributes& attributes);
  void AddInputs(Stage& stage, std::span<const OperatorSpec::Input> inputs, bool passes_omitted);
  static void SolveTypes(Stage& stage, size_t output_count);

  std::vector<Stage> stages_;
  std::vector<ElementType> input_types_;
};

// The spec as a model, whose inputs are those that a run passes.
Model ModelOf(const OperatorSpec& spec, size_t output_count);

}  // namespace lanewise

#endif  // LANEWISE_RUNTIME_GRAPH_OPERATOR_STAGES_H_
