#include "trial_inputs.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <iostream>
#include <map>
#include <nlohmann/json.hpp>
#include <random>
#include <set>

#include "cast.h"
#include "inputs.h"
#include "text.h"

namespace lanewise::cli {
namespace {

using DimSizes = std::map<std::string, int64_t>;

// For each dynamic axis of an input, its name in the model, or else INPUT:AXIS.
std::map<size_t, std::string> DynamicDims(const ValueInfo& info) {
  std::map<size_t, std::string> names;
  for (size_t axis = 0; info.dims && axis < info.dims->size(); ++axis) {
    if ((*info.dims)[axis] != kUnknownDim) continue;
    const std::string& name = info.dim_names[axis];
    names[axis] = name.empty() || name == "?" ? info.name + ":" + std::to_string(axis) : name;
  }
  return names;
}

DimSizes ParseDims(const Session& session, const std::vector<std::string>& arguments) {
  std::set<std::string> symbols;
  for (const ValueInfo& info : session.inputs()) {
    symbols.insert(info.dim_names.begin(), info.dim_names.end());
    for (const auto& [axis, name] : DynamicDims(info)) symbols.insert(name);
  }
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

// Floats are normally distributed. Integers are all 1, which is valid as a token, a mask and a
// divisor. Narrow types have all bits 0.
Tensor RandomInput(ElementType type, const Shape& shape, std::mt19937& random) {
  if (kNarrowTypes.contains(type)) {
    Tensor zeros(type, shape);
    std::memset(zeros.mutable_data(), 0, zeros.byte_size());
    return zeros;
  }
  Tensor tensor(ElementType::kFloat32, shape);
  std::normal_distribution<float> normal;
  for (float& value : tensor.mutable_values<float>())
    value = kFloatTypes.contains(type) ? normal(random) : 1;
  return CastTo(tensor, type);
}

}  // namespace

TrialInputs::TrialInputs(const Session& session, const Arguments& arguments)
    : tensors_(LoadInputs(session, arguments.inputs)) {
  const DimSizes sizes = ParseDims(session, arguments.dims);
  std::mt19937 random(1);
  for (const ValueInfo& info : session.inputs()) {
    if (tensors_.contains(info.name)) continue;
    if (!info.dims)
      throw std::runtime_error("the input " + Quoted(info.name) +
                               " has no declared shape, so give it with -i");
    std::vector<int64_t> dims = *info.dims;
    for (const auto& [axis, name] : DynamicDims(info)) {
      const auto size = sizes.find(sizes.contains(name) ? name : info.dim_names[axis]);
      dims[axis] = size != sizes.end() ? size->second : 1;
      if (size == sizes.end() && std::ranges::count(unset_dims_, name) == 0)
        unset_dims_.push_back(name);
    }
    tensors_[info.name] = RandomInput(info.type, dims, random);
    generated_.push_back(Quoted(info.name) + " as " + ToString(tensors_[info.name]));
  }
}

std::string TrialInputs::DimAdvice() const {
  std::string advice = "dynamic dimensions were left at 1; set real sizes with";
  for (const std::string& name : unset_dims_) advice += " --dim " + Printable(name) + "=SIZE";
  return advice;
}

std::vector<Tensor> TrialInputs::Run(const Session& session, const RunOptions& options) const {
  try {
    return session.Run(tensors_, options);
  } catch (const Error& error) {
    if (generated_.empty()) throw;
    throw std::runtime_error(
        std::string(error.what()) + " (generated " + Join(generated_, ", ") + "; " +
        (unset_dims_.empty() ? "give real inputs with -i" : DimAdvice()) + ")");
  }
}

void TrialInputs::Print() const {
  for (const auto& [name, tensor] : tensors_)
    std::cout << "input " << Printable(name) << ": " << ToString(tensor) << '\n';
  if (!unset_dims_.empty()) std::cout << "note: " << DimAdvice() << '\n';
}

void TrialInputs::AddTo(nlohmann::ordered_json& document) const {
  auto& inputs = document["inputs"] = nlohmann::ordered_json::object();
  for (const auto& [name, tensor] : tensors_) inputs[name] = ToString(tensor);
  document["unset_dims"] = unset_dims_;
}

}  // namespace lanewise::cli
