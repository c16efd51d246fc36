// What a Session runs: routines in order, over numbered slots. It never changes once made.
#ifndef LANEWISE_RUNTIME_EXEC_PLAN_H_
#define LANEWISE_RUNTIME_EXEC_PLAN_H_

#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "core/graph.h"
#include "opset/schema/routine.h"
#include "runtime/graph/flat_model.h"

namespace lanewise {

struct Step {
  Routine routine;
  // kNoValue for an input that is omitted, or that the routine has absorbed.
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  // The values whose memory is free once this step is over. See StepContext for `dying`.
  std::vector<ValueId> releases;
  uint32_t dying = 0;
  bool once_per_shape = false;
  // Whether the routine names the node in its errors itself.
  bool names_itself = false;
  std::string label;
  std::string operators;
  // See FlatNode.
  std::string_view why_float;
};

struct PlannedGraph {
  std::vector<Step> steps;
  // How many steps the graphs before it have.
  size_t first_step = 0;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  // The values that are free once the outputs have been taken.
  std::vector<ValueId> releases;
};

struct Plan {
  // The name of the value in each slot.
  std::vector<std::string> names;
  std::vector<std::pair<ValueId, Tensor>> constants;
  // Counts the constants against the memory limit.
  std::vector<std::shared_ptr<const void>> reservations;
  // Numbered as in FlatModel.
  std::vector<PlannedGraph> graphs;
  // The values, in ascending order, that once-per-shape steps make and that other steps or the
  // caller read.
  std::vector<ValueId> shape_results;
  // For each of the model's outputs, the input whose memory it may share without a copy, as a cache
  // that grows in place does. kNoValue if there is none.
  std::vector<ValueId> updated_inputs;
  // For each of the model's outputs, the step that makes it as a view of a value that nothing else
  // reads, or else kNoStep. That value can be computed in the output's memory.
  static constexpr size_t kNoStep = SIZE_MAX;
  std::vector<size_t> viewing_steps;
  Signature signature;
};

// Takes the model, so that each weight can be freed as soon as a routine has packed it.
Plan MakePlan(Model model, Device& device, std::span<const CustomOperator> custom_operators);

}  // namespace lanewise

#endif  // LANEWISE_RUNTIME_EXEC_PLAN_H_
