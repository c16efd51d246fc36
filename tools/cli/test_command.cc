// Runs folders in ONNX's backend-test layout: model.onnx, test_data_set_N/ with input_N.pb and
// output_N.pb, and optionally data.json with "rtol" and "atol".
#include <algorithm>
#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>
#include <set>

#include "commands.h"
#include "difference.h"
#include "lanewise/operator.h"
#include "lanewise/session.h"
#include "lanewise/tensor_file.h"
#include "text.h"

namespace lanewise::cli {
namespace {

namespace fs = std::filesystem;

std::set<fs::path> FindCases(const std::vector<std::string>& folders) {
  std::set<fs::path> cases;
  for (const std::string& folder : folders) {
    if (!fs::is_directory(folder))
      throw std::runtime_error(Printable(folder) + ": there is no such folder");
    bool found = false;
    for (const auto& entry : fs::recursive_directory_iterator(
             folder, fs::directory_options::follow_directory_symlink)) {
      const fs::path name = entry.path().filename();
      if (name != "model.onnx" && !name.string().starts_with("test_data_set_")) continue;
      cases.insert(entry.path().parent_path().lexically_normal());
      found = true;
    }
    if (!found)
      throw std::runtime_error(
          Printable(folder) +
          ": no test case found (a folder with model.onnx and test_data_set_0)");
  }
  return cases;
}

Tolerance ReadTolerance(const fs::path& path) {
  const Tolerance usual;
  std::ifstream file(path);
  if (!file) return usual;
  try {
    const auto settings = nlohmann::json::parse(file);
    return {settings.value("rtol", usual.relative), settings.value("atol", usual.absolute)};
  } catch (const nlohmann::json::exception& error) {
    throw std::runtime_error(Printable(path.string() + ": " + error.what()));
  }
}

// The files PREFIX0.pb, PREFIX1.pb and so on. Each is read as the kind of the value at its
// position.
std::vector<AnyValue> LoadNumbered(const fs::path& folder, const std::string& prefix,
                                   std::span<const ValueInfo> infos,
                                   std::vector<std::string>& names) {
  std::vector<AnyValue> values;
  for (fs::path path;
       fs::exists(path = folder / (prefix + std::to_string(values.size()) + ".pb"));) {
    const ValueKind kind =
        values.size() < infos.size() ? infos[values.size()].kind : ValueKind::kTensor;
    values.push_back(LoadValueProto(path, kind, &names.emplace_back()));
  }
  return values;
}

// Matches files to inputs by the names in them if the model has them all, and else by position.
std::vector<AnyValue> LoadCaseInputs(const Session& session, const fs::path& data_set) {
  std::vector<ValueInfo> infos(session.inputs().begin(), session.inputs().end());
  infos.insert(infos.end(), session.optional_inputs().begin(), session.optional_inputs().end());
  std::vector<std::string> names;
  std::vector<AnyValue> values = LoadNumbered(data_set, "input_", infos, names);
  if (values.size() > infos.size())
    throw std::runtime_error("it has more input files than the model has inputs");
  std::vector<AnyValue> by_name(infos.size());
  for (size_t i = 0; i < values.size(); ++i) {
    const auto named = std::ranges::find(infos, names[i], &ValueInfo::name);
    if (named == infos.end() || std::ranges::count(names, names[i]) != 1) return values;
    by_name[static_cast<size_t>(named - infos.begin())] = values[i];
  }
  return by_name;
}

void RunDataSet(const Session& session, const fs::path& data_set, Tolerance tolerance) {
  std::vector<AnyValue> outputs(session.outputs().size());
  session.RunValues(LoadCaseInputs(session, data_set), outputs);
  std::vector<std::string> names;
  const std::vector<AnyValue> expected =
      LoadNumbered(data_set, "output_", session.outputs(), names);
  const std::string place = Printable(data_set.filename().string());
  if (expected.size() != outputs.size()) {
    throw std::runtime_error(place + " has " + std::to_string(expected.size()) +
                             " output files, but the model gives " +
                             std::to_string(outputs.size()));
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::string difference = ValueDifference(outputs[i], expected[i], tolerance);
    if (!difference.empty())
      throw std::runtime_error(
          Join({place + ", output " + Quoted(session.outputs()[i].name), difference}, ": "));
  }
}

enum Outcome { kPassed, kFailed, kSkipped };

Outcome RunCase(const fs::path& folder, const Options& options, std::string& reason) {
  const fs::path model = folder / "model.onnx";
  try {
    const Session session(model, options);
    std::set<fs::path> data_sets;
    for (const auto& entry : fs::directory_iterator(folder)) {
      if (entry.path().filename().string().starts_with("test_data_set_"))
        data_sets.insert(entry.path());
    }
    if (data_sets.empty()) throw std::runtime_error("it has no test_data_set_0");
    for (const fs::path& data_set : data_sets)
      RunDataSet(session, data_set, ReadTolerance(folder / "data.json"));
    return kPassed;
  } catch (const std::exception& error) {
    reason = error.what();
    const std::string prefix = Printable(model.string()) + ": ";
    if (reason.starts_with(prefix)) reason.erase(0, prefix.size());
    const auto* ours = dynamic_cast<const Error*>(&error);
    return ours != nullptr && ours->code() == ErrorCode::kUnsupported ? kSkipped : kFailed;
  }
}

}  // namespace

int Test(const Arguments& arguments) {
  // Checks the options first, so that a bad one gives one error and not one for each case.
  const Context checked(arguments.options);
  constexpr std::string_view kLabels[] = {"PASS", "FAIL", "SKIP"};
  size_t counts[std::size(kLabels)] = {};
  for (const fs::path& folder : FindCases(arguments.case_folders)) {
    std::string reason;
    const Outcome outcome = RunCase(folder, arguments.options, reason);
    ++counts[outcome];
    std::cout << kLabels[outcome] << ' ' << Printable(folder.string())
              << (reason.empty() ? "" : ": ") << reason << '\n';
  }
  std::cout << counts[kPassed] << " passed, " << counts[kFailed] << " failed, " << counts[kSkipped]
            << " skipped\n";
  return counts[kFailed] == 0 ? kSuccess : kFailure;
}

}  // namespace lanewise::cli
