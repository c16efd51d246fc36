// Embeddings that are looked up among the columns of a product's packed weights, so that a model
// that ties the two holds them once. Input 0 is the indices. The inputs after it, and the
// attributes, are the product's.
#include <cstring>

#include "dispatch/elementwise/block_caster.h"
#include "dispatch/interruption.h"
#include "dispatch/scratch.h"
#include "opset/microsoft/blockwise_operand.h"
#include "opset/onnx/product/operands.h"
#include "opset/schema/axes.h"
#include "opset/schema/definition.h"

namespace lanewise {
namespace {

// Calls write(index, row of the output, scratch) for each index, on any thread.
template <class Write>
void LookUpRows(const RoutineCall& call, ElementType type, size_t depth, const Write& write) {
  const IntList indices(call.input(0));
  void* rows =
      call.Output(0, type, call.dims(0).append(Dims{static_cast<int64_t>(depth)})).mutable_data();
  call.device().ParallelFor(indices.size(), kUncachedWork * depth, [&](size_t begin, size_t end) {
    Scratch scratch(call.device());
    for (size_t i = begin; i < end; ++i)
      write(indices[i], AddBytes(rows, i * depth * ElementSize(type)), scratch);
  });
}

// In place of a Gather.
Routine PrepareGatherColumns(NodeSetup& node) {
  return {[operands = ProductOperands(node, node.fusion().permutations)](const RoutineCall& call) {
    const Shape b = operands.ViewOf(call, 1).shape;
    const Shape table{b[1], b[0]};
    const auto depth = static_cast<size_t>(b[0]);
    const PackedMatrices& packed = *operands.packed_b();
    LookUpRows(call, packed.type(), depth, [&](int64_t index, void* row, Scratch&) {
      packed.CopyColumn(call.device(), depth, static_cast<size_t>(b[1]),
                        static_cast<size_t>(ResolveIndex(index, table, 0)), row);
    });
  }};
}

// In place of a GatherBlockQuantized.
Routine PrepareGatherNBitsColumns(NodeSetup& node) {
  node.Ignore("accuracy_level");
  return {[operand = BlockwiseOperand(node), type = node.output_type(0)](const RoutineCall& call) {
    std::optional<BlockwiseOperand::Packed> fed;
    const BlockwiseWeights& weights = operand.Get(call, fed).weights;
    const size_t depth = operand.shape().depth;
    const auto columns = static_cast<int64_t>(operand.shape().columns);
    const BlockCaster narrow(call.device().kernels(), ElementType::kFloat32, type);
    LookUpRows(call, type, depth, [&](int64_t index, void* row, Scratch& scratch) {
      if (index < -columns || index >= columns) {
        std::memset(row, 0, depth * ElementSize(type));
        return;
      }
      auto* values = static_cast<float*>(scratch.Reserve(ElementType::kFloat32, depth));
      weights.DequantizeColumn(call.device().kernels(),
                               static_cast<size_t>(index < 0 ? index + columns : index), values);
      narrow(values, depth, row);
    });
  }};
}

}  // namespace

OperatorList TiedEmbeddingOperators() {
  return {
      {.declaration = {"GatherColumns", kFloatTypes, {}, {2}},
       .traits = kPure,
       .prepare = PrepareGatherColumns,
       .domain = kFusedDomain},
      {.declaration = {"GatherNBitsColumns", kFloat32OrHalfTypes, {}, {3, 4}},
       .traits = kPure,
       .prepare = PrepareGatherNBitsColumns,
       .domain = kFusedDomain},
  };
}

}  // namespace lanewise
