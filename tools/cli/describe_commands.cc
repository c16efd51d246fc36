// `lanewise info` and `lanewise ops`.
#include <iomanip>
#include <iostream>
#include <nlohmann/json.hpp>

#include "commands.h"
#include "lanewise/operator.h"
#include "lanewise/opset.h"
#include "opsets.h"
#include "text.h"

namespace lanewise::cli {
namespace {

using Json = nlohmann::ordered_json;

// The types at each opset version where they change.
Json Versions(const OperatorDeclaration& op) {
  Json versions = Json::array();
  for (int64_t version = op.since(); version <= kNewestOnnxOpset; ++version) {
    const TypeSet types = op.types.at(version);
    if (types != op.types.at(version - 1))
      versions.push_back({{"since", version}, {"types", Names(types.members())}});
  }
  return versions;
}

}  // namespace

int Info(const Arguments& arguments) {
  const Context context(arguments.options);
  if (arguments.json) {
    PrintJson({{"version", Version()},
               {"cpu", CpuName()},
               {"compiled", Names(CompiledIsas())},
               {"available", Names(AvailableIsas())},
               {"chosen", ToString(context.isa())},
               {"features", context.cpu_features()},
               {"threads", context.threads()},
               {"precision", ToString(context.precision())},
               {"newest_onnx_opset", kNewestOnnxOpset}});
    return kSuccess;
  }
  std::cout << "lanewise " << Version() << ", for ONNX opsets 7 to " << kNewestOnnxOpset << '\n'
            << "cpu:       " << CpuName() << '\n'
            << "compiled:  " << Join(Names(CompiledIsas()), " ") << '\n'
            << "available: " << Join(Names(AvailableIsas()), " ") << '\n'
            << "chosen:    " << ToString(context.isa()) << '\n'
            << "features:  "
            << (context.cpu_features().empty() ? "none" : Join(context.cpu_features(), " ")) << '\n'
            << "threads:   " << context.threads() << '\n'
            << "precision: " << ToString(context.precision()) << '\n';
  return kSuccess;
}

int Ops(const Arguments& arguments) {
  Json described = Json::array();
  for (const OpsetDeclaration& opset : AllOpsets(CpuBackend())) {
    if (!arguments.json) {
      std::cout << opset.name << " (" << opset.domain << ", version " << opset.version
                << "): " << opset.ops.size() << " operators\n";
    }
    Json ops = Json::array();
    for (const OperatorDeclaration& op : opset.ops) {
      const std::vector<std::string> types = Names(op.types.newest().members());
      ops.push_back({{"name", op.name},
                     {"since", op.since()},
                     {"types", types},
                     {"relations", Names(op.relations)},
                     {"versions", Versions(op)}});
      if (arguments.json) continue;
      std::cout << "  " << std::left << std::setw(22) << op.name << "since " << std::setw(4)
                << op.since() << Join(types, " ") << '\n';
    }
    described.push_back(
        {{"name", opset.name}, {"domain", opset.domain}, {"version", opset.version}, {"ops", ops}});
  }
  if (arguments.json) PrintJson({{"opsets", described}});
  return kSuccess;
}

}  // namespace lanewise::cli
