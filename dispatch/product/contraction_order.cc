#include "dispatch/product/contraction_order.h"

#include <bit>
#include <optional>

namespace lanewise {
namespace {

struct PairChoice {
  double cost = 0;
  std::pair<size_t, size_t> pair{0, 1};
};

double ElementsOf(LabelSet labels, std::span<const int64_t> sizes) {
  double count = 1;
  for (; labels != 0; labels &= labels - 1)
    count *= static_cast<double>(sizes[static_cast<size_t>(std::countr_zero(labels))]);
  return count;
}

PairChoice CheapestPair(const std::vector<LabelSet>& operands, LabelSet result,
                        std::span<const int64_t> sizes) {
  constexpr size_t kMostSearched = 6;
  // Writing an element and reading it again costs about as much as this many multiply-adds.
  constexpr double kElementCost = 8;
  std::optional<PairChoice> best;
  for (size_t second = 1; second < operands.size(); ++second) {
    for (size_t first = 0; first < second; ++first) {
      const LabelSet both = operands[first] | operands[second];
      const LabelSet kept = both & NeededBeyond(operands, first, second, result);
      double cost = ElementsOf(kept, sizes);
      if (operands.size() > kMostSearched) {
        cost -= ElementsOf(operands[first], sizes) + ElementsOf(operands[second], sizes);
      } else {
        std::vector<LabelSet> rest = operands;
        rest[first] = kept;
        rest.erase(rest.begin() + static_cast<ptrdiff_t>(second));
        cost =
            kElementCost * cost + ElementsOf(both, sizes) + CheapestPair(rest, result, sizes).cost;
      }
      if (!best || cost < best->cost) best = {cost, {first, second}};
    }
  }
  return best.value_or(PairChoice());
}

}  // namespace

LabelSet NeededBeyond(std::span<const LabelSet> operands, size_t first, size_t second,
                      LabelSet result) {
  for (size_t i = 0; i < operands.size(); ++i)
    result |= i == first || i == second ? 0 : operands[i];
  return result;
}

std::pair<size_t, size_t> ChoosePair(const std::vector<LabelSet>& operands, LabelSet result,
                                     std::span<const int64_t> sizes) {
  return CheapestPair(operands, result, sizes).pair;
}

}  // namespace lanewise
