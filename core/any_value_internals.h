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
};

}  // namespace lanewise

#endif  // LANEWISE_CORE_ANY_VALUE_INTERNALS_H_
