// Memory straight from the system. Addresses and sizes are multiples of the page size.
#ifndef LANEWISE_PLATFORM_PAGES_H_
#define LANEWISE_PLATFORM_PAGES_H_

#include <cstddef>

namespace lanewise::platform {

// Readable and writable. Null if the system refuses.
void* MapPages(size_t bytes);

// Gives back all or part of a mapping.
void UnmapPages(void* start, size_t bytes);

// Gives back the memory of the whole pages within a range, which need not be aligned and may come
// from malloc. The addresses stay valid, and the contents are lost.
void DiscardPages(void* start, size_t bytes);

// A hint, which the system may ignore.
void AdviseHugePages(void* start, size_t bytes);

}  // namespace lanewise::platform

#endif  // LANEWISE_PLATFORM_PAGES_H_
