// What the benchmarks share. A name reads kernel/type/implementation/size.
#ifndef LANEWISE_BENCH_SUITES_H_
#define LANEWISE_BENCH_SUITES_H_

#include <benchmark/benchmark.h>

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "lanewise/isa.h"
#include "lanewise/tensor.h"

namespace lanewise::bench {

struct Footprint {
  std::string_view name;
  // The bytes of one operand. Three of them fit the level named.
  int64_t bytes;
};

inline constexpr Footprint kFootprints[] = {
    {"L1", 8 << 10}, {"L2", 256 << 10}, {"memory", 64 << 20}};

// Random floats from 0.25 to 4, or integers from 1 to 3, so that no divisor is 0.
Tensor Sample(ElementType type, const Shape& shape);
Tensor Sample(ElementType type, const Shape& shape, float low, float high);

inline auto* Register(const std::string& name, const std::function<void(benchmark::State&)>& body) {
  return benchmark::RegisterBenchmark(name.c_str(), body);
}

// Times step(), which moves `bytes`.
template <class Step>
void Measure(benchmark::State& state, size_t bytes, const Step& step) {
  step();
  for ([[maybe_unused]] auto iteration : state) {
    step();
    benchmark::ClobberMemory();
  }
  state.SetBytesProcessed(state.iterations() * static_cast<int64_t>(bytes));
}

// The hardware's peak rates per second, measured on one thread.
double PeakMultiplyAdds(Isa isa);
double PeakIntegerMultiplyAdds(Isa isa, bool has_dot_products);
// In bytes, for a loop that reads two operands of this footprint and writes a third.
double PeakBandwidth(const Footprint& footprint);

// The same as Measure, with the share of the bandwidth that it reaches.
template <class Step>
void Measure(benchmark::State& state, const Footprint& footprint, size_t bytes, const Step& step) {
  const double share = static_cast<double>(bytes) / PeakBandwidth(footprint);
  Measure(state, bytes, step);
  state.counters["of_bandwidth"] = {share, benchmark::Counter::kIsIterationInvariantRate};
}

// Times step(), which does `multiply_adds` of them, and reports its share of the float32 peak of
// `isa`. Without an ISA, the peak is that of the best one available.
template <class Step>
void MeasureProduct(benchmark::State& state, std::optional<Isa> isa, int64_t multiply_adds,
                    const Step& step) {
  const double share =
      static_cast<double>(multiply_adds) / PeakMultiplyAdds(isa.value_or(AvailableIsas().back()));
  step();
  for ([[maybe_unused]] auto iteration : state) step();
  state.counters["flop"] = {2 * static_cast<double>(multiply_adds),
                            benchmark::Counter::kIsIterationInvariantRate};
  state.counters["of_fma_peak"] = {share, benchmark::Counter::kIsIterationInvariantRate};
}

inline constexpr int64_t kSquareSizes[] = {64, 256, 1024};

// A plain loop that the compiler has vectorised for one ISA.
using AddLoop = void (*)(const float* a, const float* b, size_t count, float* sum);
AddLoop CompiledAddLoop(Isa isa);

void RegisterApi();
void RegisterElementwise();
void RegisterEmbedding();
void RegisterOperators();
void RegisterPeers();
void RegisterQuantized();
void RegisterStructured();

}  // namespace lanewise::bench

#endif  // LANEWISE_BENCH_SUITES_H_
