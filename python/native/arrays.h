// Converts between Python's arrays and Tensors. NumPy's own C interface is used, since going
// through DLPack would cost more than a small model's whole run.
#ifndef LANEWISE_PYTHON_NATIVE_ARRAYS_H_
#define LANEWISE_PYTHON_NATIVE_ARRAYS_H_

#include <nanobind/nanobind.h>

#include "lanewise/strided_view.h"
#include "lanewise/tensor.h"

namespace lanewise::python {

namespace nb = nanobind;

void ImportNumpy();

nb::object DtypeOf(ElementType type);
// `dtype` is anything that numpy.dtype takes. Throws TypeError if lanewise lacks the type.
ElementType TypeOfDtype(nb::handle dtype);

// A NumPy array on the memory of an array or a DLPack object. Other values are converted, to `type`
// if that is defined.
nb::object AsArray(nb::handle value, ElementType type);

// Views an array's memory if it is dense, aligned and in native order, and else a copy of it.
// Elements of under 8 bits are packed into a copy. `owner` is set to what must outlive the tensor.
// Bools with bytes above 1 are copied too, unless the caller `takes_any_byte`.
Tensor BorrowInput(nb::handle value, ElementType type, nb::object& owner,
                   bool takes_any_byte = false);
// Like BorrowInput, for an array that will be overwritten. Once the tensor is written, FinishOutput
// makes sure that `owner` holds its elements.
Tensor BorrowOutput(nb::handle value, nb::object& owner);
void FinishOutput(const Tensor& tensor, nb::handle owner);

// BorrowInput and BorrowOutput for a caller that takes strides, so that fewer arrays are copied. It
// must outlive the view that it gives.
class BorrowedView {
 public:
  StridedView OfInput(nb::handle value);
  StridedView OfOutput(nb::handle value);
  // The array that holds an output's elements, once they are written.
  nb::object Finished() const;

 private:
  nb::object owner_;
  Tensor dense_;
};

// An array that shares the tensor's memory and keeps it alive, or a copy if it is small or packed.
nb::object ToArray(Tensor& tensor);

}  // namespace lanewise::python

#endif  // LANEWISE_PYTHON_NATIVE_ARRAYS_H_
