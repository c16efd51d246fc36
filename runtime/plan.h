// What a Session runs: kernels in order, over numbered slots. It never changes once made.
#ifndef LANEWISE_RUNTIME_PLAN_H_
#define LANEWISE_RUNTIME_PLAN_H_

#include <span>
#include <string>
#include <utility>
#include <vector>

#include "core/graph.h"
#include "opset/kernel.h"
#include "runtime/flat_model.h"

namespace lanewise {

struct Step {
  std::string label;
  Kernel kernel;
  // kNoValue for an input that is omitted, or that the kernel has absorbed.
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  // The values whose memory is free once this step is over.
  std::vector<ValueId> releases;
};

struct PlannedGraph {
  std::vector<Step> steps;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  // The values that are free once the outputs have been taken.
  std::vector<ValueId> releases;
};

struct Plan {
  size_t slot_count = 0;
  std::vector<std::pair<ValueId, Tensor>> constants;
  // Numbered as in FlatModel.
  std::vector<PlannedGraph> graphs;
  Signature signature;
};

// Takes the model, so that each weight can be freed as soon as a kernel has packed it.
Plan MakePlan(Model model, Device& device, std::span<const CustomOperator> custom_operators);

}  // namespace lanewise

#endif  // LANEWISE_RUNTIME_PLAN_H_
