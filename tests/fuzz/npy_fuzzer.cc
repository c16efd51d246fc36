// Any bytes as a .npy file.
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>

#include "lanewise/lanewise.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const int kFile = memfd_create("npy", 0);
  if (ftruncate(kFile, 0) != 0 || pwrite(kFile, data, size, 0) < 0) std::abort();
  try {
    if (lanewise::LoadNpy("/proc/self/fd/" + std::to_string(kFile)).Clone().byte_size() > size)
      std::abort();
  } catch (const lanewise::Error& error) {
    // The right answer to bad input, if it says why.
    if (*error.what() == 0) std::abort();
  }
  return 0;
}
