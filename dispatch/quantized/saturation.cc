#include "dispatch/quantized/saturation.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <optional>
#include <utility>

namespace lanewise {

namespace {

// The weights that meet in one 16-bit lane.
class LaneBudget {
 public:
  bool TryAdd(int weight) {
    int& used = weight > 0 ? positive_ : negative_;
    if (used + std::abs(weight) > 128) return false;
    used += std::abs(weight);
    return true;
  }

 private:
  int positive_ = 0;
  int negative_ = 0;
};

// The same rule for all lanes at once, without branches: the larger of the two totals is half of
// |the sum| + the sum of magnitudes.
bool AnyLaneSaturates(const int8_t* first, const int8_t* second, size_t bytes) {
  int worst = 0;
  for (size_t i = 0; i < bytes; i += 2) {
    const int sum = first[i] + first[i + 1] + second[i] + second[i + 1];
    worst = std::max(worst, std::abs(sum) + std::abs(first[i]) + std::abs(first[i + 1]) +
                                std::abs(second[i]) + std::abs(second[i + 1]));
  }
  return worst > 256;
}

}  // namespace

void MoveSaturatingWeights(int8_t* weights, size_t lanes, size_t steps, size_t stride,
                           ExtraStep place, ExtraStepList& extras) {
  static constexpr std::array<int8_t, 4 * kMostLanes> kNoStep{};
  const size_t bytes = 4 * lanes;
  if (!AnyLaneSaturates(weights, steps == 2 ? weights + stride : kNoStep.data(), bytes)) return;

  // For each step, where the weights of its two possible extra steps start.
  std::array<std::array<std::optional<size_t>, 2>, 2> made;
  for (size_t lane = 0; lane < bytes; lane += 2) {
    LaneBudget budget;
    for (uint32_t step = 0; step < steps; ++step) {
      LaneBudget extra_budget;
      for (const size_t i : {lane, lane + 1}) {
        int8_t& weight = weights[step * stride + i];
        if (budget.TryAdd(weight)) continue;
        std::optional<size_t>& start = made[step][extra_budget.TryAdd(weight) ? 0 : 1];
        if (!start) {
          start = extras.weights.size();
          extras.weights.resize(*start + bytes);
          extras.steps.push_back({place.segment, place.offset + 4 * step});
        }
        extras.weights[*start + i] = std::exchange(weight, 0);
      }
    }
  }
}

}  // namespace lanewise
