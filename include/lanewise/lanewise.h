// The whole C++ interface.
#ifndef LANEWISE_LANEWISE_H_
#define LANEWISE_LANEWISE_H_

// IWYU pragma: begin_exports
#include "lanewise/any_value.h"
#include "lanewise/context.h"
#include "lanewise/elementwise_helpers.h"
#include "lanewise/error.h"
#include "lanewise/graph_builder.h"
#include "lanewise/operator.h"
#include "lanewise/opset.h"
#include "lanewise/proto_util.h"
#include "lanewise/session.h"
#include "lanewise/strided_view.h"
#include "lanewise/tensor_file.h"
#include "lanewise/type_solver.h"
// IWYU pragma: end_exports

#endif  // LANEWISE_LANEWISE_H_
