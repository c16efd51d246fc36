// Writes ONNX messages for tests. Whatever it has no method for, a test sets on the message.
#ifndef LANEWISE_TESTS_SUPPORT_MODEL_BUILDER_H_
#define LANEWISE_TESTS_SUPPORT_MODEL_BUILDER_H_

#include <optional>
#include <string>
#include <vector>

#include "lanewise/session.h"
#include "lanewise_onnx.pb.h"

namespace lanewise {

using Names = std::vector<std::string>;

void FillTensorProto(schema::TensorProto& proto, const std::string& name, const Tensor& tensor);

// `op` is "Add", "domain::Op" or "domain::Op::overload". A string attribute "@name" refers to the
// enclosing function's attribute.
schema::NodeProto MakeNode(const std::string& op, const Names& inputs, const Names& outputs,
                           const Attributes& attributes = {});

schema::NodeProto WithGraph(schema::NodeProto node, const std::string& attribute,
                            const schema::GraphProto& graph);

class ModelBuilder {
 public:
  explicit ModelBuilder(int64_t opset = 21);

  // A dimension of -1 is the dynamic "n".
  ModelBuilder& Input(const std::string& name, ElementType type = ElementType::kFloat32,
                      const std::optional<std::vector<int64_t>>& dims = std::nullopt);
  ModelBuilder& Output(const std::string& name, ElementType type = ElementType::kUndefined);
  ModelBuilder& Initializer(const std::string& name, const Tensor& tensor);
  ModelBuilder& Node(const schema::NodeProto& node);
  ModelBuilder& Node(const std::string& op, const Names& inputs, const Names& outputs,
                     const Attributes& attributes = {}) {
    return Node(MakeNode(op, inputs, outputs, attributes));
  }
  // `id` is written like MakeNode's `op`.
  ModelBuilder& Function(const std::string& id, const Names& inputs, const Names& outputs,
                         const std::vector<schema::NodeProto>& nodes,
                         const Attributes& defaults = {}, int64_t opset = 21);

  schema::ModelProto& proto() { return proto_; }
  schema::GraphProto& graph() { return *proto_.mutable_graph(); }
  std::string Bytes() const { return proto_.SerializeAsString(); }
  Session Load(const Options& options = {},
               const std::vector<CustomOperator>& custom_operators = {}) const;

 private:
  schema::ModelProto proto_;
};

}  // namespace lanewise

#endif  // LANEWISE_TESTS_SUPPORT_MODEL_BUILDER_H_
