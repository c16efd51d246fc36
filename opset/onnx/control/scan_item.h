#ifndef LANEWISE_OPSET_ONNX_CONTROL_SCAN_ITEM_H_
#define LANEWISE_OPSET_ONNX_CONTROL_SCAN_ITEM_H_

#include <algorithm>

#include "opset/schema/node_setup.h"

namespace lanewise {

// The shape that a scan output's items are taken to have when there are none: as inferred, or else
// as declared, with 0 for what is still open.
inline Shape EmptyScanItem(const NodeSetup::Subgraph& body, size_t output) {
  const PartialShape& declared = body.declared_shapes[output];
  const Dims dims = body.inferred_shapes[output].value_or(declared.value_or(Dims()));
  Shape item;
  for (size_t axis = 0; axis < dims.rank(); ++axis) {
    const int64_t noted = declared && declared->rank() == dims.rank() ? (*declared)[axis] : 0;
    item.push_back(IsKnown(dims[axis]) ? dims[axis] : std::max<int64_t>(noted, 0));
  }
  return item;
}

}  // namespace lanewise

#endif  // LANEWISE_OPSET_ONNX_CONTROL_SCAN_ITEM_H_
