#ifndef LANEWISE_RUNTIME_REWRITES_REGION_KERNEL_H_
#define LANEWISE_RUNTIME_REWRITES_REGION_KERNEL_H_

#include <array>
#include <atomic>
#include <vector>

#include "runtime/rewrites/kernel_sequence.h"

namespace lanewise {

// Runs a region of elementwise members tile by tile, with the bits that they give one by one.
//
// Only the members whose result has the region's full shape are fused. The smaller ones, which a
// fused program would compute again for each place that they broadcast to, run first by themselves.
class RegionKernel {
 public:
  // `outputs` are the members whose results are read outside.
  RegionKernel(const KernelTable& kernels, KernelSequence sequence,
               std::vector<ElementType> slot_types, std::vector<size_t> outputs);
  RegionKernel(const RegionKernel&) = delete;
  RegionKernel& operator=(const RegionKernel&) = delete;
  ~RegionKernel();

  void Run(const KernelCall& call) const;

 private:
  // A bit for each member.
  using Members = uint32_t;

  struct Variant {
    Members asked;
    // Those asked for, or none if they need too many registers.
    Members fused;
    TileProgram program;
    // The slot of each of the program's inputs.
    std::vector<size_t> inputs;
  };

  Members FindFullMembers(const KernelCall& call, Shape& full) const;
  Variant Compile(Members members) const;
  // Null once as many different ones have been needed as are kept.
  const Variant* VariantFor(Members members) const;

  const KernelTable& kernels_;
  KernelSequence sequence_;
  std::vector<ElementType> slot_types_;
  std::vector<size_t> outputs_;
  mutable std::array<std::atomic<const Variant*>, 8> variants_{};
};

}  // namespace lanewise

#endif  // LANEWISE_RUNTIME_REWRITES_REGION_KERNEL_H_
