// QLinearConcat. Its inputs are the result's scale and zero point, and then each tensor with its
// own.

#include <array>
#include <deque>
#include <vector>

#include "dispatch/elementwise/elementwise.h"
#include "lanewise/version.h"
#include "opset/onnx/quantized/parameters.h"
#include "opset/schema/registry.h"

namespace lanewise {

namespace {

constexpr size_t kFirstJoined = 2;

constexpr TypeRelation kQLinearConcat[] = {
    {relations::kSameElementType, Input(0), kFloat32Type},
    {relations::kSameElementType, Input(1) | Input(kFirstJoined) | Output(0)},
};

// Relations cannot repeat, so the further inputs are checked here.
void CheckJoinedTypes(const NodeSetup& node) {
  if (node.input_count() % 3 != kFirstJoined)
    FailModel("it has ", Counted(node.input_count(), "input"),
              ", but takes 2, and 3 for each tensor");
  for (size_t i = kFirstJoined; i < node.input_count(); ++i) {
    const ElementType wanted = i % 3 == 0 ? ElementType::kFloat32 : node.output_type(0);
    if (node.input_type(i) != wanted)
      FailModel("type conflict: input ", i, " is ", node.input_type(i), ", but must be ", wanted);
  }
}

void InferQLinearConcat(NodeSetup& node, const ShapeCall& call, std::span<PartialShape> outputs) {
  std::deque<Dims> storage;
  std::vector<const Dims*> dims;
  for (size_t i = kFirstJoined; i < call.input_count(); i += 3)
    dims.push_back(&storage.emplace_back(call.dims(i)));
  const std::vector<const Tensor*> constants(dims.size());
  FindOperator("", "Concat")
      ->shape(node, ShapeCall(call.device(), constants, dims.data()), outputs);
}

Routine PrepareQLinearConcat(NodeSetup& node) {
  CheckJoinedTypes(node);

  const Attributes attributes = {{"axis", node.Require<int64_t>("axis")}};
  NodeSetup inner(node.device(), kNewestOnnxOpset, attributes, {}, {node.output_type(0)});
  return {[join = FindOperator("", "Concat")->PrepareRoutine(inner).run,
           type = node.output_type(0)](const RoutineCall& call) {
    Device& device = call.device();
    const ByteQuantization result = QuantizationAt(call, 0, type, "Y");
    std::deque<Tensor> converted;
    std::vector<const Tensor*> parts;
    for (size_t i = kFirstJoined; i < call.input_count(); i += 3) {
      const ByteQuantization own = QuantizationAt(call, i + 1, type, "X");
      parts.push_back(&call.input(i));
      if (own == result) continue;
      ProgramBuilder builder(device.kernels());
      const std::array codes{builder.Input(type)};
      const std::vector values = builder.Inline(own.Dequantizer(device.kernels()), codes);
      const ElementwiseProgram convert =
          builder.Finish(builder.Inline(result.Quantizer(device.kernels()), values));
      RunProgram(device, convert, {parts.back()},
                 converted.emplace_back(device.cache().Allocate(type, parts.back()->shape())));
      parts.back() = &converted.back();
    }
    Tensor joined;
    join(RoutineCall(device, parts, std::array{&joined}));
    call.Forward(0, std::move(joined));
  }};
}

}  // namespace

OperatorList QLinearConcatOperators() {
  return {
      {.declaration = {"QLinearConcat", kByteTypes, kQLinearConcat, {5, Arity::kVariadic}},
       .traits = kPure,
       .shape = InferQLinearConcat,
       .prepare = PrepareQLinearConcat,
       .domain = kMicrosoftDomain},
  };
}

}  // namespace lanewise
