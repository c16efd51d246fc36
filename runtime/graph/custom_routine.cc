#include "runtime/graph/custom_routine.h"

#include <set>

#include "core/fail.h"
#include "core/tensor_internals.h"
#include "lanewise/proto_util.h"

namespace lanewise {

void CheckCustomOperators(std::span<const CustomOperator> operators) {
  std::set<FunctionSpecId> seen;
  for (const CustomOperator& op : operators) {
    const FunctionSpecId id = GetFunctionImplId(op.domain, std::string(op.declaration.name), "");
    if (op.declaration.name.empty() || !op.prepare)
      FailArgument("the custom operator ", Quoted(id), " needs a name and a kernel");
    if (!seen.insert(id).second) FailArgument("duplicate custom operator ", Quoted(id));
  }
}

Routine PrepareCustomRoutine(const CustomOperator& op, const Attributes& attributes,
                             std::vector<ElementType> output_types) {
  CustomKernel kernel = op.prepare(attributes);
  if (!kernel) FailArgument("the custom operator prepared no kernel");
  return {[kernel = std::move(kernel), types = std::move(output_types)](const RoutineCall& call) {
    std::vector<Tensor> inputs(call.inputs().size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!call.has_input(i)) continue;
      inputs[i] = call.input(i);
      // Weights and the caller's inputs are not the host's to change.
      TensorInternals::MakeReadOnly(inputs[i]);
    }
    std::vector<Tensor> results = kernel(inputs);
    if (results.size() < types.size()) {
      FailArgument("its kernel returned ", Counted(results.size(), "tensor"), " for ",
                   Counted(types.size(), "output"));
    }
    for (size_t i = 0; i < types.size(); ++i) {
      if (results[i].type() != types[i]) {
        FailArgument("its kernel returned ", results[i], " for output ", i, ", which must be ",
                     types[i]);
      }
      call.Forward(i, std::move(results[i]));
    }
  }};
}

}  // namespace lanewise
