// ScaleRows: converts the A of several scaled products, once for all of them.
#include "dispatch/product/scaled_rows.h"
#include "opset/schema/definition.h"

namespace lanewise {
namespace {

// The products check the shape of A, so a scalar or an empty tensor just gives no rows.
Routine PrepareScaleRows(NodeSetup&) {
  return {[](const RoutineCall& call) {
    const Tensor& a = call.input(0);
    const bool has_rows = a.rank() > 0 && a.size() > 0;
    const size_t depth = has_rows ? static_cast<size_t>(a.shape().back()) : 1;
    call.Forward(0, ScaleRows(call.device(), {a.data(), depth}, a.type(),
                              has_rows ? a.size() / depth : 0, depth));
  }};
}

}  // namespace

OperatorList FusedScaleRowsOperators() {
  return {{.declaration = {"ScaleRows", kFloatTypes},
           .traits = kPure,
           .prepare = PrepareScaleRows,
           .domain = kFusedDomain}};
}

}  // namespace lanewise
