#ifndef LANEWISE_ATTRIBUTES_H_
#define LANEWISE_ATTRIBUTES_H_

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "lanewise/tensor.h"

namespace lanewise {

struct Graph;

// An attribute from a model that lanewise cannot hold, such as a tensor of strings.
struct UnsupportedAttribute {
  std::string description;
};

// ONNX's INT, FLOAT, STRING, INTS, FLOATS, STRINGS, TENSOR and GRAPH.
using Attribute = std::variant<int64_t, float, std::string, std::vector<int64_t>,
                               std::vector<float>, std::vector<std::string>, Tensor,
                               std::shared_ptr<const Graph>, UnsupportedAttribute>;

// For example {{"axis", 1}, {"alpha", 0.2f}, {"perm", std::vector<int64_t>{1, 0}}}.
using Attributes = std::map<std::string, Attribute, std::less<>>;

}  // namespace lanewise

#endif  // LANEWISE_ATTRIBUTES_H_
