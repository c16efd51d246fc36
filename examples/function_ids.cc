// Finds the function that a node calls, by the keys that lanewise's own runtime uses.
#include <lanewise/proto_util.h>

#include <iostream>
#include <map>

namespace {

// These stand for a host's onnx::FunctionProto and onnx::NodeProto. Only the accessors matter.
struct Function {
  std::string variant;

  std::string domain() const { return "com.example"; }
  std::string name() const { return "Scale"; }
  std::string overload() const { return variant; }
};

struct Node {
  std::string domain() const { return "com.example"; }
  std::string op_type() const { return "Scale"; }
  std::string overload() const { return "half"; }
};

}  // namespace

int main() {
  std::map<lanewise::FunctionImplId, Function> functions;
  for (const Function& function : {Function{""}, Function{"half"}, Function{"double"}}) {
    functions[lanewise::GetFunctionImplId(function)] = function;
  }
  for (const auto& [id, function] : functions) std::cout << "defined: " << id << '\n';

  const auto callee = functions.find(lanewise::GetCalleeId(Node()));
  if (callee == functions.end()) return 1;
  std::cout << "called:  " << callee->first << '\n'
            << "ONNX's own Add is " << lanewise::GetFunctionImplId("ai.onnx", "Add", "") << '\n';
  return callee->second.variant == "half" ? 0 : 1;
}
