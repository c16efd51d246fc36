#include "proto/reader.h"

#include <algorithm>

#include "core/fail.h"
#include "proto/parse.h"
#include "proto/tensors.h"

namespace lanewise {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kModelInWords = "an ONNX model";

template <class Repeated>
auto ToVector(const Repeated& field) {
  return std::vector<typename Repeated::value_type>(field.begin(), field.end());
}

bool IsLacking(int32_t type_code) {
  return type_code != 0 && ElementBits(ElementType{type_code}) == 0;
}

// The type inside an optional, a sequence, or an optional sequence, and which of those it was in.
std::pair<const schema::TypeProto*, ValueKind> Unwrap(const schema::TypeProto& outer) {
  const bool is_optional = outer.has_optional_type();
  const schema::TypeProto& type = is_optional ? outer.optional_type().elem_type() : outer;
  if (!type.has_sequence_type())
    return {&type, is_optional ? ValueKind::kOptionalTensor : ValueKind::kTensor};
  return {&type.sequence_type().elem_type(),
          is_optional ? ValueKind::kOptionalSequence : ValueKind::kSequence};
}

// The name of an unwrapped type if lanewise lacks it, or else "".
std::string LackingTypeName(const schema::TypeProto& type) {
  if (type.has_sequence_type()) return "nested sequence";
  if (type.has_optional_type()) return "nested optional";
  if (type.has_map_type()) return "map";
  if (type.has_sparse_tensor_type()) return "sparse tensor";
  if (type.has_opaque_type()) return "opaque";
  const int32_t code = type.tensor_type().elem_type();
  return IsLacking(code) ? ToString(ElementType{code}) : "";
}

// Attribute has no kind for a type, so it becomes two numbers: an ElementType and a ValueKind.
Attribute ReadType(const schema::TypeProto& proto) {
  const auto [type, kind] = Unwrap(proto);
  if (const std::string lacking = LackingTypeName(*type); !lacking.empty())
    return UnsupportedAttribute{"the type " + lacking};
  return std::vector<int64_t>{type->tensor_type().elem_type(), static_cast<int64_t>(kind)};
}

Error UnsupportedValue(std::string_view role, std::string_view name, std::string_view kind) {
  return {ErrorCode::kUnsupported,
          Text("unsupported type ", kind, " of ", role, " ", Quoted(name))};
}

template <class Repeated>
std::vector<ValueInfo> ReadValueInfos(const Repeated& protos, std::string_view role, Graph& graph) {
  std::vector<ValueInfo> infos;
  for (const schema::ValueInfoProto& proto : protos) {
    ValueInfo& info = infos.emplace_back();
    info.name = proto.name();
    const auto [type, kind] = Unwrap(proto.type());
    info.kind = kind;
    if (const std::string lacking = LackingTypeName(*type); !lacking.empty()) {
      graph.unusable.emplace(info.name, UnsupportedValue(role, info.name, lacking));
      continue;
    }
    const auto& tensor_type = type->tensor_type();
    info.type = static_cast<ElementType>(tensor_type.elem_type());
    if (!tensor_type.has_shape()) continue;
    std::vector<int64_t>& dims = info.dims.emplace();
    for (const auto& dim : tensor_type.shape().dim()) {
      // Some exporters write -1 for a dynamic dimension.
      dims.push_back(dim.has_dim_value() ? std::max(dim.dim_value(), kUnknownDim) : kUnknownDim);
      info.dim_names.push_back(dim.dim_param());
    }
  }
  return infos;
}

template <class Repeated>
OpsetImports ReadImports(const Repeated& protos) {
  OpsetImports imports;
  for (const schema::OperatorSetIdProto& proto : protos) {
    // If a domain is imported several times, the highest version counts, as in ONNX.
    int64_t& version = imports[std::string(NormalizeDomain(proto.domain()))];
    version = std::max(version, proto.version());
  }
  return imports;
}

class Reader {
 public:
  explicit Reader(ExternalData external) : external_(std::move(external)) {}

  Model ReadModel(schema::ModelProto& proto) {
    if (!proto.has_graph())
      FailModel("it has no graph: it is truncated (cut short), or not ", kModelInWords);
    if (proto.opset_import().empty()) {
      FailModel("it imports no opset: it is truncated (cut short), or older than opset 7");
    }
    Model model;
    model.ir_version = proto.ir_version();
    model.imports = ReadImports(proto.opset_import());
    model.graph = ReadGraph(*proto.mutable_graph());
    for (schema::FunctionProto& function : *proto.mutable_functions()) {
      const FunctionImplId id = GetFunctionImplId(function);
      if (!model.functions.emplace(id, ReadFunction(function)).second) {
        FailModel("duplicate function identifier ", Quoted(id));
      }
    }
    for (const auto& entry : proto.metadata_props()) model.metadata[entry.key()] = entry.value();
    model.description = {proto.producer_name(), proto.domain(),       proto.model_version(),
                         proto.doc_string(),    proto.graph().name(), proto.graph().doc_string()};
    model.external_files = std::move(external_.used);
    return model;
  }

  Graph ReadGraph(schema::GraphProto& proto) {
    Graph graph;
    graph.inputs = ReadValueInfos(proto.input(), "input", graph);
    graph.outputs = ReadValueInfos(proto.output(), "output", graph);
    for (const schema::ValueInfoProto& note : proto.value_info())
      graph.intermediates.push_back(
          {note.name(), ElementType{note.type().tensor_type().elem_type()}});
    graph.nodes = ReadNodes(*proto.mutable_node());
    for (schema::TensorProto& tensor : *proto.mutable_initializer()) {
      AddInitializer(tensor, graph, [&] { return ReadTensor(tensor, external_); });
    }
    for (schema::SparseTensorProto& sparse : *proto.mutable_sparse_initializer()) {
      AddInitializer(sparse.values(), graph, [&] { return ReadSparseTensor(sparse, external_); });
    }
    return graph;
  }

