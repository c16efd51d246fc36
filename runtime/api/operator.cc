#include "lanewise/operator.h"

#include <algorithm>

#include "core/fail.h"
#include "core/strided_view_internals.h"
#include "runtime/exec/single_call.h"
#include "runtime/graph/operator_stages.h"

namespace lanewise {
namespace {

ElementType TypeOf(const Tensor* input) {
  return input != nullptr ? input->type() : ElementType::kUndefined;
}
ElementType TypeOf(const StridedView& input) { return input.type(); }

// Call in a catch block. An Operator has no model, so "invalid model" becomes "invalid argument".
[[noreturn]] void RethrowForCall(const Error& error) {
  if (error.code() == ErrorCode::kInvalidModel) FailArgument(error.what());
  throw;
}

}  // namespace

struct Operator::Prepared {
  Prepared(const std::shared_ptr<Device>& device, const OperatorSpec& spec, bool is_plain)
      : name(spec.name),
        stages(spec, is_plain),
        call(is_plain ? SingleCall(device, stages.PrepareAlone(*device), spec.inputs.size())
                      : SingleCall(device, ModelOf(spec, stages.output_types().size()))) {}

  // Checks the operands, calls run(), and names the operator in any error.
  template <class Input, class Run>
  void Guard(std::span<const Input> inputs, size_t output_count, const Run& run) const try {
    const std::vector<ElementType>& types = stages.input_types();
    if (inputs.size() != types.size() || output_count != stages.output_types().size()) {
      FailArgument("it was prepared for ", Counted(types.size(), "input"), " and ",
                   Counted(stages.output_types().size(), "output"), ", but got ", inputs.size(),
                   " and ", output_count);
    }
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (const ElementType type = TypeOf(inputs[i]); type != types[i])
        FailArgument("input ", i, " has the wrong type: expected ", types[i], ", got ", type);
    }
    run();
  } catch (const std::exception&) {
    RethrowAt(name);
  }

  std::string name;
  OperatorStages stages;
  SingleCall call;
};

Operator::Operator(const Context& context, std::string_view name,
                   const std::vector<ElementType>& input_types, const Attributes& attributes,
                   size_t output_count, int64_t opset) try {
  const OperatorSpec spec{std::string(name), {input_types.begin(), input_types.end()},
                          attributes,        {},
                          output_count,      opset};
  prepared_ = std::make_shared<const Prepared>(context.device_, spec, true);
} catch (const Error& error) {
  RethrowForCall(error);
}

Operator::Operator(const Context& context, const OperatorSpec& spec) try
    : prepared_(std::make_shared<const Prepared>(context.device_, spec, false)) {
} catch (const Error& error) {
  RethrowForCall(error);
}

const std::vector<ElementType>& Operator::input_types() const {
  return prepared_->stages.input_types();
}

const std::vector<ElementType>& Operator::output_types() const {
  return prepared_->stages.output_types();
}

std::vector<ValueInfo> Operator::InferOutputs(const std::vector<Shape>& shapes,
                                              std::span<const Tensor* const> values) const try {
  return prepared_->stages.InferOutputs(prepared_->call.device(), shapes, values);
} catch (const std::exception&) {
  RethrowAt(prepared_->name);
}

void Operator::Run(std::span<const Tensor* const> inputs, std::span<Tensor> outputs) const {
  prepared_->Guard(inputs, outputs.size(), [&] { prepared_->call.Run(inputs, outputs, nullptr); });
}

void Operator::Run(std::span<const Tensor* const> inputs, std::span<Tensor> outputs,
                   const OutputAllocator& allocate) const {
  prepared_->Guard(inputs, outputs.size(),
                   [&] { prepared_->call.Run(inputs, outputs, allocate ? &allocate : nullptr); });
}

void Operator::RunStrided(std::span<const StridedView> inputs, std::span<Tensor> outputs,
                          const OutputAllocator& allocate) const {
  prepared_->Guard(inputs, outputs.size(), [&] {
    prepared_->call.RunStrided(inputs, outputs, {}, allocate ? &allocate : nullptr);
  });
}

void Operator::RunStrided(std::span<const StridedView> inputs,
                          std::span<const StridedView> outputs) const {
  prepared_->Guard(inputs, outputs.size(), [&] {
    Tensor sole;
    std::vector<Tensor> several(outputs.size() > 1 ? outputs.size() : 0);
    const std::span headers = several.empty() ? std::span(&sole, outputs.size()) : several;
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (!outputs[i].writable()) FailArgument("output ", i, " is undefined or read-only");
      if (MayOverlapItself(outputs[i]))
        FailArgument("the strides ", ToString(outputs[i].strides()), " of output ", i,
                     " may give two of its elements one address");
      headers[i] = StridedViewInternals::HeaderOf(outputs[i]);
    }
    const bool are_dense = std::ranges::all_of(outputs, &StridedView::is_dense);
    prepared_->call.RunStrided(inputs, headers, outputs.first(are_dense ? 0 : outputs.size()),
                               nullptr);
  });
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
