// The overhead of the public interfaces: BinaryElementwise against a plain loop, and a tiny call.
#include "bench/suites.h"
#include "core/fail.h"
#include "lanewise/elementwise_helpers.h"
#include "lanewise/operator.h"

namespace lanewise::bench {
namespace {

constexpr ElementType kType = ElementType::kFloat32;

// Written so that the compiler vectorises them under the same flags as the helpers.
[[gnu::noinline]] void PlainAdd(const float* x, const float* y, size_t blocks,
                                float* __restrict sum) {
  for (size_t i = 0; i < blocks * 64; ++i) sum[i] = x[i] + y[i];
}

[[gnu::noinline]] void PlainAddScalar(const float* x, float y, size_t blocks,
                                      float* __restrict sum) {
  for (size_t i = 0; i < blocks * 64; ++i) sum[i] = x[i] + y;
}

void Helper(benchmark::State& state, int64_t count, bool scalar, bool plain) {
  const Tensor x = Sample(kType, {count});
  const Tensor y = Sample(kType, scalar ? Shape{} : Shape{count});
  Tensor sum(kType, {count});
  const float* a = x.values<float>().data();
  const float* b = y.values<float>().data();
  float* out = sum.mutable_values<float>().data();
  Measure(state, x.byte_size() + y.byte_size() + sum.byte_size(), [&] {
    if (plain)
      return scalar ? PlainAddScalar(a, *b, x.size() / 64, out)
                    : PlainAdd(a, b, x.size() / 64, out);
    BinaryElementwise<float, float>("Add", "FLOAT", 1, x, y, sum,
                                    [](float p, float q) { return p + q; });
  });
}

void SingleOperator(benchmark::State& state) {
  const Operator add(Context(), "Add", {kType, kType});
  const Tensor x = Sample(kType, {16});
  const Tensor y = Sample(kType, {16});
  Tensor sum(kType, {16});
  Measure(state, 3 * sum.byte_size(), [&] { add.RunInto(sum, x, y); });
}

}  // namespace

void RegisterApi() {
  for (const Footprint& footprint : kFootprints) {
    for (const bool scalar : {false, true}) {
      for (const bool plain : {false, true}) {
        Register(
            Text(scalar ? "HelperAddScalar" : "HelperAdd", "/float32/",
                 plain ? "plain-loop/" : "lambda/", footprint.name),
            [=](benchmark::State& state) { Helper(state, footprint.bytes / 4, scalar, plain); });
      }
    }
  }
  Register("OperatorCall/float32/Add/16", SingleOperator);
}

}  // namespace lanewise::bench
