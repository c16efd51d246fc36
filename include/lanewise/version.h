#ifndef LANEWISE_VERSION_H_
#define LANEWISE_VERSION_H_

#include <cstdint>

#include "lanewise/export.h"

namespace lanewise {

// The newest version of ONNX's default opset that a model may import.
inline constexpr int64_t kNewestOnnxOpset = 29;

// The library's version, as "major.minor.patch".
LANEWISE_API const char* Version();

}  // namespace lanewise

#endif  // LANEWISE_VERSION_H_
