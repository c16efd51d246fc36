#include "opset/schema/epilogue.h"

namespace lanewise {

FusedEpilogue::FusedEpilogue(const NodeSetup& node)
    : fusion_(node.fusion()),
      type_(node.output_type(0)),
      narrow_(node.kernels(), ComputeType(type_), type_) {
  if (!fusion_.residual) return;
  TileBuilder builder(node.kernels());
  TileBuilder::Value value = builder.Apply("Add", {builder.Input(type_), builder.Input(type_)});
  if (fusion_.clamp)
    value = builder.Apply("Clamp", {value, builder.Constant(fusion_.clamp->first, type_),
                                    builder.Constant(fusion_.clamp->second, type_)});
  if (fusion_.activation) value = builder.Inline(*fusion_.activation, {&value, 1}).front();
  broadcasting_ = builder.Finish(value);
}

}  // namespace lanewise
