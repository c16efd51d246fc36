#include "bench/suites.h"

namespace lanewise::bench {
namespace {

[[gnu::always_inline]] inline void Loop(const float* a, const float* b, size_t count, float* sum) {
  for (size_t i = 0; i < count; ++i) sum[i] = a[i] + b[i];
}

void Plain(const float* a, const float* b, size_t count, float* sum) { Loop(a, b, count, sum); }

#if defined(__x86_64__)
[[gnu::target("sse4.2")]] void Sse4(const float* a, const float* b, size_t count, float* sum) {
  Loop(a, b, count, sum);
}

[[gnu::target("avx2,fma")]] void Avx2(const float* a, const float* b, size_t count, float* sum) {
  Loop(a, b, count, sum);
}

[[gnu::target("avx512f,avx512vl")]] void Avx512(const float* a, const float* b, size_t count,
                                                float* sum) {
  Loop(a, b, count, sum);
}
#else
[[gnu::target("+sve")]] void Sve(const float* a, const float* b, size_t count, float* sum) {
  Loop(a, b, count, sum);
}
#endif

}  // namespace

AddLoop CompiledAddLoop(Isa isa) {
#if defined(__x86_64__)
  if (isa == Isa::kSse4) return Sse4;
  if (isa == Isa::kAvx2) return Avx2;
  if (isa == Isa::kAvx512) return Avx512;
#else
  if (isa == Isa::kSve) return Sve;
#endif
  return Plain;
}

}  // namespace lanewise::bench
