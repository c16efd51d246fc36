// What defines an operator. A source file under opset/ registers its operators by ending with
//
//   OperatorList SomethingOperators() { return {...}; }
//
// which the build finds and hands to the registry.
#ifndef LANEWISE_OPSET_SCHEMA_DEFINITION_H_
#define LANEWISE_OPSET_SCHEMA_DEFINITION_H_

#include <algorithm>
#include <vector>

#include "opset/schema/node_setup.h"
#include "opset/schema/relations.h"
#include "opset/schema/routine.h"
#include "opset/schema/traits.h"
#include "opset/schema/value_links.h"

namespace lanewise {

// Sets what can be known of the outputs' shapes. It is called at load, once each input's rank is
// known. An operator's routine takes its shapes from the same code; see Infer.
using ShapeRule = void(NodeSetup& node, const ShapeCall& call, std::span<PartialShape> outputs);
// Reads the node's attributes, and throws Error if they are wrong.
using Prepare = Routine(NodeSetup& node);
using Link = void(ValueLinks& links);

struct OperatorDefinition {
  // Its `types` are those that the routine handles. For an operator of ONNX's own, the registry
  // narrows them to what each version's schema allows.
  OperatorDeclaration declaration;
  Traits traits{};
  // Null if nothing is known before a run.
  ShapeRule* shape = nullptr;
  Prepare* prepare = nullptr;
  // Set if the operator has subgraphs, or passes on values that are not tensors.
  Link* link = nullptr;
  // "" for ONNX's own.
  std::string_view domain{};

  // The node's types have been solved against the declaration.
  Routine PrepareRoutine(NodeSetup& node) const {
    Routine routine = prepare(node);
    node.RefuseUnreadAttributes();
    return routine;
  }
};

using OperatorList = std::vector<OperatorDefinition>;

inline constexpr std::string_view kMicrosoftDomain = "com.microsoft";
// The domain of the operators that only rewrites make.
inline constexpr std::string_view kFusedDomain = "lanewise.fused";

inline constexpr Arity kOneOrTwo{1, 2};
inline constexpr Arity kOneOrMore{1, Arity::kVariadic};

// The ShapeRule of a function that gives the shape of all outputs from a ShapeCall.
template <auto kFunction>
void Infer(NodeSetup&, const ShapeCall& call, std::span<PartialShape> outputs) {
  std::ranges::fill(outputs, kFunction(call));
}

// The same for a class that is such a function once it has read the node's attributes.
template <class Rule>
void Infer(NodeSetup& node, const ShapeCall& call, std::span<PartialShape> outputs) {
  std::ranges::fill(outputs, Rule(node)(call));
}

// The same for a class that sets the shape of each output.
template <class Rule>
void InferEach(NodeSetup& node, const ShapeCall& call, std::span<PartialShape> outputs) {
  const Rule rule(node);
  rule(call, outputs);
}

// The prepare function of a class that is the routine, once it has read the node.
template <class Run>
Routine PrepareAs(NodeSetup& node) {
  return {Run(node)};
}

// The same for a function that needs nothing of the node.
template <void kRun(const RoutineCall&)>
Routine PreparePlain(NodeSetup&) {
  return {kRun};
}

inline Dims FirstInputShape(const ShapeCall& call) { return call.dims(0); }

}  // namespace lanewise

#endif  // LANEWISE_OPSET_SCHEMA_DEFINITION_H_
