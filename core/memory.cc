#include "core/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>

namespace lanewise {
namespace {

// Large blocks take 512 times fewer page faults and TLB entries in huge pages.
void PreferHugePages([[maybe_unused]] void* block, [[maybe_unused]] size_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr size_t kHugePage = size_t{2} << 20;
  if (bytes < 2 * kHugePage) return;
  const auto address = reinterpret_cast<uintptr_t>(block);
  const size_t skipped = RoundUp(address, kHugePage) - address;
  madvise(AddBytes(block, skipped), (bytes - skipped) / kHugePage * kHugePage, MADV_HUGEPAGE);
#endif
}

}  // namespace

void* AllocateAligned(size_t bytes) {
  void* block = std::aligned_alloc(kAlignment, RoundUp(std::max<size_t>(bytes, 1), kAlignment));
  if (block == nullptr) {
    Fail(ErrorCode::kOutOfMemory, "out of memory: cannot allocate ", bytes, " bytes");
  }
  PreferHugePages(block, bytes);
  return block;
}

}  // namespace lanewise
