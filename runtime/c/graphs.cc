// The C interface: graphs that are built in code.
#include "runtime/c/handles.h"

namespace lw = lanewise;
using namespace lanewise::c;  // NOLINT(google-build-using-namespace)

namespace {

std::vector<std::string> NamesOf(const char* const* names, size_t count, const char* argument) {
  std::vector<std::string> result;
  for (const char* name : Array(names, count, argument)) result.emplace_back(name ? name : "");
  return result;
}

}  // namespace

lw_status lw_graph_create(int64_t opset, lw_graph** graph) {
  return Create(graph, [&] { return lw::GraphBuilder(opset != 0 ? opset : lw::kNewestOnnxOpset); });
}

void lw_graph_release(lw_graph* graph) { delete graph; }

lw_status lw_graph_import(lw_graph* graph, const char* domain, int64_t version) {
  return Guard([&] { Need(graph, "graph")->value.Import(Need(domain, "domain"), version); });
}

lw_status lw_graph_add_input(lw_graph* graph, const char* name, lw_type type, const int64_t* dims,
                             int64_t rank) {
  return Guard([&] {
    lw::ValueInfo input{Need(name, "name"), lw::ElementType{type}};
    if (rank >= 0) {
      const std::span given = Array(dims, static_cast<size_t>(rank), "dims");
      input.dims.emplace(given.begin(), given.end());
    }
    Need(graph, "graph")->value.AddInput(std::move(input));
  });
}

lw_status lw_graph_add_constant(lw_graph* graph, const char* name, const lw_tensor* tensor) {
  return Guard([&] {
    Need(graph, "graph")->value.AddConstant(Need(tensor, "tensor")->value, Need(name, "name"));
  });
}

lw_status lw_graph_add_node(lw_graph* graph, const char* domain, const char* op_type,
                            const char* const* inputs, size_t input_count,
                            const char* const* outputs, size_t output_count,
                            const lw_attributes* attributes) {
  return Guard([&] {
    Need(graph, "graph")
        ->value.AddNode({Need(op_type, "op_type"), NamesOf(inputs, input_count, "inputs"),
                         NamesOf(outputs, output_count, "outputs"), ValueOrDefault(attributes),
                         domain ? domain : ""});
  });
}

lw_status lw_graph_add_output(lw_graph* graph, const char* name) {
  return Guard([&] { Need(graph, "graph")->value.AddOutput({Need(name, "name")}); });
}
