#include <random>

#include "bench/suites.h"
#include "lanewise/operator.h"

namespace lanewise::bench {

Tensor Sample(ElementType type, const Shape& shape) {
  return Sample(type, shape, kFloatTypes.contains(type) ? 0.25f : 1, 4);
}

Tensor Sample(ElementType type, const Shape& shape, float low, float high) {
  Tensor tensor(ElementType::kFloat32, shape);
  std::minstd_rand random(1);
  std::uniform_real_distribution<float> uniform(low, high);
  for (float& value : tensor.mutable_values<float>()) value = uniform(random);
  return Call(Context({.threads = 1}), "Cast", {tensor}, {{"to", static_cast<int64_t>(type)}});
}

}  // namespace lanewise::bench

int main(int argc, char** argv) {
  // There are thousands of benchmarks, so each is brief unless the command line says otherwise.
  std::string brief = "--benchmark_min_time=0.05";
  std::vector<char*> arguments(argv, argv + argc);
  arguments.insert(arguments.begin() + 1, brief.data());
  int count = static_cast<int>(arguments.size());
  benchmark::Initialize(&count, arguments.data());
  if (benchmark::ReportUnrecognizedArguments(count, arguments.data())) return 2;
  lanewise::bench::RegisterElementwise();
  lanewise::bench::RegisterStructured();
  lanewise::bench::RegisterQuantized();
  lanewise::bench::RegisterOperators();
  lanewise::bench::RegisterApi();
  lanewise::bench::RegisterEmbedding();
  lanewise::bench::RegisterPeers();
  benchmark::RunSpecifiedBenchmarks();
  return 0;
}
