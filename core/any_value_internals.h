// What the library may do with an AnyValue and its users may not.
#ifndef LANEWISE_CORE_ANY_VALUE_INTERNALS_H_
#define LANEWISE_CORE_ANY_VALUE_INTERNALS_H_

#include "core/tensor_internals.h"
#include "lanewise/any_value.h"

namespace lanewise {

class AnyValueInternals {
 public:
  // For writing a tensor in place, into a value that is not a sequence.
  static Tensor& TensorOf(AnyValue& value) { return value.tensor_; }

  static void Clear(AnyValue& value) {
    TensorInternals::Clear(value.tensor_);
    if (value.sequence_) [[unlikely]]
      value.sequence_.reset();
  }

  // These change one handle to a sequence, and no other. At the end of the sequence they take
  // constant time, since a longer sequence shares its vector with the shorter ones that it grew
  // from. They invalidate the spans of all those handles, so no other thread may hold one.
  static void Insert(AnyValue& sequence, size_t position, Tensor tensor);
  static void Erase(AnyValue& sequence, size_t position);

 private:
  // Leaves the handle with a vector that it alone holds, and that has only its own tensors.
  static void Unshare(AnyValue& sequence);
};

}  // namespace lanewise

#endif  // LANEWISE_CORE_ANY_VALUE_INTERNALS_H_
