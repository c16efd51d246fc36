// The operators on optional values. In a run, an optional value is just what it holds, or absent.
#include <utility>
#include <vector>

#include "core/attributes.h"
#include "opset/schema/definition.h"

namespace lanewise {
namespace {

constexpr TypeRelation kHasElement[] = {
    {relations::kSameElementType, Input(0)},
    {relations::kSameElementType, Output(0), kBoolType},
};

// The reader gives the attribute `type` as two numbers: an ElementType and a ValueKind.
void LinkOptional(ValueLinks& links) {
  using enum ValueKind;
  const ValueLinks::Ends node = links.node();
  const ValueId output = node.outputs[0];
  if (!node.inputs.empty()) {
    links.PassContent(node.inputs[0], output);
    return links.Make(output, kOptionalTensor);
  }
  const auto* type = std::get_if<std::vector<int64_t>>(FindAttribute(links.attributes(), "type"));
  if (type == nullptr || type->size() != 2 || (*type)[0] <= 0 ||
      std::cmp_greater_equal((*type)[0], kElementTypeLimit))
    return links.Refuse("it needs an input, or the attribute 'type'");
  links.RequireElementType(output, static_cast<ElementType>((*type)[0]), "'type' makes it");
  const ValueKind kind =
      IsSequence(static_cast<ValueKind>((*type)[1])) ? kOptionalSequence : kOptionalTensor;
  links.Make(output, kind);
  links.Accept(output, {kind});
}

Routine PrepareOptional(NodeSetup& node) {
  node.Ignore("type");
  return {[](const RoutineCall& call) {
    call.ForwardValue(0, call.input_count() != 0 ? call.TakeValue(0) : AnyValue());
  }};
}

void LinkOptionalGetElement(ValueLinks& links) {
  links.PassContent(links.node().inputs[0], links.node().outputs[0]);
}

void GetOptionalElement(const RoutineCall& call) {
  if (call.value(0).is_absent()) FailArgument("the optional value is absent");
  call.ForwardValue(0, call.TakeValue(0));
}

void LinkOptionalHasElement(ValueLinks& links) {
  using enum ValueKind;
  for (const ValueId input : links.node().inputs)
    links.Accept(input, {kOptionalTensor, kOptionalSequence, kTensor, kSequence});
}

void TestOptionalElement(const RoutineCall& call) {
  call.Output(0, ElementType::kBool, Shape()).mutable_values<bool>()[0] =
      call.input_count() != 0 && !call.value(0).is_absent();
}

}  // namespace

OperatorList OptionalOperators() {
  return {
      {{"Optional", kStorableTypes, relations::kOneElementType, {0, 1}},
       kNeedsModel,
       nullptr,
       PrepareOptional,
       LinkOptional},
      {{"OptionalGetElement", kStorableTypes, relations::kOneElementType},
       kNeedsModel,
       nullptr,
       PreparePlain<GetOptionalElement>,
       LinkOptionalGetElement},
      {{"OptionalHasElement", kStorableTypes, kHasElement, {0, 1}},
       kNeedsModel,
       nullptr,
       PreparePlain<TestOptionalElement>,
       LinkOptionalHasElement},
  };
}

}  // namespace lanewise
