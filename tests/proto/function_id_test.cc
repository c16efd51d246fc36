#include "lanewise/proto_util.h"
#include "tests/support/model_builder.h"
#include "tests/support/testing.h"

namespace lanewise {
namespace {

TEST(FunctionIds, JoinTheNormalisedDomainTheNameAndAnyOverload) {
  EXPECT_EQ(GetFunctionImplId("", "Add", ""), "::Add");
  EXPECT_EQ(GetFunctionImplId("ai.onnx", "Add", ""), "::Add");
  EXPECT_EQ(GetFunctionImplId("ai.onnx.ml", "Scaler", ""), "ai.onnx.ml::Scaler");
  EXPECT_EQ(GetFunctionImplId("local", "F", "fast"), "local::F::fast");
}

TEST(FunctionIds, ANodeFindsItsFunction) {
  ModelBuilder model;
  schema::NodeProto node = MakeNode("ai.onnx::F::fast", {}, {});
  node.set_name("a label");
  EXPECT_EQ(GetCalleeId(node), "::F::fast");
  EXPECT_EQ(GetFunctionImplId(model.Function("::F::fast", {}, {}, {}).proto().functions(0)),
            GetCalleeId(node));
  static_assert(!FunctionMessage<schema::NodeProto> && !NodeMessage<schema::FunctionProto>);
}

}  // namespace
}  // namespace lanewise
