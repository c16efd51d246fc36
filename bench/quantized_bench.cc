// Products of bytes with packed weights, against the peaks of the integer and the FMA units.
#include <algorithm>
#include <array>
#include <cmath>
#include <random>

#include "bench/suites.h"
#include "core/fail.h"
#include "dispatch/quantized/integer_product.h"

namespace lanewise::bench {
namespace {

// How widely weights are spread decides the method on x86 without VNNI.
struct Spread {
  std::string_view name;
  float deviation;
};
constexpr Spread kSpreads[] = {{"per_tensor", 15}, {"per_channel", 30}, {"full_range", 80}};

// Rows, depth and columns.
using ProductSize = std::array<size_t, 3>;
constexpr ProductSize kProductSizes[] = {{128, 384, 1536}, {196, 2304, 256}, {1024, 1024, 1024}};

void TimeIntegerProduct(benchmark::State& state, const Options& options, const Spread& spread,
                        const ProductSize& size) {
  const auto [rows, depth, columns] = size;
  std::minstd_rand random(1);
  std::normal_distribution<float> normal(0, spread.deviation);
  std::vector<int8_t> weights(depth * columns);
  for (int8_t& weight : weights)
    weight = static_cast<int8_t>(std::lround(std::clamp(normal(random), -127.0f, 127.0f)));
  const Tensor a = Sample(ElementType::kUint8, {static_cast<int64_t>(rows * depth)});
  Tensor sums(ElementType::kInt32, {static_cast<int64_t>(rows * columns)});

  Device device(options);
  const IntegerWeights b(device,
                         {weights.data(), ElementType::kInt8, 1, columns, 1, depth, columns, 1},
                         IntegerWeights::Use::kConstant);
  const ProductTerms terms(device, b.sums(), {a.type(), sums.type()});
  const IntegerProduct product{rows, a.data(), a.type(), nullptr,
                               b,    terms,    nullptr,  sums.mutable_data()};
  const size_t multiply_adds = rows * depth * columns;
  const double share = static_cast<double>(multiply_adds) /
                       PeakIntegerMultiplyAdds(device.isa(), device.has_dot_products());
  MeasureProduct(state, device.isa(), static_cast<int64_t>(multiply_adds),
                 [&] { Multiply(device, product); });
  state.counters["of_integer_peak"] = {share, benchmark::Counter::kIsIterationInvariantRate};
  state.SetLabel(std::string(b.method().name));
}

}  // namespace

void RegisterQuantized() {
  for (const Isa isa : AvailableIsas()) {
    for (const bool features : {false, true}) {
      const Options options{.isa = isa, .threads = 1, .cpu_features = features};
      const std::string_view feature = Device(options).dot_product_feature();
      if (features && feature.empty()) continue;
      for (const Spread& spread : kSpreads) {
        for (const ProductSize& size : kProductSizes) {
          Register(
              Text("IntegerProduct/", spread.name, "/",
                   features ? std::string(feature) : ToString(isa), "/", size[0], "x", size[1], "x",
                   size[2]),
              [=](benchmark::State& state) { TimeIntegerProduct(state, options, spread, size); });
        }
      }
    }
  }
}

}  // namespace lanewise::bench
