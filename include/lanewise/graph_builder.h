// A model built in code, for a host that has no ONNX file.
//
//   GraphBuilder graph;
//   const std::string x = graph.AddInput({"x", ElementType::kFloat32});
//   const std::string product = graph.Apply("MatMul", {x, graph.AddConstant(weights)});
//   graph.AddOutput({graph.Apply("Relu", {product})});
//   const Session session(graph);
//
// Values have names, as in ONNX. The graph's structure and types are not checked until a Session or
// CpuBackend::Check reads it.
#ifndef LANEWISE_GRAPH_BUILDER_H_
#define LANEWISE_GRAPH_BUILDER_H_

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "lanewise/attributes.h"
#include "lanewise/tensor.h"
#include "lanewise/value_info.h"
#include "lanewise/version.h"

namespace lanewise {

class LANEWISE_API GraphBuilder {
 public:
  struct Node {
    std::string op_type;
    // "" stands for an omitted input or output.
    std::vector<std::string> inputs;
    std::vector<std::string> outputs;
    Attributes attributes{};
    std::string domain{};
    // For errors and StepInfo.
    std::string name{};
  };

  // `opset` is the ONNX version whose semantics apply. Other domains have version 1 unless they are
  // imported.
  explicit GraphBuilder(int64_t opset = kNewestOnnxOpset);
  GraphBuilder(const GraphBuilder& other);
  GraphBuilder& operator=(const GraphBuilder& other);
  ~GraphBuilder();

  void Import(std::string_view domain, int64_t version);

  // These three return the value's name, and make one up where none is given.
  std::string AddInput(ValueInfo input);
  // Copies the elements, as do the next two for a tensor among the attributes.
  std::string AddConstant(const Tensor& tensor, std::string name = "");
  // Adds a node with one output.
  std::string Apply(std::string op_type, std::vector<std::string> inputs,
                    Attributes attributes = {}, std::string domain = "");
  void AddNode(Node node);
  // The type and the dimensions may be left open.
  void AddOutput(ValueInfo output);

  // The graph as it is now, as the body of an If, a Loop or a Scan. It may name outer values, and
  // follows the outer graph's opsets.
  Attribute AsAttribute() const;

 private:
  friend class GraphBuilderInternals;

  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace lanewise

#endif  // LANEWISE_GRAPH_BUILDER_H_
