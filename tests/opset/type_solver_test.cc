#include "opset/schema/registry.h"
#include "tests/support/testing.h"

namespace lanewise {
namespace {

class Solver : public testing::Test {
 protected:
  ValueId Value(const std::string& name, TypeSet types = kAllTypes,
                const std::optional<Ints>& dims = std::nullopt) {
    return solver_.AddValue(name, {types, dims});
  }

  ValueId Node(const std::string& op, const std::vector<ValueId>& inputs,
               const Attributes& attributes = {}, int64_t opset = 17) {
    const ValueId output = Value(op + "_out");
    solver_.AddNode("node " + op, FindOperator("", op)->declaration, opset, inputs, {output},
                    attributes);
    return output;
  }

  TypeSolver solver_;
};

TEST_F(Solver, NarrowsForwardsAndBackwardsToAFixedPoint) {
  const ValueId a = Value("a");
  const ValueId b = Value("b");
  const ValueId c = Value("c");
  const ValueId negated = Node("Neg", {Node("Add", {a, b})});
  const ValueId less = Node("Less", {b, c});
  solver_.Solve();
  EXPECT_EQ(solver_[c].types, kFloatTypes | kSignedTypes);
  EXPECT_EQ(solver_[less].types, kBoolType);

  solver_.Require(negated, {kInt16}, "the test wants");
  solver_.Solve();
  for (const ValueId value : {a, b, c}) EXPECT_EQ(solver_[value].types.only(), kInt16);
}

TEST_F(Solver, CastAndWhereRelateOnlyWhatTheyShould) {
  const ValueId source = Value("source");
  const ValueId condition = Value("condition");
  const ValueId other = Value("other");
  Node("Where", {condition, Node("Cast", {source}, {{"to", 11}}), other});
  solver_.Solve();
  EXPECT_EQ(solver_[source].types, kAllTypes);
  EXPECT_EQ(solver_[condition].types, kBoolType);
  EXPECT_EQ(solver_[other].types.only(), kFloat64);
}

TEST_F(Solver, AConflictNamesTheNodeAndBothTypes) {
  Node("Mul", {Node("Relu", {Value("a", {kFloat32})}), Value("b", {kInt64})});
  EXPECT_TRUE(Fails([&] { solver_.Solve(); }, {"node Mul", "float32", "int64", "'b'"}));
}

TEST_F(Solver, ShapesFollowTheRelations) {
  const ValueId sum =
      Node("Add", {Value("a", kAllTypes, Ints{-1, 1, 4}), Value("b", kAllTypes, Ints{3, -1})});
  const ValueId product = Node("MatMul", {Node("Exp", {sum}), Value("w", kAllTypes, Ints{4, 7})});
  const ValueId mean = Node("ReduceMean", {product}, {{"axes", Ints{1}}, {"keepdims", 0}});
  solver_.Solve();
  EXPECT_EQ(solver_[sum].dims, (Ints{-1, 3, 4}));
  EXPECT_EQ(solver_[mean].dims, (Ints{-1, 7}));

  Node("Sub", {mean, Value("c", kAllTypes, Ints{8})});
  EXPECT_TRUE(Fails([&] { solver_.Solve(); }, {"node Sub", "[?, 7]", "[8]"}));
}

TEST_F(Solver, TheNumberOfInputsIsChecked) {
  EXPECT_TRUE(Fails([&] { Node("Add", {Value("a")}); }, {"node Add", "1 input", "takes 2"}));
  EXPECT_TRUE(Fails([&] { Node("Add", {kNoValue, Value("b")}); }, {"input 0", "required"}));
  EXPECT_TRUE(Fails([&] { Node("Neg", {99}); }, {"no value 99"}));
}

}  // namespace
}  // namespace lanewise
