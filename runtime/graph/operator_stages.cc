#include "runtime/graph/operator_stages.h"

#include <algorithm>

#include "lanewise/type_solver.h"
#include "opset/schema/registry.h"

namespace lanewise {
namespace {

size_t UsualOutputCount(const OperatorDeclaration& declaration, const Attributes& attributes) {
  constexpr int64_t kMostOutputs = 1 << 20;
  const auto found = attributes.find("num_outputs");
  const auto* count = found == attributes.end() ? nullptr : std::get_if<int64_t>(&found->second);
  return count != nullptr ? static_cast<size_t>(std::clamp<int64_t>(*count, 1, kMostOutputs))
                          : declaration.outputs.min;
}

}  // namespace

OperatorStages::OperatorStages(const OperatorSpec& spec, bool passes_omitted) {
  const bool is_onnx = NormalizeDomain(spec.domain).empty();
  Stage& first = AddStage(spec.domain, spec.name, is_onnx ? spec.opset : 1, spec.attributes);
  AddInputs(first, spec.inputs, passes_omitted);
  SolveTypes(first, spec.output_count != 0
                        ? spec.output_count
                        : UsualOutputCount(first.definition->declaration, spec.attributes));
  for (const OperatorSpec::Step& step : spec.epilogue) {
    if (output_types().size() != 1)
      FailArgument(spec.name, ": an epilogue needs one output, but it has ", output_types().size());
    const ElementType type = output_types().front();
    Stage& stage = AddStage("", step.name, spec.opset, step.attributes);
    if (!stage.definition->traits.elementwise)
      FailArgument(spec.name, ": the step ", step.name, " of its epilogue is not elementwise");
    stage.inputs.push_back({Input::Kind::kResultSoFar, type});
    AddInputs(stage, step.inputs, passes_omitted);
    SolveTypes(stage, 1);
  }
}

OperatorStages::Stage& OperatorStages::AddStage(std::string_view domain, std::string_view name,
                                                int64_t opset, const Attributes& attributes) {
  const OperatorDefinition* definition = FindOperator(domain, name);
  if (definition == nullptr) FailUnsupported(AbsenceOf(domain, name));
  if (const std::string problem = VersionProblem(*definition, opset); !problem.empty())
    FailUnsupported(problem);
  if (definition->traits.needs_model)
    FailUnsupported(name,
                    ": unsupported as a single call, which takes only tensors; use a Session");
  return stages_.emplace_back(Stage{definition, opset, attributes});
}

void OperatorStages::AddInputs(Stage& stage, std::span<const OperatorSpec::Input> inputs,
                               bool passes_omitted) {
  for (const OperatorSpec::Input& given : inputs) {
    const auto* constant = std::get_if<Tensor>(&given);
    const ElementType type = constant != nullptr ? constant->type() : std::get<ElementType>(given);
    const bool decides_shape = stage.definition->traits.shaped_by.has_input(stage.inputs.size());
    Input& input =
        stage.inputs.emplace_back(Input{Input::Kind::kOmitted, type, input_types_.size()});
    if (type == ElementType::kUndefined) {
      if (passes_omitted) input_types_.push_back(type);
    } else if (constant == nullptr) {
      input.kind = Input::Kind::kPassed;
      input_types_.push_back(type);
    } else {
      input.kind = Input::Kind::kConstant;
      input.shape = constant->shape();
      if (decides_shape) input.value = constant->Clone();
    }
  }
}

void OperatorStages::SolveTypes(Stage& stage, size_t output_count) {
  const OperatorDeclaration& declaration = stage.definition->declaration;
  TypeSolver solver;
  std::vector<ValueId> inputs;
  for (const Input& input : stage.inputs) {
    const bool is_omitted = input.kind == Input::Kind::kOmitted;
    if (!is_omitted && ElementBits(input.type) == 0)
      FailUnsupported(declaration.name, ": unsupported type ", input.type);
    inputs.push_back(is_omitted ? kNoValue : solver.AddValue(Text(inputs.size()), {{input.type}}));
  }
  std::vector<ValueId> outputs;
  while (outputs.size() < output_count)
    outputs.push_back(solver.AddValue(Text(outputs.size()), {kStorableTypes}));
  solver.AddNode(std::string(declaration.name), declaration, stage.opset, inputs, outputs,
                 stage.attributes);
  solver.Solve();
  for (const ValueId output : outputs) stage.output_types.push_back(solver[output].types.only());
}

NodeSetup OperatorStages::Stage::SetUp(Device& device) const {
  std::vector<NodeSetup::Input> types;
  for (const Input& input : inputs) types.push_back({input.type});
  return {device, opset, attributes, std::move(types), output_types};
}

Routine OperatorStages::PrepareAlone(Device& device) const {
  const Stage& stage = stages_.front();
  NodeSetup setup = stage.SetUp(device);
  const ScopedFloatMode mode = device.EnterFloatMode();
  try {
    return stage.definition->PrepareRoutine(setup);
  } catch (const Error&) {
    RethrowAt(stage.definition->declaration.name);
  }
}

std::vector<ValueInfo> OperatorStages::InferOutputs(Device& device,
                                                    const std::vector<Shape>& shapes,
                                                    std::span<const Tensor* const> values) const {
  if (shapes.size() != input_types_.size())
    FailArgument("it takes ", Counted(input_types_.size(), "input"), ", but got ",
                 Counted(shapes.size(), "shape"));
  const auto value_at = [&](size_t i) -> const Tensor* {
    if (i >= values.size() || values[i] == nullptr || !values[i]->defined()) return nullptr;
    if (values[i]->type() != input_types_[i] || values[i]->shape() != shapes[i])
      FailArgument("input ", i, " is ", input_types_[i], shapes[i], ", but its value is ",
                   *values[i]);
    return values[i];
  };
  std::vector<PartialShape> results = {Dims()};
  for (const Stage& stage : stages_) {
    const PartialShape so_far = results.front();
    results.assign(stage.output_types.size(), std::nullopt);
    if (!so_far || stage.definition->shape == nullptr) continue;
    const size_t count = stage.inputs.size();
    std::vector<Dims> dims(count);
    std::vector<const Dims*> present(count);
    std::vector<const Tensor*> known(count);
    for (size_t i = 0; i < count; ++i) {
      using enum Input::Kind;
      const Input& input = stage.inputs[i];
      if (input.kind == kOmitted) continue;
      dims[i] = input.kind == kResultSoFar ? *so_far
                : input.kind == kPassed    ? Dims(shapes[input.position])
                                           : Dims(input.shape);
      present[i] = &dims[i];
      if (input.kind == kPassed) known[i] = value_at(input.position);
      if (input.value.defined()) known[i] = &input.value;
    }
    NodeSetup setup = stage.SetUp(device);
    stage.definition->shape(setup, ShapeCall(device, known, present.data()), results);
  }
  std::vector<ValueInfo> outputs;
  for (const PartialShape& shape : results) {
    ValueInfo& info = outputs.emplace_back(ValueInfo{.type = output_types()[outputs.size()]});
    if (!shape) continue;
    info.dims.emplace(shape->begin(), shape->end());
    info.dim_names.resize(shape->rank());
  }
  return outputs;
}

Model ModelOf(const OperatorSpec& spec, size_t output_count) {
  GraphBuilder graph(spec.opset);
  size_t passed = 0;
  const auto with_inputs = [&](std::vector<std::string> names,
                               std::span<const OperatorSpec::Input> inputs) {
    for (const OperatorSpec::Input& input : inputs) {
      std::string& name = names.emplace_back();
      if (const auto* constant = std::get_if<Tensor>(&input)) {
        if (constant->defined()) name = graph.AddConstant(*constant);
      } else if (const auto type = std::get<ElementType>(input); type != ElementType::kUndefined) {
        name = graph.AddInput({Text(passed++), type});
      }
    }
    return names;
  };
  std::vector<std::string> results;
  while (results.size() < output_count) results.push_back(Text("output ", results.size()));
  graph.AddNode({spec.name, with_inputs({}, spec.inputs), results, spec.attributes, spec.domain});
  for (const OperatorSpec::Step& step : spec.epilogue) {
    const std::string result = Text("epilogue ", &step - spec.epilogue.data());
    graph.AddNode({step.name, with_inputs(results, step.inputs), {result}, step.attributes});
    results = {result};
  }
  for (std::string& result : results) graph.AddOutput({std::move(result)});
  return GraphBuilderInternals::ModelOf(graph);
}

}  // namespace lanewise
