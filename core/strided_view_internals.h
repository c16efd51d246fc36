// What the library needs to know of a StridedView and its users do not.
#ifndef LANEWISE_CORE_STRIDED_VIEW_INTERNALS_H_
#define LANEWISE_CORE_STRIDED_VIEW_INTERNALS_H_

#include "core/broadcast.h"
#include "lanewise/strided_view.h"

namespace lanewise {

class StridedViewInternals {
 public:
  // The view's type, shape and address. It has the view's elements only if that is dense.
  static const Tensor& HeaderOf(const StridedView& view) { return view.first_; }
  static const Strides& StridesOf(const StridedView& view) { return view.strides_; }
};

// Whether the ranges from each view's lowest to its highest address meet.
bool MayOverlap(const StridedView& a, const StridedView& b);

// False if each element surely has an address of its own.
bool MayOverlapItself(const StridedView& view);

}  // namespace lanewise

#endif  // LANEWISE_CORE_STRIDED_VIEW_INTERNALS_H_
