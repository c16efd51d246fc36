#ifndef LANEWISE_TESTS_OPSET_EXAMPLE_H_
#define LANEWISE_TESTS_OPSET_EXAMPLE_H_

#include <vector>

#include "tests/support/testing.h"

namespace lanewise {

// A valid call of an operator.
struct Example {
  std::vector<Tensor> inputs;
  Attributes attributes{};
  size_t output_count = 1;
};

// Whole numbers from 1 to 7 in no order, or true and false.
inline Tensor Mixed(ElementType type, const Shape& shape) {
  std::vector<Real> values(static_cast<size_t>(shape.element_count()));
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = static_cast<Real>(type == kBool ? i % 2 : (i * 3 + 2) % 7 + 1);
  return Make(type, shape, values);
}

}  // namespace lanewise

#endif  // LANEWISE_TESTS_OPSET_EXAMPLE_H_
