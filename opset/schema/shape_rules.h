// The shape rules that both operators and the public type relations use.
#ifndef LANEWISE_OPSET_SCHEMA_SHAPE_RULES_H_
#define LANEWISE_OPSET_SCHEMA_SHAPE_RULES_H_

#include "core/broadcast.h"
#include "core/dims.h"

namespace lanewise {

// The dimensions of NumPy's matmul. A vector is one row on the left and one column on the right,
// and that axis is then dropped.
Dims MatMulDims(const Dims& a, const Dims& b);

[[noreturn]] void RefuseProduct(const Dims& a, const Dims& b, std::string_view why);

// `dims` without the axes, or with 1 in their places.
Dims ReducedDims(const Dims& dims, AxisMask axes, bool keep_dims);

// What is known of a shape that is both `a` and `b`. Throws Error if there is none.
Dims UnifiedDims(const Dims& a, const Dims& b);

}  // namespace lanewise

#endif  // LANEWISE_OPSET_SCHEMA_SHAPE_RULES_H_
