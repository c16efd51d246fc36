#include "lanewise/operator.h"

#include <algorithm>

#include "core/fail.h"
#include "core/tensor_internals.h"
#include "lanewise/type_solver.h"
#include "opset/schema/registry.h"

namespace lanewise {
namespace {

std::vector<ElementType> SolveOutputTypes(const OperatorDeclaration& declaration, int64_t opset,
                                          const std::vector<ElementType>& input_types,
                                          const Attributes& attributes, size_t output_count) {
  TypeSolver solver;
  std::vector<ValueId> inputs;
  for (const ElementType type : input_types) {
    if (type != ElementType::kUndefined && ElementBits(type) == 0)
      FailUnsupported(declaration.name, ": unsupported type ", type);
    inputs.push_back(type == ElementType::kUndefined
                         ? kNoValue
                         : solver.AddValue(Text(inputs.size()), {{type}}));
  }
  std::vector<ValueId> outputs;
  while (outputs.size() < output_count)
    outputs.push_back(solver.AddValue(Text(outputs.size()), {kStorableTypes}));
  solver.AddNode(std::string(declaration.name), declaration, opset, inputs, outputs, attributes);
  solver.Solve();
  std::vector<ElementType> types;
  for (const ValueId output : outputs) types.push_back(solver[output].types.only());
  return types;
}

size_t UsualOutputCount(const OperatorDeclaration& declaration, const Attributes& attributes) {
  constexpr int64_t kMostOutputs = 1 << 20;
  const auto found = attributes.find("num_outputs");
  const auto* count = found == attributes.end() ? nullptr : std::get_if<int64_t>(&found->second);
  return count != nullptr ? static_cast<size_t>(std::clamp<int64_t>(*count, 1, kMostOutputs))
                          : declaration.outputs.min;
}

}  // namespace

Context::Context(const Options& options) : device_(std::make_shared<Device>(options)) {}

Isa Context::isa() const { return device_->isa(); }

Precision Context::precision() const { return device_->precision(); }

std::vector<std::string> Context::cpu_features() const {
  if (device_->dot_product_feature().empty()) return {};
  return {std::string(device_->dot_product_feature())};
}

size_t Context::threads() const { return device_->threads(); }

void Context::trim() const { device_->cache().Trim(); }

struct Operator::Prepared {
  void CheckTypes(std::span<const Tensor* const> inputs, size_t output_count) const {
    if (inputs.size() != input_types.size() || output_count != output_types.size()) {
      FailArgument("it was prepared for ", Counted(input_types.size(), "input"), " and ",
                   Counted(output_types.size(), "output"), ", but got ", inputs.size(), " and ",
                   output_count);
    }
    for (size_t i = 0; i < inputs.size(); ++i) {
      const ElementType type = inputs[i] != nullptr ? inputs[i]->type() : ElementType::kUndefined;
      if (type != input_types[i])
        FailArgument("input ", i, " has the wrong type: expected ", input_types[i], ", got ", type);
    }
  }

  // Whether the routine may write `output` while it still reads the inputs.
  bool MayWrite(std::span<const Tensor* const> inputs, const Tensor& output) const {
    return std::ranges::all_of(inputs, [&](const Tensor* input) {
      if (input == nullptr || !Overlap(*input, output)) return true;
      return routine.elementwise && input->data() == output.data() &&
             input->size() == output.size() && input->byte_size() == output.byte_size();
    });
  }

  // Makes a result that was allocated here the caller's alone.
  void Detach(Tensor& result) const {
    if (TensorInternals::IsSoleOwner(result)) return;
    Tensor copy = device->cache().Allocate(result.type(), result.shape());
    CopyElements(result, copy);
    result = std::move(copy);
  }

  void RunThroughTemporaries(std::span<const Tensor* const> inputs,
                             std::span<Tensor> outputs) const {
    std::vector<Tensor> results(outputs.size());
    std::vector<Tensor*> slots;
    for (Tensor& result : results) slots.push_back(&result);
    routine.run(RoutineCall(*device, inputs, slots));
    for (Tensor& result : results) Detach(result);
    for (size_t i = 0; i < outputs.size(); ++i)
      RoutineCall(*device, {}, std::array{&outputs[i]}).Forward(0, std::move(results[i]));
  }

  void Run(std::span<const Tensor* const> inputs, std::span<Tensor> outputs) const {
    CheckTypes(inputs, outputs.size());
    const ScopedFloatMode mode = device->EnterFloatMode();
    if (outputs.size() == 1 && MayWrite(inputs, outputs[0])) {
      const bool preallocated = outputs[0].defined();
      routine.run(RoutineCall(*device, inputs, std::array{outputs.data()}));
      if (!preallocated) Detach(outputs[0]);
    } else {
      RunThroughTemporaries(inputs, outputs);
    }
    device->cache().EndRun();
  }

  std::shared_ptr<Device> device;
  std::string_view name;
  std::vector<ElementType> input_types;
  std::vector<ElementType> output_types;
  Routine routine;
};

Operator::Operator(const Context& context, std::string_view name,
                   const std::vector<ElementType>& input_types, const Attributes& attributes,
                   size_t output_count, int64_t opset) {
  const OperatorDefinition* definition = FindOperator("", name);
  if (definition == nullptr) FailUnsupported(AbsenceOf("", name));
  const OperatorDeclaration& declaration = definition->declaration;
  if (const std::string problem = VersionProblem(*definition, opset); !problem.empty())
    FailUnsupported(problem);
  if (definition->traits.needs_model)
    FailUnsupported(name,
                    ": unsupported as a single call, which takes only tensors; use a Session");
  Prepared prepared{context.device_, declaration.name, input_types};
  try {
    prepared.output_types = SolveOutputTypes(
        declaration, opset, input_types, attributes,
        output_count != 0 ? output_count : UsualOutputCount(declaration, attributes));
    std::vector<NodeSetup::Input> inputs;
    for (const ElementType type : input_types) inputs.push_back({type});
    NodeSetup setup(*prepared.device, opset, attributes, std::move(inputs), prepared.output_types);
    const ScopedFloatMode mode = prepared.device->EnterFloatMode();
    try {
      prepared.routine = definition->PrepareRoutine(setup);
    } catch (const Error&) {
      RethrowAt(name);
    }
  } catch (const Error& error) {
    // A single call has no model, so its wrong attributes and types are invalid arguments.
    if (error.code() == ErrorCode::kInvalidModel) FailArgument(error.what());
    throw;
  }
  prepared_ = std::make_shared<const Prepared>(std::move(prepared));
}

const std::vector<ElementType>& Operator::output_types() const { return prepared_->output_types; }

void Operator::Run(std::span<const Tensor* const> inputs, std::span<Tensor> outputs) const {
  try {
    prepared_->Run(inputs, outputs);
  } catch (const std::exception&) {
    RethrowAt(prepared_->name);
  }
}

Tensor Call(const Context& context, std::string_view name, const std::vector<Tensor>& inputs,
            const Attributes& attributes) {
  std::vector<ElementType> types;
  std::vector<const Tensor*> pointers;
  for (const Tensor& input : inputs) {
    types.push_back(input.type());
    pointers.push_back(&input);
  }
  Tensor output;
  Operator(context, name, types, attributes).Run(pointers, {&output, 1});
  return output;
}

}  // namespace lanewise
