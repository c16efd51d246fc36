// Measures the worst error of each approximate kernel, and prints the tables of docs/accuracy.md.
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <atomic>
#include <cstdio>
#include <mutex>
#include <thread>

#include "core/fail.h"
#include "lanewise/options.h"
#include "tools/accuracy/worst.h"

namespace lanewise::accuracy {
namespace {

using enum ElementType;

void ShowProgress(const std::string& label, size_t done, size_t total) {
  constexpr size_t kWidth = 40;
  const size_t filled = done * kWidth / total;
  if (done == total || (isatty(STDERR_FILENO) != 0 && filled != (done - 1) * kWidth / total)) {
    std::fprintf(stderr, "\r%-24s [%-40s]%s", label.c_str(), std::string(filled, '#').c_str(),
                 done == total ? "\n" : "");
  }
}

// Judges one in `stride` of the blocks of inputs, on all threads. The 16-bit floats skip no block.
WorstErrors Measure(const ElementwiseRow& row, ElementType type, size_t stride) {
  const bool is_half = ElementSize(type) == 2;
  const bool swept = type == kFloat32 && row.form == Form::kUnary;
  const size_t sampled_blocks = row.form == Form::kUnary ? 256 : 1024;
  const size_t blocks = is_half ? (1 << 16) / kBlock
                        : swept ? (size_t{1} << 31) / kBlock
                                : sampled_blocks;
  if (is_half) stride = 1;
  const size_t total = (blocks + stride - 1) / stride;
  const std::string label = Text(row.name, " ", type);

  WorstErrors all;
  std::mutex mutex;
  std::atomic<size_t> next = 0;
  std::atomic<size_t> done = 0;
  const auto work = [&] {
    WorstErrors own;
    for (size_t block = 0; (block = next++ * stride) < blocks; ShowProgress(label, ++done, total)) {
      swept ? JudgeFloat32Block(row, block, own)
            : (is_half ? JudgeHalfBlock : JudgeSampledBlock)(row, type, block, own);
    }
    const std::lock_guard lock(mutex);
    all.Merge(own);
  };
  std::vector<std::thread> threads;
  while (threads.size() < DefaultThreadCount()) threads.emplace_back(work);
  for (std::thread& thread : threads) thread.join();
  return all;
}

std::string Cells(const Worst& worst, const ElementwiseRow& row, ElementType type, bool in_ulp) {
  if (worst.error == 0) return "0 | ";
  const auto format = [](const char* pattern, int digits, double value) {
    char text[40];
    std::snprintf(text, sizeof(text), pattern, digits, value);
    return std::string(text);
  };
  const int digits = type == kFloat64 ? 17 : type == kFloat32 ? 9 : 5;
  std::string input = format("%.*g", digits, static_cast<double>(worst.x));
  if (row.form != Form::kUnary)
    input += ", " + format("%.*g", digits, static_cast<double>(worst.y));
  return Text(format(in_ulp ? "%.*f" : "%.*e", in_ulp ? 2 : 1, worst.error),
              worst.share() > 1 ? Text(" ABOVE THE BOUND on ", worst.isa) : "", " | ", input);
}

// Returns whether all functions are within their bounds.
bool PrintTable(ElementType type, const std::vector<std::string>& only, size_t stride) {
  std::string table =
      Text("\n## ", type,
           "\n\n| Function | With FMA | At | Without | At |\n| --- | --- | --- | --- | --- |\n");
  bool within = true;
  for (const ElementwiseRow& row : rows::kAll) {
    if (row.max_ulp == 0 || !row.types.contains(type)) continue;
    if (!only.empty() && std::ranges::find(only, row.name) == only.end()) continue;
    WorstErrors worst = Measure(row, type, stride);
    for (const bool in_ulp : {true, false}) {
      const Worst& with = worst.At(true, in_ulp);
      const Worst& without = worst.At(false, in_ulp);
      within = within && with.share() <= 1 && without.share() <= 1;
      if (with.error == 0 && without.error == 0) continue;
      const char* note = in_ulp                      ? ""
                         : row.name == "HardSigmoid" ? ", absolute"
                                                     : " below -1, relative";
      table += Text("| ", row.name, note, " | ", Cells(with, row, type, in_ulp), " | ",
                    Cells(without, row, type, in_ulp), " |\n");
    }
  }
  std::fputs(table.c_str(), stdout);
  std::fflush(stdout);
  return within;
}

int Main(int argc, char** argv) {
  CLI::App app("Prints each function's worst error, and fails if one is above its bound.");
  std::vector<std::string> functions;
  std::vector<std::string> types = {"float32", "float64", "float16", "bfloat16"};
  size_t stride = 1;
  std::vector<std::string> names;
  for (const ElementwiseRow& row : rows::kAll) {
    if (row.max_ulp != 0) names.emplace_back(row.name);
  }
  app.add_option("functions", functions, "Only these")->check(CLI::IsMember(names));
  app.add_option("--type", types, "Only these")->check(CLI::IsMember(std::vector(types)));
  app.add_option("--stride", stride, "Take one in so many blocks of 4096 inputs")
      ->check(CLI::PositiveNumber);
  CLI11_PARSE(app, argc, argv);
  bool within = true;
  for (const ElementType type : {kFloat32, kFloat64, kFloat16, kBFloat16}) {
    if (std::ranges::find(types, ToString(type)) != types.end())
      within &= PrintTable(type, functions, stride);
  }
  return within ? 0 : 1;
}

}  // namespace
}  // namespace lanewise::accuracy

// NOLINTNEXTLINE(bugprone-exception-escape)
int main(int argc, char** argv) { return lanewise::accuracy::Main(argc, argv); }
