// The declarations are held against ONNX's schemas in tests/cli.
#include <set>

#include "dispatch/tables.h"
#include "opset/schema/registry.h"
#include "tests/support/testing.h"

namespace lanewise {
namespace {

std::string NamesIn(const OpsetDeclaration& opset) {
  std::string names;
  for (const OperatorDeclaration& op : opset.ops)
    names.append(names.empty() ? "" : " ").append(op.name);
  return names;
}

TEST(Opsets, AreThreeSeparateDeclarations) {
  const CpuBackend backend;
  EXPECT_EQ(NamesIn(backend.atomic_opset()),
            "Add Sub Mul Div Neg Abs Sqrt Pow Exp Log MatMul ReduceSum ReduceMean ReduceMax "
            "ReduceMin Reshape Transpose Concat "
            "Slice Split Squeeze Unsqueeze Identity Cast Equal Greater Less Where Constant Gather");
  ASSERT_EQ(backend.extension_opsets().size(), 2);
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
  EXPECT_EQ(names.size(), AllOperators().size());
  EXPECT_FALSE(names.contains(kBackendSubgraph));
}

TEST(Opsets, ClassifyOperators) {
  const CpuBackend backend;
  EXPECT_EQ(backend.Classify("", "Add"), OperatorClass::kPrimitive);
  EXPECT_EQ(backend.Classify("ai.onnx", "Gemm"), OperatorClass::kExtension);
  EXPECT_EQ(backend.Classify("", "LSTM"), OperatorClass::kUnsupported);
  EXPECT_EQ(backend.Classify("com.example", "Add"), OperatorClass::kUnsupported);
}

TEST(Opsets, ListThePrimitivesThatAnotherBackendLacks) {
  const CpuBackend backend;
  EXPECT_TRUE(backend.MissingPrimitives(kOnnxV1Opset).empty());
  EXPECT_EQ(backend.MissingPrimitives({"", "", 1, kPrimitiveOps.subspan(2)}),
            (std::vector<std::string>{"Add", "Sub"}));
  EXPECT_EQ(backend.MissingPrimitives({"", "com.example", 1, kPrimitiveOps}).size(), 30);
}

struct Example {
  std::vector<Tensor> inputs;
  Attributes attributes;
};

// A valid call of the operator on `type`.
Example ExampleOf(const OperatorDeclaration& op, ElementType type) {
  const Tensor data = Make(type, {2, 2}, {1, 1, 1, 1});
  const Tensor one = Make(type, {1}, {1});
  const Tensor pair = Make(type, {2}, {1, 1});
  const Tensor image = data.Reshaped({1, 1, 2, 2});
  const Tensor corner = Make(kInt64, {1, 2}, {0, 1});
  const Attributes window = {{"kernel_shape", Ints{2, 2}}};
  const auto code = static_cast<int64_t>(type);
  const std::map<std::string_view, Example> special = {
      {"BitShift", {{data, data}, {{"direction", "LEFT"}}}},
      {"Cast", {{data}, {{"to", 1}}}},
      {"Concat", {{data, data}, {{"axis", 0}}}},
      {"Constant", {{}, {{"value", data}}}},
      {"CumSum", {{data, List({1})}}},
      {"GroupNormalization", {{data, pair, pair}, {{"num_groups", 1}}}},
      {"InstanceNormalization", {{data, pair, pair}}},
      {"TopK", {{data, List({1})}}},
      {"AveragePool", {{image}, window}},
      {"BatchNormalization", {{data, pair, pair, pair, pair}}},
      {"Compress", {{data, Iota(kBool, {2})}}},
      {"ConstantOfShape", {{List({2})}, {{"value", one}}}},
      {"Conv", {{image, image}}},
      {"ConvTranspose", {{image, image}}},
      {"DepthToSpace", {{image}, {{"blocksize", 1}}}},
      {"Expand", {{data, List({2, 2, 2})}}},
      {"GatherElements", {{data, corner}}},
      {"GatherND", {{data, corner}}},
      {"MaxPool", {{image}, window}},
      {"OneHot", {{data, Make(kInt64, {}, {3}), Floats({2}, {0, 1})}}},
      {"Pad", {{data, List({1, 1, 1, 1})}}},
      {"Range", {{Make(type, {}, {0}), one, one}}},
      {"Resize", {{data, Tensor(), Tensor(), List({3, 3})}, {{"mode", "linear"}}}},
      {"Scatter", {{data, corner, pair.Reshaped({1, 2})}}},
      {"ScatterElements", {{data, corner, pair.Reshaped({1, 2})}, {{"reduction", "max"}}}},
      {"ScatterND", {{data, corner, one}, {{"reduction", "add"}}}},
      {"SpaceToDepth", {{image}, {{"blocksize", 2}}}},
      {"Tile", {{data, List({2, 2})}}},
      {"Gather", {{data, List({1})}}},
      {"Ones", {{}, {{"dims", Ints{2}}, {"dtype", code}}}},
      {"Reshape", {{data, List({4})}}},
      {"Slice", {{data, List({0}), List({1})}}},
      {"Unsqueeze", {{data, List({0})}}},
      {"Where", {{Iota(kBool, {2}), data, data}}},
      {"Zeros", {{}, {{"dims", Ints{2}}, {"dtype", code}}}},
  };
  const auto found = special.find(op.name);
  return found != special.end() ? found->second : Example{std::vector(op.inputs.min, data)};
}

class Declarations : public IsaTest {};
LANEWISE_ON_EACH_ISA(Declarations);

TEST_P(Declarations, EveryDeclaredPairRunsAndNoOtherDoes) {
  for (const OperatorDefinition& definition : AllOperators()) {
    const OperatorDeclaration& op = definition.declaration;
    // They need a model, and have a test of this in control_flow_test.cc.
    if (op.name == "If" || op.name == "Loop") continue;
    for (const ElementType type : kAllTypes.members()) {
      SCOPED_TRACE(std::string(op.name) + " " + ToString(type));
      const Example example = ExampleOf(op, type);
      const auto run = [&] {
        return RunAll(op.name, example.inputs, example.attributes, op.outputs.min).front();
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
