// The driver of a mixture of experts, in which each row of A chooses some of several matrices B:
//
//   C[i] = A[i / choices] B[groups[i]] + bias[groups[i]]
//
// The rows that choose one group are gathered, so that they make one product and its B is read
// once. A row of C has the bits of that row's own product, as multiplier.h describes them.
//
// The caller checks the shapes, and that each of `groups` is below `group_count`.
#ifndef LANEWISE_DISPATCH_PRODUCT_GROUPED_H_
#define LANEWISE_DISPATCH_PRODUCT_GROUPED_H_

#include <functional>
#include <span>

#include "dispatch/device.h"
#include "dispatch/product/product.h"

namespace lanewise {

struct GroupedProduct {
  // A, C and the bias have one type, and are dense.
  ProductTypes types;
  size_t depth;
  size_t columns;
  size_t group_count;
  // One for each row of C. Each row of A has `choices` of them.
  std::span<const size_t> groups;
  size_t choices;
  const void* a;
  std::function<Matrix(size_t group)> b;
  // Null, or [group_count][columns].
  const void* bias;
  void* c;
};

void MultiplyByGroups(Device& device, const GroupedProduct& product);

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_PRODUCT_GROUPED_H_
