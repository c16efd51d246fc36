#include "core/dims.h"

#include <utility>
#include <vector>

namespace lanewise {

std::string ToString(const Dims& dims) {
  std::vector<std::string> words;
  for (const int64_t dim : dims) words.push_back(IsKnown(dim) ? Text(dim) : "?");
  return Text("[", JoinWords(words, ", "), "]");
}

PartialShape UnknownDims(int64_t rank) {
  if (!IsKnown(rank) || std::cmp_greater(rank, kMaxRank)) return std::nullopt;
  Dims dims;
  while (rank-- > 0) dims.push_back(kUnknownDim);
  return dims;
}

int64_t DimProduct(int64_t a, int64_t b) {
  if (a == 0 || b == 1) return a;
  if (b == 0 || a == 1) return b;
  int64_t product = kUnknownDim;
  if (IsKnown(a) && IsKnown(b) && __builtin_mul_overflow(a, b, &product))
    FailArgument("the shape is too large: the product of ", a, " and ", b, " overflows");
  return product;
}

int64_t DimProduct(DimSpan dims) {
  int64_t product = 1;
  for (const int64_t dim : dims) product = DimProduct(product, dim);
  return product;
}

int64_t DimSum(int64_t a, int64_t b) {
  if (a == 0 || b == 0) return a + b;
  int64_t sum = kUnknownDim;
  if (IsKnown(a) && IsKnown(b) && __builtin_add_overflow(a, b, &sum))
    FailArgument("the shape is too large: the sum of ", a, " and ", b, " overflows");
  return sum;
}

bool MayEqual(const Dims& a, const Dims& b) {
  return std::ranges::equal(a, b, [](int64_t x, int64_t y) { return !Differ(x, y); });
}

bool AlwaysEqual(const Dims& a, const Dims& b) {
  return std::ranges::equal(a, b, [](int64_t x, int64_t y) { return x == y && x != kUnknownDim; });
}

Dims BroadcastDims(std::span<const DimSpan> operands) {
  size_t rank = 0;
  for (const DimSpan operand : operands) rank = std::max(rank, operand.size());
  Dims result;
  for (size_t from_back = rank; from_back > 0; --from_back) {
    int64_t common = 1;
    for (const DimSpan operand : operands) {
      const int64_t dim = from_back <= operand.size() ? operand[operand.size() - from_back] : 1;
      if (dim == 1 || dim == common) continue;
      if (common != 1 && Differ(common, dim)) [[unlikely]] {
        std::vector<std::string> shapes;
        for (const DimSpan each : operands) shapes.push_back(ToString(Dims(each)));
        FailArgument("the shapes ", JoinWords(shapes, " and "), " do not broadcast");
      }
      // Of two different symbols, either may turn out to be 1.
      common = common == 1 || IsKnown(dim) ? dim : IsKnown(common) ? common : kUnknownDim;
    }
    result.push_back(common);
  }
  return result;
}

bool MayBroadcastTo(DimSpan operand, DimSpan result) {
  return operand.size() <= result.size() &&
         std::ranges::equal(operand, result.last(operand.size()), [](int64_t dim, int64_t whole) {
           return dim == 1 || !Differ(dim, whole);
         });
}

}  // namespace lanewise
