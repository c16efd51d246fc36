#include "inputs.h"

#include <cmath>
#include <iostream>

#include "cast.h"
#include "commands.h"
#include "lanewise/error.h"
#include "lanewise/tensor_file.h"
#include "text.h"

namespace lanewise::cli {
namespace {

using enum ElementType;

struct Assignment {
  const ValueInfo* input;
  std::string path;
};

// Splits NAME=FILE. Both may contain '=', so NAME is the longest input name that matches.
Assignment ParseAssignment(const Session& session, const std::string& argument) {
  const ValueInfo* best = nullptr;
  std::vector<std::string> names;
  for (const auto infos : {session.inputs(), session.optional_inputs()}) {
    for (const ValueInfo& info : infos) {
      if (argument.starts_with(info.name + "=") &&
          (best == nullptr || info.name.size() > best->name.size()))
        best = &info;
    }
  }
  if (best != nullptr) return {best, argument.substr(best->name.size() + 1)};

  const size_t equals = argument.find('=');
  std::error_code ignored;
  if (session.inputs().size() == 1 &&
      (equals == std::string::npos || std::filesystem::exists(argument, ignored))) {
    return {session.inputs().data(), argument};
  }
  for (const ValueInfo& info : session.inputs()) names.push_back(Quoted(info.name));
  const std::string takes = "it takes " + (names.empty() ? "none" : Join(names, ", "));
  if (equals == std::string::npos)
    throw UsageError("give " + Quoted(argument) + " to the model as NAME=FILE; " + takes);
  throw std::runtime_error("the model has no input " + Quoted(argument.substr(0, equals)) + "; " +
                           takes);
}

Tensor LoadTensor(const std::filesystem::path& path) {
  return path.extension() == ".pb" ? LoadTensorProto(path) : LoadNpy(path);
}

// The first element that the conversion changed by more than rounding, or size() if none.
size_t FirstMisfit(const Tensor& original, const Tensor& converted) {
  const Tensor before = CastTo(original, kFloat64);
  const Tensor after = CastTo(converted, kFloat64);
  size_t i = 0;
  for (; i < original.size(); ++i) {
    const double from = before.values<double>()[i];
    const double to = after.values<double>()[i];
    const bool overflowed = original.type() == kInt64 && std::isinf(to);
    if (kFloatTypes.contains(converted.type()) ? overflowed : from != to) break;
  }
  return i;
}

Tensor ConvertIfDefaultType(const Tensor& tensor, const Assignment& assignment) {
  const ElementType wanted = assignment.input->type;
  if (tensor.type() == wanted) return tensor;
  const std::string subject =
      "the input " + Quoted(assignment.input->name) + " (" + Printable(assignment.path) + ")";
  if (kNarrowTypes.contains(wanted)) {
    throw std::runtime_error(subject + " is " + ToString(tensor.type()) + ", but must be " +
                             ToString(wanted) + ", which only a .pb file can hold");
  }
  // .npy has no bfloat16, so float32 has to stand in for it.
  const bool convertible = tensor.type() == kFloat64 || tensor.type() == kInt64 ||
                           (tensor.type() == kFloat32 && wanted == kBFloat16);
  if (!convertible) return tensor;

  Tensor converted = CastTo(tensor, wanted);
  if (const size_t misfit = FirstMisfit(tensor, converted); misfit != tensor.size()) {
    throw std::runtime_error(subject + " has the " + ToString(tensor.type()) + " value " +
                             FormatElement(tensor, misfit) + ", which does not fit its type " +
                             ToString(wanted));
  }
  std::cerr << "lanewise: note: converted " << subject << " from " << ToString(tensor.type())
            << " to " << ToString(wanted) << '\n';
  return converted;
}

void RequireTensorsOnly(const Session& session) {
  for (const auto infos : {session.inputs(), session.outputs()}) {
    for (const ValueInfo& info : infos) {
      if (info.kind == ValueKind::kTensor) continue;
      throw Error(ErrorCode::kUnsupported,
                  "unsupported by this command, whose files hold tensors: " + Quoted(info.name) +
                      " is " + ToString(info));
    }
  }
}

}  // namespace

NamedTensors LoadInputs(const Session& session, const std::vector<std::string>& arguments) {
  RequireTensorsOnly(session);
  NamedTensors inputs;
  for (const std::string& argument : arguments) {
    const Assignment assignment = ParseAssignment(session, argument);
    const std::string& name = assignment.input->name;
    if (inputs.contains(name)) throw UsageError("the input " + Quoted(name) + " is given twice");
    inputs[name] = ConvertIfDefaultType(LoadTensor(assignment.path), assignment);
  }
  return inputs;
}

}  // namespace lanewise::cli
