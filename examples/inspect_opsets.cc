// Reads the backend's declarations, checks a model and another backend against them, and solves a
// small graph's types.
#include <lanewise/lanewise.h>

#include <iostream>

int main(int argc, char** argv) try {
  const lanewise::CpuBackend backend;
  const lanewise::OpsetDeclaration& floor = backend.atomic_opset();
  std::cout << floor.name << ": " << floor.ops.size() << " operators\n";
  for (const lanewise::OpsetDeclaration& opset : backend.extension_opsets()) {
    std::cout << opset.name << ": " << opset.ops.size() << " operators\n";
  }

  const lanewise::ModelReport report =
      backend.Check(argc > 1 ? argv[1] : "examples/digits/model.onnx");
  for (const lanewise::ModelReport::Use& use : report.operators) {
    std::cout << "the model's " << use.name << " is " << ToString(use.operator_class) << '\n';
  }

  // A backend that has all but the last two primitives.
  const lanewise::OpsetDeclaration other = {"other", lanewise::kOnnxDomain, 1, floor.ops.first(28)};
  const std::vector<std::string> missing = backend.MissingPrimitives(other);
  for (const std::string& name : missing) std::cout << "the other backend lacks " << name << '\n';

  // Only the sum's type is given. The solver infers that of both terms from it.
  lanewise::TypeSolver solver;
  const lanewise::ValueId a = solver.AddValue("a");
  const lanewise::ValueId b = solver.AddValue("b");
  const lanewise::ValueId sum = solver.AddValue("sum", {{lanewise::ElementType::kInt32}});
  solver.AddNode("the addition", *floor.Find("Add"), lanewise::kNewestOnnxOpset, {a, b}, {sum});
  solver.Solve();
  std::cout << "a is " << ToString(solver[a].types) << '\n';

  return report.problems.empty() && missing.size() == 2 && solver[a].types == solver[sum].types ? 0
                                                                                                : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
