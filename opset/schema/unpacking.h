#ifndef LANEWISE_OPSET_SCHEMA_UNPACKING_H_
#define LANEWISE_OPSET_SCHEMA_UNPACKING_H_

#include "dispatch/quantized/narrow.h"
#include "opset/schema/node_setup.h"
#include "opset/schema/routine.h"

namespace lanewise {

// Lets a routine that needs whole bytes serve the types of under 8 bits. It sees each such input,
// and makes its one output, as uint8 codes; see UnpackedType.
Routine WithPackedTypes(const NodeSetup& node, Routine routine);

}  // namespace lanewise

#endif  // LANEWISE_OPSET_SCHEMA_UNPACKING_H_
