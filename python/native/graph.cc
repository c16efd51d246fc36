// Graphs that are built in code.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "lanewise/graph_builder.h"
#include "python/native/arrays.h"
#include "python/native/attributes.h"
#include "python/native/bindings.h"
#include "python/native/calls.h"

namespace lanewise::python {
namespace {

using Names = std::vector<std::string>;

std::string AddInput(GraphBuilder& graph, const std::string& name, int code,
                     const std::optional<std::vector<int64_t>>& dims, const Names& dim_names) {
  return graph.AddInput({name, ElementType{code}, dims, dim_names});
}

std::string AddConstant(GraphBuilder& graph, nb::handle value, const std::string& name) {
  nb::object owner;
  return graph.AddConstant(BorrowInput(value, ElementType::kUndefined, owner), name);
}

std::string Apply(GraphBuilder& graph, const std::string& op_type, const Names& inputs,
                  const nb::dict& attributes, const std::string& domain) {
  return graph.Apply(op_type, inputs, ToAttributes(attributes), domain);
}

void AddNode(GraphBuilder& graph, const std::string& op_type, const Names& inputs,
             const Names& outputs, const nb::dict& attributes, const std::string& domain) {
  graph.AddNode({op_type, inputs, outputs, ToAttributes(attributes), domain});
}

}  // namespace

void BindGraph(nb::module_& module) {
  using namespace nb::literals;  // NOLINT(google-build-using-namespace)
  nb::class_<GraphBuilder>(module, "Graph")
      .def(nb::init<int64_t>())
      .def("import_domain", &GraphBuilder::Import)
      .def("add_input", AddInput, "name"_a, "code"_a, "dims"_a.none(), "dim_names"_a)
      .def("add_constant", Guarded<AddConstant>::Call)
      .def("apply", Guarded<Apply>::Call)
      .def("add_node", Guarded<AddNode>::Call)
      .def("add_output",
           [](GraphBuilder& graph, const std::string& name) { graph.AddOutput({name}); });
}

}  // namespace lanewise::python
