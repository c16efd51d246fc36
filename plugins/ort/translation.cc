#include "plugins/ort/translation.h"

#include <set>

namespace lanewise::ort {
namespace {

ElementType ToElementType(ONNXTensorElementDataType code) {
  // After this one, ONNX Runtime's codes are not ONNX's.
  if (code > ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT4E2M1) return ElementType::kUndefined;
  const auto type = static_cast<ElementType>(code);
  return ElementBits(type) != 0 ? type : ElementType::kUndefined;
}

[[noreturn]] void FailToHold(const std::string& what) {
  throw Error(ErrorCode::kUnsupported, what + " has a type that lanewise cannot hold");
}

template <class T>
T ScalarOf(Ort::ConstOpAttr attribute) {
  T value{};
  Ort::ThrowOnError(attribute.GetValue(value));
  return value;
}

template <class T>
std::vector<T> ListOf(Ort::ConstOpAttr attribute) {
  std::vector<T> values;
  Ort::ThrowOnError(attribute.GetValueArray(values));
  return values;
}

Attribute ToAttribute(Ort::ConstOpAttr attribute) {
  switch (attribute.GetType()) {
    case ORT_OP_ATTR_INT:
      return ScalarOf<int64_t>(attribute);
    case ORT_OP_ATTR_FLOAT:
      return ScalarOf<float>(attribute);
    case ORT_OP_ATTR_STRING:
      return ScalarOf<std::string>(attribute);
    case ORT_OP_ATTR_INTS:
      return ListOf<int64_t>(attribute);
    case ORT_OP_ATTR_FLOATS:
      return ListOf<float>(attribute);
    case ORT_OP_ATTR_STRINGS:
      return ListOf<std::string>(attribute);
    case ORT_OP_ATTR_TENSOR: {
      Ort::Value value;
      Ort::ThrowOnError(attribute.GetTensorAttributeAsOrtValue(value));
      return BorrowTensor(value.GetConst()).Clone();
    }
    default:
      FailToHold("the attribute " + Quoted(attribute.GetName()));
  }
}

std::vector<std::string> NamesOf(Values values) {
  std::vector<std::string> names;
  for (const Ort::ConstValueInfo& value : values)
    names.push_back(value == nullptr ? "" : value.GetName());
  return names;
}

GraphBuilder::Node ToNode(Ort::ConstNode node) {
  Attributes attributes;
  for (const Ort::ConstOpAttr& attribute : node.GetAttributes())
    attributes.emplace(attribute.GetName(), ToAttribute(attribute));
  return {node.GetOperatorType(), NamesOf(node.GetInputs()), NamesOf(node.GetOutputs()),
          std::move(attributes),  node.GetDomain(),          node.GetName()};
}

ValueInfo DescribeTensor(Ort::ConstValueInfo value) {
  ValueInfo info = Describe(value);
  if (info.type == ElementType::kUndefined) FailToHold(Quoted(info.name));
  return info;
}

}  // namespace

Tensor BorrowTensor(Ort::ConstValue value) {
  if (value == nullptr || !value.IsTensor()) FailToHold("a value");
  // Unlike GetTensorTypeAndShapeInfo, this call allocates nothing, which a small fragment notices.
  ONNXTensorElementDataType code{};
  const int64_t* dims = nullptr;
  size_t rank = 0;
  Ort::ThrowOnError(
      Ort::GetApi().GetTensorElementTypeAndShapeDataReference(value, &code, &dims, &rank));
  const ElementType type = ToElementType(code);
  if (type == ElementType::kUndefined) FailToHold("a tensor");
  const Shape shape(std::span(dims, rank));
  return Tensor::Borrow(type, shape, value.GetTensorRawData(),
                        ByteCount(type, static_cast<size_t>(shape.element_count())));
}

ValueInfo Describe(Ort::ConstValueInfo value) {
  ValueInfo info{value.GetName()};
  const OrtTypeInfo* known = nullptr;
  if (!Ort::Status(Ort::GetApi().GetValueInfoTypeInfo(value, &known)).IsOK()) return info;
  const Ort::ConstTypeInfo type(known);
  if (known == nullptr || type.GetONNXType() != ONNX_TYPE_TENSOR) return info;
  const Ort::ConstTensorTypeAndShapeInfo tensor = type.GetTensorTypeAndShapeInfo();
  info.type = ToElementType(tensor.GetElementType());
  if (tensor.HasShape()) info.dims = tensor.GetShape();
  return info;
}

GraphBuilder Translate(Ort::ConstGraph graph, std::span<const Ort::ConstNode> nodes, Values inputs,
                       Values outputs, const std::set<std::string>& model_inputs) {
  GraphBuilder model;
  for (const auto& [domain, version] : graph.GetOperatorSets()) model.Import(domain, version);
  // The empty name stands for an omitted input.
  std::set<std::string> defined = {""};
  for (const Ort::ConstValueInfo& input : inputs) {
    ValueInfo info = DescribeTensor(input);
    // ONNX Runtime lets a Loop's values outgrow the shapes that its body declares, and takes any
    // shape for a scalar.
    if (graph.GetParentNode() != nullptr || (info.dims && info.dims->empty())) info.dims.reset();
    if (info.dims && !model_inputs.contains(info.name)) std::ranges::fill(*info.dims, kUnknownDim);
    if (defined.insert(info.name).second) model.AddInput(std::move(info));
  }
  for (const Ort::ConstNode& node : nodes) {
    for (const Ort::ConstValueInfo& input : node.GetInputs()) {
      if (input == nullptr || !defined.insert(input.GetName()).second) continue;
      Ort::ConstValue constant;
      Ort::ThrowOnError(input.GetInitializer(constant));
      model.AddConstant(BorrowTensor(constant), input.GetName());
    }
    GraphBuilder::Node translated = ToNode(node);
    defined.insert(translated.outputs.begin(), translated.outputs.end());
    model.AddNode(std::move(translated));
  }
  for (const Ort::ConstValueInfo& output : outputs) {
    if (output != nullptr) model.AddOutput({output.GetName(), DescribeTensor(output).type});
  }
  return model;
}

}  // namespace lanewise::ort
