#include "dispatch/signal/unit_roots.h"

#include <algorithm>
#include <array>
#include <numbers>

#include "dispatch/interruption.h"

namespace lanewise {

void ForEachUnitRoot(const Device& device, size_t period, size_t count,
                     const std::function<size_t(size_t)>& turn_of,
                     const std::function<void(size_t, std::complex<double>)>& visit) {
  const ElementwiseFn cosine = device.kernels().FindElementwise("Cos", ElementType::kFloat64);
  const ElementwiseFn sine = device.kernels().FindElementwise("Sin", ElementType::kFloat64);
  constexpr size_t kChunk = 256;
  std::array<size_t, kChunk> quarters;
  std::array<double, kChunk> cosines;
  std::array<double, kChunk> sines;
  WorkMeter meter;
  for (size_t first = 0; first < count; first += kChunk) {
    const size_t length = std::min(kChunk, count - first);
    // Whole quarter turns are taken off in integers, which leaves at most an eighth of a turn.
    for (size_t i = 0; i < length; ++i) {
      const size_t turn = 4 * turn_of(first + i);
      quarters[i] = (turn + period / 2) / period;
      const auto rest = static_cast<double>(static_cast<int64_t>(turn - quarters[i] * period));
      sines[i] = rest / static_cast<double>(period) * (std::numbers::pi / 2);
    }
    cosine({{sines.data()}, cosines.data(), length});
    sine({{sines.data()}, sines.data(), length});
    for (size_t i = 0; i < length; ++i) {
      const std::array<double, 4> by_quarter = {cosines[i], -sines[i], -cosines[i], sines[i]};
      visit(first + i, {by_quarter[quarters[i] % 4], by_quarter[(quarters[i] + 1) % 4]});
    }
    meter.Add(300 * length);
  }
}

}  // namespace lanewise
