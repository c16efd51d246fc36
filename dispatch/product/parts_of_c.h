// How threads share a product.
#ifndef LANEWISE_DISPATCH_PRODUCT_PARTS_OF_C_H_
#define LANEWISE_DISPATCH_PRODUCT_PARTS_OF_C_H_

#include "dispatch/even_parts.h"
#include "dispatch/product/product.h"

namespace lanewise {

// How one C is cut into tasks for threads.
struct PartsOfC {
  EvenParts rows;
  EvenParts columns;

  size_t count() const { return rows.count() * columns.count(); }
};

// Whether threads pay for a batch of `count` products like `p`.
inline bool WorthThreads(const Device& device, const Product& p, size_t count) {
  return device.threads() > 1 &&
         device.WorthThreads(2, count * ProductWork(p.types.c, p.rows, p.depth, p.columns) / 2);
}

// How to cut each C of such a batch. It stays whole where threads do not pay.
PartsOfC CutForThreads(const Device& device, const Product& p, size_t count);

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_PRODUCT_PARTS_OF_C_H_
