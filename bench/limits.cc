// What the hardware can do at best, for the kernels to be held against.
#include <algorithm>
#include <chrono>
#include <map>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "bench/limits.cc"
#include <hwy/foreach_target.h>

#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include "bench/suites.h"
#include "kernels/quantized/methods-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::bench::HWY_NAMESPACE {

using namespace hwy::HWY_NAMESPACE;  // NOLINT(google-build-using-namespace)

template <class... V>
HWY_INLINE float RunChains(size_t steps, float seed, V... sums) {
  const auto factor = Set(ScalableTag<float>(), seed);
  for (; steps != 0; --steps) ((sums = MulAdd(sums, factor, factor)), ...);
  return (GetLane(sums) + ...);
}

// Runs twelve independent chains, to hide the latency. Returns the number of scalar multiply-adds.
size_t MultiplyAdds(float seed) {
  constexpr size_t kSteps = 100'000;
  const ScalableTag<float> d;
  benchmark::DoNotOptimize(RunChains(kSteps, seed, Set(d, 1), Set(d, 2), Set(d, 3), Set(d, 4),
                                     Set(d, 5), Set(d, 6), Set(d, 7), Set(d, 8), Set(d, 9),
                                     Set(d, 10), Set(d, 11), Set(d, 12)));
  return 12 * kSteps * Lanes(d);
}

template <class Method, class... V>
HWY_INLINE int32_t RunIntegerChains(size_t steps, int32_t seed, V... sums) {
  const ScalableTag<int32_t> d;
  const auto b = Set(d, seed);
  // Each sum is its own operand, so that no product can be hoisted.
  for (; steps != 0; --steps) ((sums = Method::Accumulate(sums, b, sums)), ...);
  return (GetLane(sums) ^ ...);
}

template <class Method>
size_t IntegerChains(int32_t seed) {
  if constexpr (std::is_void_v<Method>) {
    return 0;
  } else {
    constexpr size_t kSteps = 100'000;
    const ScalableTag<int32_t> d;
    benchmark::DoNotOptimize(RunIntegerChains<Method>(
        kSteps, seed, Set(d, 1), Set(d, 2), Set(d, 3), Set(d, 4), Set(d, 5), Set(d, 6), Set(d, 7),
        Set(d, 8), Set(d, 9), Set(d, 10), Set(d, 11), Set(d, 12), Set(d, 13)));
    return 13 * kSteps * Lanes(d) * Method::kStepDepth;
  }
}

// MultiplyAdds for bytes. Without the dot product instruction it uses SingleMethod where the target
// has that, and WideMethod elsewhere.
size_t IntegerMultiplyAdds(int32_t seed, bool has_dot_products) {
  namespace kernels = lanewise::HWY_NAMESPACE;
  if (has_dot_products) return IntegerChains<kernels::DotMethod>(seed);
  return std::is_void_v<kernels::SingleMethod> ? IntegerChains<kernels::WideMethod>(seed)
                                               : IntegerChains<kernels::SingleMethod>(seed);
}

// Reads two arrays and writes a third, with ordinary or with streaming stores.
void MoveThrough(const float* a, const float* b, size_t count, bool streams, float* out) {
  const ScalableTag<float> d;
  const size_t lanes = Lanes(d);
  for (size_t i = 0; i < count; i += 2 * lanes) {
    const auto first = Or(Load(d, a + i), Load(d, b + i));
    const auto second = Or(Load(d, a + i + lanes), Load(d, b + i + lanes));
    streams ? Stream(first, d, out + i) : Store(first, d, out + i);
    streams ? Stream(second, d, out + i + lanes) : Store(second, d, out + i + lanes);
  }
  hwy::FlushStream();
}

}  // namespace lanewise::bench::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lanewise::bench {
namespace {

struct Probes {
  size_t (*multiply_adds)(float seed);
  size_t (*integer_multiply_adds)(int32_t seed, bool has_dot_products);
  void (*move_through)(const float* a, const float* b, size_t count, bool streams, float* out);
};

Probes ProbesFor(Isa isa) {
  // In the order of Isa.
  constexpr int64_t kTargets[] = {HWY_SSE2, HWY_SSE4, HWY_AVX2, HWY_AVX3, HWY_NEON_WITHOUT_AES,
                                  HWY_SVE};
  Probes probes{};
#define LANEWISE_PICK(target, space)                  \
  if (kTargets[static_cast<size_t>(isa)] == (target)) \
    probes = {space::MultiplyAdds, space::IntegerMultiplyAdds, space::MoveThrough};
  HWY_VISIT_TARGETS(LANEWISE_PICK)
  return probes;
}

// The best rate of step(), which returns the amount that it did, over a fifth of a second.
template <class Step>
double BestRate(const Step& step) {
  using Clock = std::chrono::steady_clock;
  double best = 0;
  for (const auto end = Clock::now() + std::chrono::milliseconds(200); Clock::now() < end;) {
    const auto start = Clock::now();
    const auto amount = static_cast<double>(step());
    best = std::max(best, amount / std::chrono::duration<double>(Clock::now() - start).count());
  }
  return best;
}

}  // namespace

double PeakMultiplyAdds(Isa isa) {
  return BestRate([&] { return ProbesFor(isa).multiply_adds(0.5f); });
}

double PeakIntegerMultiplyAdds(Isa isa, bool has_dot_products) {
  return BestRate([&] { return ProbesFor(isa).integer_multiply_adds(3, has_dot_products); });
}

double PeakBandwidth(const Footprint& footprint) {
  static std::map<int64_t, double> measured;
  double& best = measured[footprint.bytes];
  if (best != 0) return best;
  const Tensor a = Sample(ElementType::kFloat32, {footprint.bytes / 4});
  const Tensor b = a.Clone();
  Tensor out = a.Clone();
  const auto move_through = ProbesFor(AvailableIsas().back()).move_through;
  const size_t repeats = 1 + (size_t{8} << 20) / a.byte_size();
  for (const bool streams : {false, true}) {
    best = std::max(best, BestRate([&] {
                      for (size_t i = 0; i < repeats; ++i) {
                        move_through(a.values<float>().data(), b.values<float>().data(), a.size(),
                                     streams, out.mutable_values<float>().data());
                      }
                      return repeats * 3 * a.byte_size();
                    }));
  }
  return best;
}

}  // namespace lanewise::bench
#endif
