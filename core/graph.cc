#include "core/graph.h"

#include "core/fail.h"

namespace lanewise {

std::string DescribeNode(const Node& node) {
  const std::string op = Text(" (", Printable(node.op_type), ")");
  if (!node.name.empty()) return Text("node ", Quoted(node.name), op);
  if (!node.outputs.empty()) return Text("node producing ", Quoted(node.outputs.front()), op);
  return Text("node", op);
}

}  // namespace lanewise
