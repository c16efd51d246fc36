#include "lanewise/graph_builder.h"

#include <atomic>

#include "core/fail.h"
#include "core/graph.h"
#include "core/tensor_internals.h"

namespace lanewise {
namespace {

// Unique within the process, so that a subgraph's names hide none of an outer graph.
std::string NameOrNew(std::string name, std::string_view stem) {
  static std::atomic<uint64_t> count = 0;
  return name.empty() ? Text(stem, "#", ++count) : std::move(name);
}

Tensor OwnCopy(const Tensor& tensor) {
  Tensor copy = tensor.Clone();
  NormalizeBools(copy);
  return copy;
}

ValueInfo Completed(ValueInfo info) {
  info.dim_names.resize(info.dims ? info.dims->size() : 0);
  if (info.type != ElementType::kUndefined && ElementBits(info.type) == 0)
    FailUnsupported("unsupported type ", info.type, " of ", Quoted(info.name));
  for (const int64_t dim : info.dims.value_or(std::vector<int64_t>())) {
    if (dim < kUnknownDim) FailArgument(Quoted(info.name), " has the negative dimension ", dim);
  }
  return info;
}

}  // namespace

struct GraphBuilder::Impl {
  Model model;
};

const Model& GraphBuilderInternals::ModelOf(const GraphBuilder& graph) {
  return graph.impl_->model;
}

GraphBuilder::GraphBuilder(int64_t opset) : impl_(std::make_unique<Impl>()) { Import("", opset); }

GraphBuilder::GraphBuilder(const GraphBuilder& other)
    : impl_(std::make_unique<Impl>(*other.impl_)) {}

GraphBuilder& GraphBuilder::operator=(const GraphBuilder& other) {
  if (this != &other) *impl_ = *other.impl_;
  return *this;
}

GraphBuilder::~GraphBuilder() = default;

void GraphBuilder::Import(std::string_view domain, int64_t version) {
  impl_->model.imports[std::string(NormalizeDomain(domain))] = version;
}

std::string GraphBuilder::AddInput(ValueInfo input) {
  input.name = NameOrNew(std::move(input.name), "input");
  return impl_->model.graph.inputs.emplace_back(Completed(std::move(input))).name;
}

std::string GraphBuilder::AddConstant(const Tensor& tensor, std::string name) {
  name = NameOrNew(std::move(name), "constant");
  if (!tensor.defined()) FailArgument("the constant ", Quoted(name), " is an undefined tensor");
  impl_->model.graph.initializers.push_back({name, OwnCopy(tensor)});
  return name;
}

std::string GraphBuilder::Apply(std::string op_type, std::vector<std::string> inputs,
                                Attributes attributes, std::string domain) {
  std::string output = NameOrNew("", op_type);
  AddNode(
      {std::move(op_type), std::move(inputs), {output}, std::move(attributes), std::move(domain)});
  return output;
}

void GraphBuilder::AddNode(Node node) {
  for (auto& [name, attribute] : node.attributes) {
    auto* tensor = std::get_if<Tensor>(&attribute);
    const auto* body = std::get_if<std::shared_ptr<const Graph>>(&attribute);
    if ((tensor != nullptr && !tensor->defined()) || (body != nullptr && *body == nullptr))
      FailArgument(node.op_type, ": the attribute ", Quoted(name), " has no value");
    if (tensor != nullptr) *tensor = OwnCopy(*tensor);
  }
  impl_->model.graph.nodes.push_back({.name = std::move(node.name),
                                      .domain = std::string(NormalizeDomain(node.domain)),
                                      .op_type = node.op_type,
                                      .callee = GetFunctionImplId(node.domain, node.op_type, ""),
                                      .inputs = std::move(node.inputs),
                                      .outputs = std::move(node.outputs),
                                      .attributes = std::move(node.attributes)});
}

void GraphBuilder::AddOutput(ValueInfo output) {
  impl_->model.graph.outputs.push_back(Completed(std::move(output)));
}

Attribute GraphBuilder::AsAttribute() const {
  return std::make_shared<const Graph>(impl_->model.graph);
}

}  // namespace lanewise
