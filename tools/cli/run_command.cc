#include <algorithm>
#include <iostream>

#include "cast.h"
#include "commands.h"
#include "inputs.h"
#include "lanewise/tensor_file.h"
#include "output_names.h"
#include "text.h"

namespace lanewise::cli {
namespace {

void PrintSummary(const std::string& name, const Tensor& tensor) {
  constexpr size_t kMostShown = 10;
  std::vector<std::string> values;
  for (size_t i = 0; i < std::min(tensor.size(), kMostShown); ++i)
    values.push_back(FormatElement(tensor, i));
  std::cout << Printable(name) << ": " << ToString(tensor) << "\n  " << Join(values, " ");
  if (tensor.size() > kMostShown) std::cout << " ...";
  if (tensor.size() > kMostShown && !kNarrowTypes.contains(tensor.type())) {
    const Context context({.threads = 1});
    const Tensor wide = CastTo(tensor, ElementType::kFloat64);
    const auto statistic = [&](std::string_view op) {
      return FormatElement(Call(context, op, {wide}), 0);
    };
    std::cout << "\n  min " << statistic("ReduceMin") << ", max " << statistic("ReduceMax")
              << ", mean " << statistic("ReduceMean");
  }
  std::cout << '\n';
}

// Checked before the run, so that no time is spent and no other output is written.
void RequireSavable(std::span<const ValueInfo> outputs) {
  for (const ValueInfo& info : outputs) {
    if (!kNarrowTypes.contains(info.type)) continue;
    throw std::runtime_error("the output " + Quoted(info.name) + " is " + ToString(info.type) +
                             ", which .npy cannot hold; leave out -o for a summary");
  }
}

void Save(const std::filesystem::path& folder, const std::vector<std::string>& names,
          const std::vector<Tensor>& outputs) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error)
    throw std::runtime_error(Printable(folder.string()) +
                             ": cannot create the folder: " + error.message());
  const std::vector<std::string> stems = FileStems(names);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const bool widened = outputs[i].type() == ElementType::kBFloat16;
    if (widened)
      std::cerr << "lanewise: note: .npy has no bfloat16, so " << Quoted(names[i])
                << " is saved as float32\n";
    const std::filesystem::path path = folder / (stems[i] + ".npy");
    SaveNpy(path, widened ? CastTo(outputs[i], ElementType::kFloat32) : outputs[i]);
    std::cout << Printable(names[i]) << ": " << ToString(outputs[i]) << " -> "
              << Printable(path.string()) << '\n';
  }
}

}  // namespace

int Run(const Arguments& arguments) {
  const Session session(arguments.model, arguments.options);
  if (!arguments.output_folder.empty()) RequireSavable(session.outputs());
  const NamedTensors inputs = LoadInputs(session, arguments.inputs);
  const std::vector<Tensor> outputs = session.Run(inputs, arguments.run_options());
  std::vector<std::string> names;
  for (const ValueInfo& info : session.outputs()) names.push_back(info.name);
  if (!arguments.output_folder.empty()) {
    Save(arguments.output_folder, names, outputs);
    return kSuccess;
  }
  for (size_t i = 0; i < outputs.size(); ++i) PrintSummary(names[i], outputs[i]);
  return kSuccess;
}

}  // namespace lanewise::cli
