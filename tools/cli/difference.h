#ifndef LANEWISE_TOOLS_CLI_DIFFERENCE_H_
#define LANEWISE_TOOLS_CLI_DIFFERENCE_H_

#include <string>

#include "lanewise/any_value.h"

namespace lanewise::cli {

// The defaults are those of ONNX's own test runner.
struct Tolerance {
  double relative = 1e-3;
  double absolute = 1e-7;
};

// How `actual` differs from `expected`, or "" if it does not. Integers and infinities must be
// equal, and NaN matches NaN. 16-bit floats may also be 2 ULP apart. Narrow types must have the
// same bits.
std::string Difference(const Tensor& actual, const Tensor& expected, Tolerance tolerance);

// The same for values of any kind.
std::string ValueDifference(const AnyValue& actual, const AnyValue& expected, Tolerance tolerance);

}  // namespace lanewise::cli

#endif  // LANEWISE_TOOLS_CLI_DIFFERENCE_H_
