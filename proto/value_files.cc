// Files that hold one value, as ONNX's test cases do.
#include <utility>
#include <vector>

#include "core/fail.h"
#include "lanewise/tensor_file.h"
#include "proto/parse.h"
#include "proto/tensors.h"

namespace lanewise {
namespace {

AnyValue ReadValue(schema::TensorProto& proto, ExternalData& external) {
  return ReadTensor(proto, external);
}

AnyValue ReadValue(schema::SequenceProto& proto, ExternalData& external) {
  if (proto.elem_type() > schema::SequenceProto::TENSOR)
    FailUnsupported("unsupported sequence, which holds something other than tensors");
  std::vector<Tensor> tensors;
  for (schema::TensorProto& tensor : *proto.mutable_tensor_values())
    tensors.push_back(ReadTensor(tensor, external));
  return AnyValue(std::move(tensors));
}

AnyValue ReadValue(schema::OptionalProto& proto, ExternalData& external) {
  if (proto.has_tensor_value()) return ReadValue(*proto.mutable_tensor_value(), external);
  if (proto.has_sequence_value()) return ReadValue(*proto.mutable_sequence_value(), external);
  if (proto.has_sparse_tensor_value() || proto.has_map_value() || proto.has_optional_value())
    FailUnsupported("unsupported optional value, which holds neither a tensor nor a sequence");
  return {};
}

template <class Proto>
AnyValue LoadValue(const std::filesystem::path& path, std::string_view what, std::string* name) {
  try {
    Proto proto;
    ParseMessageFile(path, what, proto);
    if (name != nullptr) *name = proto.name();
    ExternalData external{std::filesystem::path(".") / path.parent_path()};
    return ReadValue(proto, external);
  } catch (...) {
    RethrowAt(Printable(path.string()));
  }
}

}  // namespace

AnyValue LoadValueProto(const std::filesystem::path& path, ValueKind kind, std::string* name) {
  if (IsOptional(kind)) return LoadValue<schema::OptionalProto>(path, "an ONNX optional", name);
  if (IsSequence(kind)) return LoadValue<schema::SequenceProto>(path, "an ONNX sequence", name);
  return LoadValue<schema::TensorProto>(path, "an ONNX tensor", name);
}

Tensor LoadTensorProto(const std::filesystem::path& path, std::string* name) {
  return LoadValueProto(path, ValueKind::kTensor, name).tensor();
}

}  // namespace lanewise