 private:
  template <class Read>
  static void AddInitializer(const schema::TensorProto& header, Graph& graph, const Read& read) {
    Initializer& initializer = graph.initializers.emplace_back();
    initializer.name = header.name();
    if (IsLacking(header.data_type())) {
      const std::string kind = ToString(static_cast<ElementType>(header.data_type()));
      graph.unusable.emplace(header.name(), UnsupportedValue("initializer", header.name(), kind));
      return;
    }
    try {
      initializer.tensor = read();
    } catch (const Error& error) {
      graph.unusable.emplace(
          initializer.name,
          Error(error.code(), Text("initializer ", Quoted(initializer.name), ": ", error.what())));
    }
  }

  Function ReadFunction(schema::FunctionProto& proto) {
    Function function{ToVector(proto.input()),
                      ToVector(proto.output()),
                      {},
                      ReadNodes(*proto.mutable_node()),
                      ReadImports(proto.opset_import())};
    for (schema::AttributeProto& attribute : *proto.mutable_attribute_proto()) {
      function.defaults.emplace(attribute.name(), ReadAttribute(attribute));
    }
    return function;
  }

  std::vector<Node> ReadNodes(google::protobuf::RepeatedPtrField<schema::NodeProto>& protos) {
    std::vector<Node> nodes;
    nodes.reserve(static_cast<size_t>(protos.size()));
    for (schema::NodeProto& proto : protos) {
      Node& node = nodes.emplace_back(Node{proto.name(),
                                           std::string(NormalizeDomain(proto.domain())),
                                           proto.op_type(),
                                           GetCalleeId(proto),
                                           ToVector(proto.input()),
                                           ToVector(proto.output()),
                                           {},
                                           {}});
      for (schema::AttributeProto& attribute : *proto.mutable_attribute()) {
        try {
          const bool added =
              attribute.ref_attr_name().empty()
                  ? node.attributes.emplace(attribute.name(), ReadAttribute(attribute)).second
                  : node.attribute_references.emplace(attribute.name(), attribute.ref_attr_name())
                        .second;
          if (!added) FailModel("it is given twice");
        } catch (...) {
          RethrowAt(Text(DescribeNode(node), ": attribute ", Quoted(attribute.name())));
        }
      }
    }
    return nodes;
  }

  Attribute ReadAttribute(schema::AttributeProto& proto) {
    using Proto = schema::AttributeProto;
    const int32_t element_type =
        proto.has_t() ? proto.t().data_type() : proto.sparse_tensor().values().data_type();
    if (IsLacking(element_type)) {
      return UnsupportedAttribute{Text("a tensor of ", static_cast<ElementType>(element_type))};
    }
    switch (proto.type()) {
      case Proto::INT:
        return proto.i();
      case Proto::FLOAT:
        return proto.f();
      case Proto::STRING:
        return proto.s();
      case Proto::INTS:
        return ToVector(proto.ints());
      case Proto::FLOATS:
        return ToVector(proto.floats());
      case Proto::STRINGS:
        return ToVector(proto.strings());
      case Proto::TENSOR:
        return ReadTensor(*proto.mutable_t(), external_);
      case Proto::SPARSE_TENSOR:
        return ReadSparseTensor(*proto.mutable_sparse_tensor(), external_);
      case Proto::GRAPH:
        return std::make_shared<const Graph>(ReadGraph(*proto.mutable_g()));
      case Proto::UNDEFINED:
        FailModel("it has no type");
      default:
        // Only Optional has an attribute that is a type.
        if (proto.type() == Proto::TYPE_PROTO && proto.name() == "type")
          return ReadType(proto.tp());
        return UnsupportedAttribute{Text("of the type ", Proto::AttributeType_Name(proto.type()))};
    }
  }

  ExternalData external_;
};

// A model is thousands of small messages, which an arena spares allocating one by one.
google::protobuf::ArenaOptions ArenaOfLargeBlocks() {
  google::protobuf::ArenaOptions options;
  options.start_block_size = size_t{16} << 10;
  options.max_block_size = size_t{1} << 20;
  return options;
}

}  // namespace

Model ReadModelFile(const fs::path& path, size_t memory_limit, bool confined) {
  google::protobuf::Arena arena(ArenaOfLargeBlocks());
  auto& proto = *google::protobuf::Arena::CreateMessage<schema::ModelProto>(&arena);
  ParseMessageFile(path, kModelInWords, proto);
  return Reader(
             {path.has_parent_path() ? path.parent_path() : ".", {}, memory_limit, confined, path})
      .ReadModel(proto);
}

Model ReadModel(std::string_view bytes, ExternalData external) {
  google::protobuf::Arena arena(ArenaOfLargeBlocks());
  auto& proto = *google::protobuf::Arena::CreateMessage<schema::ModelProto>(&arena);
  ParseMessage(bytes, kModelInWords, proto);
  return Reader(std::move(external)).ReadModel(proto);
}

Graph ReadGraph(std::string_view bytes) {
  schema::GraphProto proto;
  ParseMessage(bytes, "an ONNX graph", proto);
  return Reader(ExternalData()).ReadGraph(proto);
}

}  // namespace lanewise
