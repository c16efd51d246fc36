// Converts Python's values to a node's attributes.
#ifndef LANEWISE_PYTHON_NATIVE_ATTRIBUTES_H_
#define LANEWISE_PYTHON_NATIVE_ATTRIBUTES_H_

#include <nanobind/nanobind.h>

#include "lanewise/attributes.h"

namespace lanewise::python {

// A value is a number, a string, a tuple of either, an array or a native Graph.
Attributes ToAttributes(const nanobind::dict& given);

// A copy of an array's elements.
Tensor ToConstant(nanobind::handle value);

}  // namespace lanewise::python

#endif  // LANEWISE_PYTHON_NATIVE_ATTRIBUTES_H_
