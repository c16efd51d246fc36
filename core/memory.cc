#include "core/memory.h"

#include <algorithm>
#include <cstdlib>

#include "platform/pages.h"
#include "platform/resources.h"

namespace lanewise {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;
constexpr size_t kLeastMappedBytes = size_t{512} << 10;
// A multiple of every page size.
constexpr size_t kMappingUnit = size_t{64} << 10;

// Large blocks take 512 times fewer page faults and TLB entries in huge pages.
void PreferHugePages(void* block, size_t bytes) {
  const auto address = reinterpret_cast<uintptr_t>(block);
  const size_t skipped = RoundUp(address, kHugePage) - address;
  if (bytes >= skipped + kHugePage)
    platform::AdviseHugePages(AddBytes(block, skipped), (bytes - skipped) / kHugePage * kHugePage);
}

[[noreturn]] void FailOutOfMemory(size_t bytes) {
  Fail(ErrorCode::kOutOfMemory, "out of memory: cannot allocate ", bytes, " bytes");
}

}  // namespace

void* AllocateAligned(size_t bytes) {
  void* block = std::aligned_alloc(kAlignment, RoundUp(std::max<size_t>(bytes, 1), kAlignment));
  if (block == nullptr) FailOutOfMemory(bytes);
  if (bytes >= 2 * kHugePage) PreferHugePages(block, bytes);
  return block;
}

void* AllocateReturnable(size_t bytes) {
  if (bytes < kLeastMappedBytes) return AllocateAligned(bytes);
  bytes = RoundUp(bytes, kMappingUnit);
  // Maps one huge page too much, so that the block can start on a huge page, and unmaps the excess.
  void* mapping = platform::MapPages(bytes + kHugePage);
  if (mapping == nullptr) FailOutOfMemory(bytes);
  const auto address = reinterpret_cast<uintptr_t>(mapping);
  const size_t skipped = RoundUp(address, kHugePage) - address;
  void* block = AddBytes(mapping, skipped);
  if (skipped != 0) platform::UnmapPages(mapping, skipped);
  platform::UnmapPages(AddBytes(block, bytes), kHugePage - skipped);
  PreferHugePages(block, bytes);
  return block;
}

void FreeReturnable(void* block, size_t bytes) {
  if (bytes < kLeastMappedBytes) return std::free(block);
  platform::UnmapPages(block, RoundUp(bytes, kMappingUnit));
}

size_t DefaultMemoryLimit() {
  static const size_t kBytes = platform::UsableMemoryBytes("/");
  return kBytes;
}

}  // namespace lanewise
