// Conversion between element types for drivers, which convert one block at a time:
//
//   destination[i] = Cast(source[i])
//
// with the bits of the Cast operator. It runs on the calling thread and allocates nothing.
#ifndef LANEWISE_DISPATCH_ELEMENTWISE_BLOCK_CASTER_H_
#define LANEWISE_DISPATCH_ELEMENTWISE_BLOCK_CASTER_H_

#include "kernels/kernel_table.h"

namespace lanewise {

// The first step of a cast, and the type that it leads to. The kernel is null if the bits stay.
struct CastStep {
  ElementwiseFn kernel;
  ElementType type;
};
CastStep FirstCastStep(const KernelTable& kernels, ElementType from, ElementType to);

class BlockCaster {
 public:
  BlockCaster(const KernelTable& kernels, ElementType from, ElementType to)
      : from_size_(ElementSize(from)), to_size_(ElementSize(to)) {
    if (from != to) FindKernels(kernels, from, to);
  }

  // If this is false, the source can be read in place as the other type, and a cast only copies.
  bool changes_bits() const { return first_ != nullptr; }

  size_t source_element_size() const { return from_size_; }
  size_t destination_element_size() const { return to_size_; }

  // The source and the destination may not overlap.
  void operator()(const void* source, size_t count, void* destination) const;
  // The same for a matrix. The destination's stride counts elements.
  void operator()(const MatrixView& source, void* destination, size_t destination_stride) const;

 private:
  void FindKernels(const KernelTable& kernels, ElementType from, ElementType to);

  size_t from_size_;
  size_t to_size_;
  ElementwiseFn first_ = nullptr;
  // Only for a cast that passes through float32.
  ElementwiseFn second_ = nullptr;
};

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_ELEMENTWISE_BLOCK_CASTER_H_
