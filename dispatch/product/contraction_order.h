#ifndef LANEWISE_DISPATCH_PRODUCT_CONTRACTION_ORDER_H_
#define LANEWISE_DISPATCH_PRODUCT_CONTRACTION_ORDER_H_

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

namespace lanewise {

// A bit for each label of a contraction.
using LabelSet = uint64_t;

// The labels that the result or an operand other than these two still needs.
LabelSet NeededBeyond(std::span<const LabelSet> operands, size_t first, size_t second,
                      LabelSet result);

// The two operands to contract next. With up to six operands, that begins the cheapest order, by
// multiplications and intermediate elements. With more, it is the pair that shrinks the most.
std::pair<size_t, size_t> ChoosePair(const std::vector<LabelSet>& operands, LabelSet result,
                                     std::span<const int64_t> sizes);

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_PRODUCT_CONTRACTION_ORDER_H_
