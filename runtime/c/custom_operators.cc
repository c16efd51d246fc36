// The C interface: a host's own operators.
#include "runtime/c/handles.h"

namespace lw = lanewise;
using namespace lanewise::c;  // NOLINT(google-build-using-namespace)

namespace {

// Owns what a CustomOperator's declaration refers to.
struct HostOperator {
  std::string name;
  std::vector<lw::TypeRelation> relations{};
  size_t output_count;
  lw_custom_kernel kernel;
  void* host;
};

std::vector<lw::TypeRelation> RelationsOf(std::span<const lw_type> inputs,
                                          std::span<const lw_type> outputs) {
  // Ports has a separate bit for each of the first 31 positions.
  constexpr size_t kMostPorts = 31;
  if (inputs.size() > kMostPorts || outputs.empty() || outputs.size() > kMostPorts)
    lw::FailArgument("a custom operator has up to ", kMostPorts,
                     " inputs, and 1 to as many outputs");
  std::vector<lw::TypeRelation> relations = {{lw::relations::kSameElementType, {}}};
  const auto add = [&](lw_type type, lw::Ports port) {
    if (type == LW_UNDEFINED) {
      relations.front().ports = relations.front().ports | port;
    } else if (ElementBits(lw::ElementType{type}) == 0) {
      lw::FailUnsupported("unsupported type ", lw::ElementType{type}, " of a custom operator");
    } else {
      relations.push_back({lw::relations::kSameElementType, port, {lw::ElementType{type}}});
    }
  };
  for (size_t i = 0; i < inputs.size(); ++i) add(inputs[i], lw::Input(i));
  for (size_t i = 0; i < outputs.size(); ++i) add(outputs[i], lw::Output(i));
  return relations;
}

std::vector<lw::Tensor> RunKernel(const HostOperator& op, void* state,
                                  std::span<const lw::Tensor> tensors) {
  std::vector<lw_tensor> handles;
  for (const lw::Tensor& tensor : tensors) handles.push_back({tensor});
  std::vector<const lw_tensor*> inputs;
  for (const lw_tensor& handle : handles)
    inputs.push_back(handle.value.defined() ? &handle : nullptr);
  std::vector<lw_tensor*> outputs(op.output_count);
  std::vector<lw::Tensor> results(op.output_count);
  lw_fail(LW_OK, "its kernel failed");
  const lw_status status =
      op.kernel.run(state, inputs.data(), inputs.size(), outputs.data(), outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    results[i] = ValueOrDefault(outputs[i]);
    lw_tensor_release(outputs[i]);
  }
  ThrowUnlessOk(status);
  return results;
}

lw::CustomKernel PrepareKernel(const std::shared_ptr<const HostOperator>& op,
                               const lw::Attributes& attributes) {
  void* made = op->host;
  if (op->kernel.prepare != nullptr) {
    const lw_attributes handle{attributes};
    lw_fail(LW_OK, "its kernel could not be prepared");
    ThrowUnlessOk(op->kernel.prepare(op->host, &handle, &made));
  }
  const std::shared_ptr<void> state(made, [op](void* released) {
    if (op->kernel.prepare != nullptr && op->kernel.release != nullptr)
      op->kernel.release(released);
  });
  return [op, state](std::span<const lw::Tensor> inputs) {
    return RunKernel(*op, state.get(), inputs);
  };
}

}  // namespace

lw_status lw_options_add_custom_operator(lw_options* options, const char* domain, const char* name,
                                         const lw_type* input_types, size_t input_count,
                                         const lw_type* output_types, size_t output_count,
                                         const lw_custom_kernel* kernel, void* host) {
  return Guard([&] {
    Need(Need(kernel, "kernel")->run, "kernel->run");
    const auto op = std::make_shared<const HostOperator>(
        HostOperator{Need(name, "name"),
                     RelationsOf(Array(input_types, input_count, "input_types"),
                                 Array(output_types, output_count, "output_types")),
                     output_count, *kernel, host});
    Need(options, "options")
        ->custom_operators.push_back(
            {domain ? domain : "",
             {op->name, lw::kStorableTypes, op->relations, {input_count}, {output_count}},
             [op](const lw::Attributes& attributes) { return PrepareKernel(op, attributes); }});
  });
}
