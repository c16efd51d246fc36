#include <charconv>
#include <cstring>
#include <map>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "cast.h"
#include "inputs.h"
#include "text.h"

namespace lanewise::cli {
namespace {

using DimSizes = std::map<std::string, int64_t>;

DimSizes ParseDims(const Session& session, const std::vector<std::string>& arguments) {
  std::set<std::string> symbols;
  for (const ValueInfo& info : session.inputs())
    symbols.insert(info.dim_names.begin(), info.dim_names.end());
  symbols.erase("");
  DimSizes sizes;
  for (const std::string& argument : arguments) {
    const size_t equals = argument.rfind('=');
    const char* end = argument.data() + argument.size();
    int64_t size = -1;
    if (equals == std::string::npos ||
        std::from_chars(argument.data() + equals + 1, end, size).ptr != end || size < 0) {
      throw UsageError("--dim takes NAME=SIZE, not " + Quoted(argument));
    }
    const std::string name = argument.substr(0, equals);
    if (!symbols.contains(name)) {
      throw UsageError(
          "the model has no dynamic dimension " + Quoted(name) + "; it has " +
          (symbols.empty() ? "none" : Printable(Join({symbols.begin(), symbols.end()}, ", "))));
    }
    sizes[name] = size;
  }
  return sizes;
}

// Integers are all 1, which is valid as a token, a mask and a divisor. Narrow types have all bits
// 0.
Tensor RandomInput(const ValueInfo& info, const DimSizes& sizes, std::mt19937& random) {
  if (!info.dims)
    throw std::runtime_error("the input " + Quoted(info.name) +
                             " has no declared shape, so give it with -i");
  Shape shape;
  for (const int64_t dim : *info.dims) {
    const auto size = sizes.find(info.dim_names[shape.rank()]);
    shape.push_back(dim != kUnknownDim ? dim : size != sizes.end() ? size->second : 1);
  }
  if (kNarrowTypes.contains(info.type)) {
    Tensor zeros(info.type, shape);
    std::memset(zeros.mutable_data(), 0, zeros.byte_size());
    return zeros;
  }
  Tensor tensor(ElementType::kFloat32, shape);
  std::normal_distribution<float> normal;
  for (float& value : tensor.mutable_values<float>())
    value = kFloatTypes.contains(info.type) ? normal(random) : 1;
  return CastTo(tensor, info.type);
}

}  // namespace

NamedTensors GivenOrRandomInputs(const Session& session, const Arguments& arguments) {
  NamedTensors inputs = LoadInputs(session, arguments.inputs);
  const DimSizes sizes = ParseDims(session, arguments.dims);
  std::mt19937 random(1);
  for (const ValueInfo& info : session.inputs()) {
    if (!inputs.contains(info.name)) inputs[info.name] = RandomInput(info, sizes, random);
  }
  return inputs;
}

}  // namespace lanewise::cli
