#include "tests/support/model_builder.h"

#include <cstdlib>
#include <fstream>

#include <array>

namespace lanewise {
namespace {

// Domain, name and overload.
std::array<std::string, 3> SplitId(const std::string& id) {
  const size_t first = id.find("::");
  if (first == std::string::npos) return {"", id, ""};
  const size_t second = id.find("::", first + 2);
  return {id.substr(0, first), id.substr(first + 2, second - first - 2),
          second == std::string::npos ? "" : id.substr(second + 2)};
}

void FillAttribute(schema::AttributeProto& proto, const std::string& name,
                   const Attribute& attribute) {
  using Proto = schema::AttributeProto;
  proto.set_name(name);
  if (const auto* whole = std::get_if<int64_t>(&attribute)) {
    proto.set_type(Proto::INT);
    proto.set_i(*whole);
  } else if (const auto* real = std::get_if<float>(&attribute)) {
    proto.set_type(Proto::FLOAT);
    proto.set_f(*real);
  } else if (const auto* text = std::get_if<std::string>(&attribute)) {
    proto.set_type(Proto::STRING);
    text->starts_with('@') ? proto.set_ref_attr_name(text->substr(1)) : proto.set_s(*text);
  } else if (const auto* wholes = std::get_if<std::vector<int64_t>>(&attribute)) {
    proto.set_type(Proto::INTS);
    proto.mutable_ints()->Assign(wholes->begin(), wholes->end());
  } else if (const auto* reals = std::get_if<std::vector<float>>(&attribute)) {
    proto.set_type(Proto::FLOATS);
    proto.mutable_floats()->Assign(reals->begin(), reals->end());
  } else if (const auto* texts = std::get_if<std::vector<std::string>>(&attribute)) {
    proto.set_type(Proto::STRINGS);
    proto.mutable_strings()->Assign(texts->begin(), texts->end());
  } else {
    proto.set_type(Proto::TENSOR);
    FillTensorProto(*proto.mutable_t(), "", std::get<Tensor>(attribute));
  }
}

void FillValueInfo(schema::ValueInfoProto& proto, const std::string& name, ElementType type,
                   const std::optional<std::vector<int64_t>>& dims) {
  proto.set_name(name);
  auto& tensor_type = *proto.mutable_type()->mutable_tensor_type();
  tensor_type.set_elem_type(static_cast<int32_t>(type));
  if (!dims) return;
  auto& shape = *tensor_type.mutable_shape();
  for (const int64_t dim : *dims)
    dim < 0 ? shape.add_dim()->set_dim_param("n") : shape.add_dim()->set_dim_value(dim);
}

}  // namespace

void FillTensorProto(schema::TensorProto& proto, const std::string& name, const Tensor& tensor) {
  proto.set_name(name);
  proto.set_data_type(static_cast<int32_t>(tensor.type()));
  proto.mutable_dims()->Assign(tensor.shape().begin(), tensor.shape().end());
  proto.set_raw_data(tensor.data(), tensor.byte_size());
}

schema::NodeProto MakeNode(const std::string& op, const Names& inputs, const Names& outputs,
                           const Attributes& attributes) {
  schema::NodeProto node;
  const auto [domain, op_type, overload] = SplitId(op);
  node.set_domain(domain);
  node.set_op_type(op_type);
  node.set_overload(overload);
  node.mutable_input()->Assign(inputs.begin(), inputs.end());
  node.mutable_output()->Assign(outputs.begin(), outputs.end());
  for (const auto& [name, value] : attributes) FillAttribute(*node.add_attribute(), name, value);
  return node;
}

schema::NodeProto WithGraph(schema::NodeProto node, const std::string& attribute,
                            const schema::GraphProto& graph) {
  schema::AttributeProto& proto = *node.add_attribute();
  proto.set_name(attribute);
  proto.set_type(schema::AttributeProto::GRAPH);
  *proto.mutable_g() = graph;
  return node;
}

ModelBuilder::ModelBuilder(int64_t opset) {
  proto_.set_ir_version(10);
  proto_.add_opset_import()->set_version(opset);
  graph().set_name("test");
}

ModelBuilder& ModelBuilder::Input(const std::string& name, ElementType type,
                                  const std::optional<std::vector<int64_t>>& dims) {
  FillValueInfo(*graph().add_input(), name, type, dims);
  return *this;
}

ModelBuilder& ModelBuilder::Output(const std::string& name, ElementType type) {
  FillValueInfo(*graph().add_output(), name, type, std::nullopt);
  return *this;
}

ModelBuilder& ModelBuilder::Initializer(const std::string& name, const Tensor& tensor) {
  FillTensorProto(*graph().add_initializer(), name, tensor);
  return *this;
}

ModelBuilder& ModelBuilder::Node(const schema::NodeProto& node) {
  *graph().add_node() = node;
  return *this;
}

ModelBuilder& ModelBuilder::Function(const std::string& id, const Names& inputs,
                                     const Names& outputs,
                                     const std::vector<schema::NodeProto>& nodes,
                                     const Attributes& defaults, int64_t opset) {
  schema::FunctionProto& function = *proto_.add_functions();
  const auto [domain, name, overload] = SplitId(id);
  function.set_domain(domain);
  function.set_name(name);
  function.set_overload(overload);
  function.mutable_input()->Assign(inputs.begin(), inputs.end());
  function.mutable_output()->Assign(outputs.begin(), outputs.end());
  function.mutable_node()->Assign(nodes.begin(), nodes.end());
  function.add_opset_import()->set_version(opset);
  for (const auto& [attribute, value] : defaults)
    FillAttribute(*function.add_attribute_proto(), attribute, value);
  return *this;
}

Session ModelBuilder::Load(const Options& options,
                           const std::vector<CustomOperator>& custom_operators) const {
  const std::string bytes = Bytes();
  // tests/fuzz/write_seeds.py collects the tests' models this way.
  if (const char* folder = std::getenv("LANEWISE_SAVE_MODELS")) {
    const std::string name = std::to_string(std::hash<std::string>()(bytes));
    std::ofstream(std::filesystem::path(folder) / name, std::ios::binary) << bytes;
  }
  return Session(ModelBytes{bytes}, options, custom_operators);
}

}  // namespace lanewise
