#include "opset/onnx/elementwise/elementwise_node.h"

#include <array>

namespace lanewise {
namespace {

constexpr TypeRelation kPredicateRelations[] = {
    {relations::kSameElementType, Input(0)},
    {relations::kSameElementType, Output(0), kBoolType},
    {relations::kSameShape, Input(0) | Output(0)},
};

std::span<const TypeRelation> RelationsOf(Form form) {
  if (form == Form::kUnary) return relations::kElementwise;
  if (form == Form::kPredicate) return kPredicateRelations;
  if (form == Form::kComparison) return relations::kComparison;
  if (form == Form::kSelect) return relations::kSelect;
  return relations::kBroadcastBinary;
}

// A prepare function for each row of the elementwise table, since a function pointer cannot capture
// its row.
template <size_t... kRow>
constexpr std::array<Prepare*, sizeof...(kRow)> RowPreparers(std::index_sequence<kRow...>) {
  return {[](NodeSetup& node) { return PrepareFromRow(node, rows::kAll[kRow]); }...};
}

}  // namespace

Dims BroadcastInputShape(const ShapeCall& call) {
  Dims result = call.dims(0);
  for (size_t i = 1; i < call.input_count(); ++i) result = BroadcastDims(result, call.dims(i));
  return result;
}

Parameters ReadParameters(NodeSetup& node, const ElementwiseRow& row) {
  Parameters parameters = row.defaults();
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (!row.parameters[i].name.empty())
      parameters[i] = node.Float(row.parameters[i].name, parameters[i]);
  }
  return parameters;
}

Routine PrepareFromRow(NodeSetup& node, const ElementwiseRow& row) {
  ElementwiseNode builder(node);
  return builder.Yield(builder.Apply(row.name, builder.AllOperands(), ReadParameters(node, row)));
}

OperatorDefinition DefinitionOfRow(const ElementwiseRow& row) {
  static constexpr auto kPreparers =
      RowPreparers(std::make_index_sequence<std::size(rows::kAll)>());
  return {{row.name, row.types, RelationsOf(row.form), {InputCount(row.form)}},
          kPureElementwise,
          Infer<BroadcastInputShape>,
          kPreparers[static_cast<size_t>(&row - rows::kAll)]};
}

}  // namespace lanewise
