// The lanewise command: its arguments and its exit status.
#include <CLI/CLI.hpp>
#include <csignal>
#include <iostream>
#include <map>
#include <optional>

#include "commands.h"
#include "lanewise/error.h"
#include "lanewise/version.h"

namespace lanewise::cli {
namespace {

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", std::string("lanewise ") + Version());
    app_.require_subcommand(0, 1);
    app_.footer(
        "Exit status: 0, 1 for a failure, 2 for a wrong call.\nLANEWISE_ISA=name caps the default "
        "ISA, and LANEWISE_PRECISION=name sets the default precision.");

    AddJson(
        AddOptions(Add("info", Info, "Show the CPU, and the ISAs compiled, available and chosen")));
    AddJson(Add("ops", Ops, "List the operators and their types"));

    CLI::App& run =
        AddInputs(AddOptions(AddModel(Add("run", Run, "Run a model on .npy or .pb files"))));
    run.add_option("-o,--output", arguments_.output_folder,
                   "Write DIR/NAME.npy in place of a summary")
        ->type_name("DIR");

    CLI::App& test = AddOptions(Add("test", Test, "Run ONNX backend-test folders"));
    test.add_option("DIR", arguments_.case_folders, "Searched recursively")->required();

    AddJson(AddOptions(
        AddModel(Add("check", Check, "Report all that a model needs and lanewise lacks"))));

    AddDims(AddJson(AddInputs(AddOptions(
        AddModel(Add("explain", Explain, "Show the plan: steps, fusions, kernels and memory"))))));
    CLI::App& bench = AddDims(AddJson(AddInputs(
        AddOptions(AddModel(Add("bench", Bench, "Time a model, on random inputs unless given"))))));
    CLI::Option* profile =
        bench.add_flag("--profile", arguments_.profile, "Time each step, and write a trace");
    bench.add_option("--trace", arguments_.trace_file, "Where the trace goes")
        ->type_name("FILE")
        ->capture_default_str()
        ->needs(profile);
    AddSeconds(bench);
    AddSeconds(AddDims(AddJson(AddInputs(AddOptionsButPrecision(
        AddModel(Add("compare", Compare,
                     "Run both precisions, and show the speed-up and each output's error")))))));
  }

  int Execute(int argc, char** argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      return app_.exit(error) == 0 ? kSuccess : kWrongCall;
    }
    if (app_.get_subcommands().empty()) {
      std::cerr << app_.help();
      return kWrongCall;
    }
    try {
      if (!isa_.empty()) arguments_.options.isa = ParseIsa(isa_);
      if (precision_) arguments_.options.precision = ParsePrecision(*precision_);
    } catch (const Error& error) {
      throw UsageError(error.what());
    }
    return commands_.at(app_.get_subcommands().front())(arguments_);
  }

 private:
  using Command = int (*)(const Arguments&);

  CLI::App& Add(const std::string& name, Command command, const std::string& description) {
    CLI::App* app = app_.add_subcommand(name, description);
    commands_[app] = command;
    return *app;
  }

  CLI::App& AddModel(CLI::App& app) {
    app.add_option("MODEL", arguments_.model, "An .onnx file")->required();
    return app;
  }

  CLI::App& AddInputs(CLI::App& app) {
    app.add_option("-i,--input", arguments_.inputs,
                   "An input, from .npy or .pb. A sole input needs no NAME=")
        ->type_name("NAME=FILE");
    app.add_option("--timeout", arguments_.timeout, "Stop a run that takes longer")
        ->type_name("SECONDS")
        ->check(CLI::Range(0.0, 1e6));
    return app;
  }

  CLI::App& AddDims(CLI::App& app) {
    app.add_option("--dim", arguments_.dims,
                   "The size of a dynamic dimension (default 1); one without a name is INPUT:AXIS")
        ->type_name("NAME=SIZE")
        ->allow_extra_args(false);
    return app;
  }

  CLI::App& AddSeconds(CLI::App& app) {
    app.add_option("--seconds", arguments_.seconds, "How long to measure")
        ->check(CLI::Range(0.0, 3600.0))
        ->capture_default_str();
    return app;
  }

  CLI::App& AddOptions(CLI::App& app) {
    app.add_option("--precision", precision_, "exact, or fast for products in scaled int16")
        ->type_name("NAME");
    return AddOptionsButPrecision(app);
  }

  CLI::App& AddOptionsButPrecision(CLI::App& app) {
    app.add_option("--isa", isa_, "The instruction set; `lanewise info` lists them")
        ->type_name("NAME");
    app.add_option("--threads", arguments_.options.threads,
                   "The most threads to use (default: all allowed)")
        ->check(CLI::Range(size_t{0}, kMaxThreads));
    app.add_flag_callback(
        "--no-optimize", [this] { arguments_.options.optimize = false; },
        "Run the graph as it is written");
    app.add_flag_callback(
        "--no-winograd", [this] { arguments_.options.winograd = false; },
        "Compute 3 x 3 convolutions directly, which is slower and more exact");
    app.add_flag_callback(
        "--no-cpu-features", [this] { arguments_.options.cpu_features = false; },
        "Use only the ISA's own instructions, and none such as VNNI");
    app.add_flag("--confine-external-data", arguments_.options.confine_external_data,
                 "Refuse external data that links lead out of the model's folder");
    app.add_option("--memory-limit", arguments_.options.memory_limit,
                   "The most memory for weights and buffers, such as 512MiB")
        ->type_name("SIZE")
        ->transform(CLI::AsSizeValue(true).description(""));
    return app;
  }

  CLI::App& AddJson(CLI::App& app) {
    app.add_flag("--json", arguments_.json, "Print JSON");
    return app;
  }

  CLI::App app_{"Runs ONNX models on SIMD kernels chosen for this CPU.", "lanewise"};
  std::map<const CLI::App*, Command> commands_;
  Arguments arguments_;
  std::string isa_;
  std::optional<std::string> precision_;
};

int Report(const std::exception& error, int status) {
  std::cerr << "lanewise: error: " << error.what() << '\n';
  return status;
}

}  // namespace
}  // namespace lanewise::cli

int main(int argc, char** argv) {
  namespace cli = lanewise::cli;
  // A file-size limit then fails the write, which is cleaned up, instead of killing the process.
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    const int status = cli::CommandLine().Execute(argc, argv);
    if (!std::cout.flush()) throw std::runtime_error("cannot write to standard output");
    return status;
  } catch (const cli::UsageError& error) {
    return cli::Report(error, cli::kWrongCall);
  } catch (const std::exception& error) {
    return cli::Report(error, cli::kFailure);
  }
}
