// A model as its file has it, in plain types. Domains are normalised, and nothing is validated.
#ifndef LANEWISE_CORE_GRAPH_H_
#define LANEWISE_CORE_GRAPH_H_

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "lanewise/attributes.h"
#include "lanewise/error.h"
#include "lanewise/graph_builder.h"
#include "lanewise/proto_util.h"
#include "lanewise/session.h"
#include "lanewise/tensor.h"
#include "lanewise/value_info.h"

namespace lanewise {

struct Node {
  std::string name;
  std::string domain;
  std::string op_type;
  FunctionImplId callee;
  // "" stands for an omitted one.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  Attributes attributes;
  // Inside a function: attributes that take the value of one of the function's own.
  std::map<std::string, std::string> attribute_references;
};

// "node 'relu1' (Relu)", or for one without a name "node producing 'y' (Relu)".
std::string DescribeNode(const Node& node);

struct Initializer {
  std::string name;
  // Undefined if it is among the graph's `unusable` values.
  Tensor tensor;
};

struct Graph {
  std::vector<Node> nodes;
  std::vector<Initializer> initializers;
  std::vector<ValueInfo> inputs;
  std::vector<ValueInfo> outputs;
  std::vector<ValueInfo> intermediates;
  // Why an input, output or initializer cannot be used: its type is one that lanewise lacks, or its
  // data cannot be read. That is an error only if the model needs the value.
  std::map<std::string, Error, std::less<>> unusable;
};

// The version imported for each domain.
using OpsetImports = std::map<std::string, int64_t, std::less<>>;

struct Function {
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  Attributes defaults;
  std::vector<Node> nodes;
  OpsetImports imports;
};

struct Model {
  int64_t ir_version = 0;
  OpsetImports imports;
  Graph graph;
  std::map<FunctionImplId, Function> functions;
  std::map<std::string, std::string> metadata;
  std::set<std::string> external_files;
  ModelDescription description;
};

class GraphBuilderInternals {
 public:
  static const Model& ModelOf(const GraphBuilder& graph);
};

}  // namespace lanewise

#endif  // LANEWISE_CORE_GRAPH_H_
