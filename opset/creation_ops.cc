// Operators that make a tensor from their attributes.
#include "core/memory.h"
#include "dispatch/elementwise.h"
#include "opset/operators.h"

namespace lanewise {
namespace {

template <typename T>
void FindNumbers(NodeSetup& node, std::string_view one, std::string_view list,
                 std::vector<Tensor>& found) {
  if (const T* value = node.Find<T>(one)) found.push_back(Tensor::From<T>({}, {*value}));
  if (const auto* values = node.Find<std::vector<T>>(list)) {
    found.push_back(Tensor::From<T>({std::ssize(*values)}, *values));
  }
}

Kernel PrepareFill(NodeSetup& node, double value) {
  node.Find<int64_t>("dtype");
  const ElementType type = node.output_type(0);
  const auto& dims = node.Require<std::vector<int64_t>>("dims");
  for (const int64_t dim : dims) {
    if (dim < 0) FailModel("the attribute 'dims' has a negative dimension: ", ToString(dims));
  }
  const Shape shape(dims);
  ByteSize(type, shape);
  TileBuilder builder(node.kernels());
  return {
      [shape, type, fill = builder.Finish(builder.Constant(value, type))](const KernelCall& call) {
        RunTileProgram(call.device(), fill, {}, call.Output(0, type, shape));
      }};
}

}  // namespace

Kernel PrepareConstant(NodeSetup& node) {
  if (node.Find<std::string>("value_string") != nullptr ||
      node.Find<std::vector<std::string>>("value_strings") != nullptr) {
    FailUnsupported("the element type string is not supported");
  }
  std::vector<Tensor> found;
  for (const std::string_view name : {"value", "sparse_value"}) {
    if (const auto* tensor = node.Find<Tensor>(name)) found.push_back(*tensor);
  }
  FindNumbers<float>(node, "value_float", "value_floats", found);
  FindNumbers<int64_t>(node, "value_int", "value_ints", found);
  if (found.size() != 1) FailModel("it needs exactly one value attribute, but has ", found.size());
  return {[value = found.front()](const KernelCall& call) { call.Forward(0, value); }};
}

Kernel PrepareZeros(NodeSetup& node) { return PrepareFill(node, 0); }

Kernel PrepareOnes(NodeSetup& node) { return PrepareFill(node, 1); }

}  // namespace lanewise
