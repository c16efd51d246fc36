#ifndef LANEWISE_CORE_STRIDED_COPY_H_
#define LANEWISE_CORE_STRIDED_COPY_H_

#include <cstddef>

#include "core/broadcast.h"
#include "lanewise/shape.h"

namespace lanewise {

// Gathers the view of `source` that `shape` and `strides` describe into dense row-major
// `destination`. Strides count elements, and may be zero or negative. Contiguous runs are copied
// whole; anything else falls back to a scalar loop.
void StridedCopy(const void* source, const Shape& shape, const Strides& strides,
                 size_t element_size, void* destination);

}  // namespace lanewise

#endif  // LANEWISE_CORE_STRIDED_COPY_H_
