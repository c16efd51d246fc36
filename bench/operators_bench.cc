// Every operator on every ISA, through a Session, on the cases that write_cases.py has written.
#include <filesystem>
#include <set>

#include "bench/suites.h"
#include "core/fail.h"
#include "lanewise/session.h"
#include "lanewise/tensor_file.h"

namespace lanewise::bench {
namespace {

namespace fs = std::filesystem;

void RunCase(benchmark::State& state, const fs::path& folder, Isa isa) {
  const Session session(folder / "model.onnx", {.isa = isa, .threads = 1});
  std::vector<AnyValue> inputs;
  size_t bytes = 0;
  for (const ValueInfo& input : session.inputs()) {
    inputs.push_back(LoadValueProto(folder / Text("input_", inputs.size(), ".pb"), input.kind));
    bytes += inputs.back().tensor().byte_size();
  }
  std::vector<AnyValue> outputs(session.outputs().size());
  Measure(state, bytes, [&] {
    std::ranges::fill(outputs, AnyValue());
    session.RunValues(inputs, outputs);
  });
}

}  // namespace

void RegisterOperators() {
  std::set<fs::path> folders;
  std::error_code absent;
  for (const fs::path& file : fs::recursive_directory_iterator(LANEWISE_BENCH_CASES, absent)) {
    if (file.filename() == "model.onnx") folders.insert(file.parent_path());
  }
  for (const fs::path& folder : folders) {
    for (const Isa isa : AvailableIsas()) {
      Register(Text(folder.parent_path().filename().string(), "/model/", ToString(isa), "/",
                    folder.filename().string()),
               [=](benchmark::State& state) { RunCase(state, folder, isa); });
    }
  }
}

}  // namespace lanewise::bench
