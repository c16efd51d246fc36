// The declarations are held against ONNX's schemas in tests/cli.
#include <set>

#include "dispatch/tables.h"
#include "opset/schema/registry.h"
#include "tests/opset/examples.h"

namespace lanewise {
namespace {

std::string NamesIn(const OpsetDeclaration& opset) {
  std::string names;
  for (const OperatorDeclaration& op : opset.ops)
    names.append(names.empty() ? "" : " ").append(op.name);
  return names;
}

TEST(Opsets, AreSeparateDeclarations) {
  const CpuBackend backend;
  EXPECT_EQ(NamesIn(backend.atomic_opset()),
            "Add Sub Mul Div Neg Abs Sqrt Pow Exp Log MatMul ReduceSum ReduceMean ReduceMax "
            "ReduceMin Reshape Transpose Concat "
            "Slice Split Squeeze Unsqueeze Identity Cast Equal Greater Less Where Constant Gather");
  ASSERT_EQ(backend.extension_opsets().size(), 3);
  EXPECT_EQ(NamesIn(backend.extension_opsets()[0]),
            "Relu Sigmoid Tanh Softmax LeakyRelu Gelu Dot Gemm Zeros Ones GlobalAveragePool");
  const std::array all = {backend.atomic_opset(), backend.extension_opsets()[0],
                          backend.extension_opsets()[1]};
  std::set<std::string_view> names;
  for (size_t i = 0; i < all.size(); ++i) {
    EXPECT_EQ(all[i].name, (std::array{"primitive", "extension", "standard"}[i]));
    EXPECT_EQ(all[i].domain, "ai.onnx");
    EXPECT_EQ(all[i].version, i + 1);
    for (const OperatorDeclaration& op : all[i].ops) {
      EXPECT_TRUE(names.insert(op.name).second) << op.name;
      EXPECT_FALSE(op.relations.empty()) << op.name;
    }
  }
  const OpsetDeclaration& microsoft = backend.extension_opsets()[2];
  EXPECT_EQ(microsoft.domain, "com.microsoft");
  EXPECT_EQ(names.size() + microsoft.ops.size(), AllOperators().size());
  EXPECT_FALSE(names.contains(kBackendSubgraph));
}

TEST(Opsets, ClassifyOperators) {
  const CpuBackend backend;
  EXPECT_EQ(backend.Classify("", "Add"), OperatorClass::kPrimitive);
  EXPECT_EQ(backend.Classify("ai.onnx", "Gemm"), OperatorClass::kExtension);
  EXPECT_EQ(backend.Classify("", "StringSplit"), OperatorClass::kUnsupported);
  EXPECT_EQ(backend.Classify("com.example", "Add"), OperatorClass::kUnsupported);
}

TEST(Opsets, ListThePrimitivesThatAnotherBackendLacks) {
  const CpuBackend backend;
  EXPECT_TRUE(backend.MissingPrimitives(kOnnxV1Opset).empty());
  EXPECT_EQ(backend.MissingPrimitives({"", "", 1, kPrimitiveOps.subspan(2)}),
            (std::vector<std::string>{"Add", "Sub"}));
  EXPECT_EQ(backend.MissingPrimitives({"", "com.example", 1, kPrimitiveOps}).size(), 30);
}

class Declarations : public IsaTest {};
LANEWISE_ON_EACH_ISA(Declarations);

TEST_P(Declarations, EveryDeclaredPairRunsAndNoOtherDoes) {
  for (const OperatorDefinition* definition : AllOperators()) {
    const OperatorDeclaration& op = definition->declaration;
    if (!HasExamples(*definition)) continue;
    for (const ElementType type : kAllTypes.members()) {
      SCOPED_TRACE(std::string(op.name) + " " + ToString(type));
      const Example example = ExamplesOf(*definition, type).front();
      const auto run = [&] {
        OperatorSpec spec{.name = std::string(op.name),
                          .attributes = example.attributes,
                          .output_count = example.output_count,
                          .domain = std::string(definition->domain)};
        std::vector<const Tensor*> inputs;
        for (const Tensor& input : example.inputs) {
          spec.inputs.emplace_back(input.type());
          if (input.defined()) inputs.push_back(&input);
        }
        std::vector<Tensor> outputs(example.output_count);
        Operator(context_, spec).Run(inputs, outputs);
        return outputs.front();
      };
      if (op.types.newest().contains(type)) {
        EXPECT_GT(run().size(), 0);
      } else {
        EXPECT_TRUE(Fails(run, {std::string(op.name), ToString(type)}));
      }
    }
  }
}

TEST_P(Declarations, EveryKernelIsDeclared) {
  const KernelTable& table = TableFor(GetParam());
  const auto declared = [](std::string_view op, ElementType type) {
    return FindOperator("", op)->declaration.types.newest().contains(type);
  };
  for (const ElementType type : kAllTypes.members()) {
    SCOPED_TRACE(ToString(type));
    for (const ElementwiseFamily* family : table.elementwise) {
      for (const ElementwiseEntry& entry : *family) {
        const ElementwiseRow* row = FindRow(entry.name);
        ASSERT_NE(row, nullptr);
        ASSERT_EQ(FindOperator("", entry.name) == nullptr, row->internal) << entry.name;
        EXPECT_TRUE(entry.by_type[TypeIndex(type)] == nullptr || row->internal ||
                    declared(entry.name, type))
            << entry.name;
      }
    }
    const auto reduces = [&](Reduction kind) {
      return table.reduce.by_reduction[static_cast<size_t>(kind)][TypeIndex(type)].each_row !=
             nullptr;
    };
    EXPECT_TRUE(!reduces(Reduction::kSum) || declared("ReduceSum", type));
    EXPECT_TRUE(!reduces(Reduction::kMax) || declared("ReduceMax", type));
    EXPECT_TRUE(!reduces(Reduction::kMin) || declared("ReduceMin", type));
    EXPECT_TRUE(table.reduce.dot[TypeIndex(type)] == nullptr || declared("Dot", type));
    EXPECT_TRUE(table.normalize.softmax[TypeIndex(type)].each_row == nullptr ||
                declared("Softmax", type));
    EXPECT_TRUE(table.matmul[TypeIndex(type)].multiply == nullptr || declared("MatMul", type));
  }
}

}  // namespace
}  // namespace lanewise
