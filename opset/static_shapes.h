// Shape rules on shapes that are only partly known. A contradiction throws Error.
#ifndef LANEWISE_OPSET_STATIC_SHAPES_H_
#define LANEWISE_OPSET_STATIC_SHAPES_H_

#include <cstdint>
#include <vector>

namespace lanewise {

// An open dimension is kUnknownDim.
using PartialShape = std::vector<int64_t>;

// What is known of a shape that is both.
PartialShape Unify(const PartialShape& a, const PartialShape& b);

PartialShape BroadcastPartial(const PartialShape& a, const PartialShape& b);

PartialShape MatMulPartial(const PartialShape& a, const PartialShape& b);

// Empty `axes` reduce all.
PartialShape ReducePartial(const PartialShape& shape, const std::vector<int64_t>& axes,
                           bool keep_dims);

}  // namespace lanewise

#endif  // LANEWISE_OPSET_STATIC_SHAPES_H_
