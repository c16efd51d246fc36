// What the tests of the C interface share.
#ifndef LANEWISE_TESTS_RUNTIME_C_HANDLES_H_
#define LANEWISE_TESTS_RUNTIME_C_HANDLES_H_

#include "lanewise/c_api.h"
#include "tests/support/testing.h"

namespace lanewise {

template <class T, void (*kRelease)(T*)>
struct Handle {
  Handle() = default;
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle() { kRelease(pointer); }

  T* pointer = nullptr;
};
using TensorHandle = Handle<lw_tensor, lw_tensor_release>;

inline testing::AssertionResult Reports(lw_status actual, lw_status expected,
                                        std::string_view fragment) {
  if (actual == expected &&
      std::string_view(lw_last_error()).find(fragment) != std::string_view::npos)
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << "status " << actual << ": " << lw_last_error();
}

inline Tensor View(const lw_tensor* tensor) {
  return Tensor::Borrow(ElementType{lw_tensor_type(tensor)},
                        std::span(lw_tensor_dims(tensor), lw_tensor_rank(tensor)),
                        lw_tensor_data(tensor), lw_tensor_byte_size(tensor));
}

}  // namespace lanewise

#endif  // LANEWISE_TESTS_RUNTIME_C_HANDLES_H_
