#ifndef LANEWISE_PLUGINS_ORT_WORK_H_
#define LANEWISE_PLUGINS_ORT_WORK_H_

#include "plugins/ort/api.h"

namespace lanewise::ort {

// A rough count of the node's multiply-adds, or of other work that takes as long. It errs on the
// low side where dimensions are dynamic.
double EstimateWork(Ort::ConstNode node);

}  // namespace lanewise::ort

#endif  // LANEWISE_PLUGINS_ORT_WORK_H_
