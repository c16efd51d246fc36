#include "python/native/arrays.h"

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#include <nanobind/ndarray.h>
#include <numpy/arrayobject.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>
#include <stdexcept>

#include "python/native/calls.h"
#include "python/native/packing.h"

namespace lanewise::python {
namespace {

using enum ElementType;

using detail::kTypeTable;
using detail::TypeClass;

const detail::TypeRow& RowOf(ElementType type) { return kTypeTable[static_cast<size_t>(type)]; }

// Unlike kFloatTypes, this includes the narrow floats.
bool IsAnyFloat(ElementType type) {
  return RowOf(type).name.find("float") != std::string_view::npos;
}

// The first type that a Tensor can hold and that `matches`, or kUndefined.
template <class Matches>
ElementType FindType(const Matches& matches) {
  for (int32_t code = 0; code < std::ssize(kTypeTable); ++code) {
    if (kTypeTable[code].bits != 0 && matches(ElementType{code})) return ElementType{code};
  }
  return kUndefined;
}

// NumPy's dtype.kind, or 0 for a type that NumPy lacks.
char NumpyKind(ElementType type) {
  const detail::TypeRow& row = RowOf(type);
  if (!row.ml_dtypes_name.empty()) return '\0';
  if (row.type_class == TypeClass::kFloat) return 'f';
  if (row.type_class == TypeClass::kBool) return 'b';
  return row.type_class == TypeClass::kSigned ? 'i' : 'u';
}

// Absent for the types of under 8 bits, which exporters lay out in different ways.
std::optional<nb::dlpack::dtype_code> DlpackCode(ElementType type) {
  using Code = nb::dlpack::dtype_code;
  constexpr std::pair<ElementType, Code> kOwnCodes[] = {
      {kBFloat16, Code::Bfloat},
      {kFloat8E4M3FN, Code::Float8_E4M3FN},
      {kFloat8E4M3FNUZ, Code::Float8_E4M3FNUZ},
      {kFloat8E5M2, Code::Float8_E5M2},
      {kFloat8E5M2FNUZ, Code::Float8_E5M2FNUZ},
      {kFloat8E8M0, Code::Float8_E8M0FNU},
      {kBool, Code::Bool},
  };
  for (const auto& [own, code] : kOwnCodes) {
    if (own == type) return code;
  }
  if (kFloatTypes.contains(type)) return Code::Float;
  if (kSignedTypes.contains(type)) return Code::Int;
  if (kUnsignedTypes.contains(type)) return Code::UInt;
  return std::nullopt;
}

template <typename T>
nb::object Own(T* object) {
  if (object == nullptr) throw nb::python_error();
  return nb::steal(reinterpret_cast<PyObject*>(object));
}

PyArrayObject* Raw(nb::handle array) { return reinterpret_cast<PyArrayObject*>(array.ptr()); }

// A new reference, since NumPy's constructors steal the one that they are given.
PyArray_Descr* NewDescr(ElementType type) {
  return reinterpret_cast<PyArray_Descr*>(DtypeOf(type).release().ptr());
}

// An array of `type` that meets NumPy's `requirements`: `value` itself if it does, or else a copy.
nb::object Converted(nb::handle value, ElementType type, int requirements) {
  PyArray_Descr* descr = NewDescr(type);
  return CallPython(
      [&] { return PyArray_FromAny(value.ptr(), descr, 0, 0, requirements, nullptr); });
}

nb::object ToDescr(nb::handle dtype) {
  return CallPython([&] {
    PyArray_Descr* descr = nullptr;
    PyArray_DescrConverter(dtype.ptr(), &descr);
    return descr;
  });
}

ElementType TypeOfDescr(PyArray_Descr* descr) {
  ElementType found = kUndefined;
  if (descr->type_num < NPY_USERDEF) {
    found = FindType([&](ElementType type) {
      return std::cmp_equal(ElementSize(type), PyDataType_ELSIZE(descr)) &&
             NumpyKind(type) == descr->kind;
    });
  } else {
    const std::string name = NameOfType(descr->typeobj);
    found = FindType([&](ElementType type) { return RowOf(type).ml_dtypes_name == name; });
  }
  if (found != kUndefined) return found;
  throw nb::type_error(
      ("the dtype " + TextOf(reinterpret_cast<PyObject*>(descr)) + " is not supported").c_str());
}

template <typename Owned>
nb::object ViewOf(ElementType type, std::span<const int64_t> dims, const npy_intp* strides,
                  const void* data, bool writable, Owned owned) {
  const nb::capsule owner(new Owned(std::move(owned)),
                          [](void* kept) noexcept { delete static_cast<Owned*>(kept); });
  nb::object array = Own(PyArray_NewFromDescr(
      &PyArray_Type, NewDescr(type), static_cast<int>(dims.size()), dims.data(), strides,
      const_cast<void*>(data), writable ? NPY_ARRAY_WRITEABLE : 0, nullptr));
  PyArray_SetBaseObject(Raw(array), owner.inc_ref().ptr());
  return array;
}

// The capsule that `value` exports. nanobind would ask for it too, but from a noexcept function
// (see thread_exit.h). If the exporter refuses, returns `value`, for which nanobind has other ways.
nb::object ExportDlpack(nb::handle value) {
  const nb::object method =
      CallPython([&] { return PyObject_GetAttrString(value.ptr(), "__dlpack__"); });
  const nb::tuple no_arguments;
  const nb::object version = Own(Py_BuildValue("{s(ii)}", "max_version", 1, 1));
  // Older exporters take no max_version.
  for (PyObject* keywords : {version.ptr(), static_cast<PyObject*>(nullptr)}) {
    PyObject* capsule =
        HangOnThreadExit([&] { return PyObject_Call(method.ptr(), no_arguments.ptr(), keywords); });
    if (capsule != nullptr) return nb::steal(capsule);
    PyErr_Clear();
  }
  return nb::borrow(value);
}

// numpy.from_dlpack would do, but it lacks the types of ml_dtypes.
nb::object FromDlpack(nb::handle value) {
  const nb::object exported = ExportDlpack(value);
  nb::ndarray<nb::device::cpu> writable;
  nb::ndarray<nb::ro, nb::device::cpu> source;
  if (nb::try_cast(exported, writable, false)) {
    source = decltype(source)(writable);
  } else if (!nb::try_cast(exported, source, false)) {
    // The exporter's own refusal says more than ours, as for a tensor that requires a gradient.
    CallPython([&] { return PyObject_CallMethod(value.ptr(), "__dlpack__", nullptr); });
    throw nb::type_error("the DLPack tensor is not in the CPU's memory");
  }
  const ElementType found = FindType([&](ElementType type) {
    const auto code = DlpackCode(type);
    return code &&
           source.dtype() == nb::dlpack::dtype{static_cast<uint8_t>(*code), RowOf(type).bits, 1};
  });
  if (found == kUndefined) throw nb::type_error("the DLPack tensor's type is not supported");
  const Shape shape(std::span(source.shape_ptr(), source.ndim()));
  std::array<npy_intp, kMaxRank> strides{};
  for (size_t axis = 0; axis < shape.rank(); ++axis)
    strides[axis] = source.stride(axis) * static_cast<npy_intp>(ElementSize(found));
  return ViewOf(found, shape.dims(), strides.data(), source.data(), writable.is_valid(), source);
}

// Whether a bool array has a byte other than 0 or 1, as a view of other data may. NumPy reads such
// a byte as True, but the kernels need 1.
bool HasBytesAboveOne(PyArrayObject* array) {
  const auto* bytes = static_cast<const char*>(PyArray_DATA(array));
  const auto count = static_cast<size_t>(PyArray_SIZE(array));
  // Backwards, so that the start of the array is in the cache when the run begins.
  using Words = uint64_t __attribute__((vector_size(16)));
  std::array<Words, 4> lanes{};
  size_t left = count;
  for (; left >= sizeof(lanes); left -= sizeof(lanes)) {
#pragma GCC unroll 4
    for (size_t i = 0; i < lanes.size(); ++i) {
      Words words;
      std::memcpy(&words, bytes + left - (i + 1) * sizeof(words), sizeof(words));
      lanes[i] |= words;
    }
  }
  const Words joined = lanes[0] | lanes[1] | lanes[2] | lanes[3];
  uint64_t all = joined[0] | joined[1];
  for (size_t i = 0; i < left; ++i) all |= static_cast<uint8_t>(bytes[i]);
  return (all & ~uint64_t{0x0101'0101'0101'0101}) != 0;
}

// NumPy refuses a Python integer that its type cannot hold, but ml_dtypes would wrap it around.
void RequireInRange(nb::handle integers, ElementType narrow) {
  const int count = 1 << ElementBits(narrow);
  const int least = RowOf(narrow).name.starts_with('u') ? 0 : -count / 2;
  const nb::object wide = Converted(integers, kFloat64, NPY_ARRAY_CARRAY_RO | NPY_ARRAY_FORCECAST);
  const std::span values(static_cast<const double*>(PyArray_DATA(Raw(wide))),
                         static_cast<size_t>(PyArray_SIZE(Raw(wide))));
  if (std::ranges::any_of(values, [&](double v) { return v < least || v >= least + count; }))
    throw std::overflow_error("a Python integer is out of bounds for " + ToString(narrow));
}

// Converts numbers and lists to `type` if that loses nothing but a float's precision. Otherwise
// they keep the type that NumPy gives them, for the caller to refuse.
nb::object FromPythonValues(nb::handle value, ElementType type) {
  nb::object natural = CallPython([&] { return PyArray_FROM_O(value.ptr()); });
  if (type == kUndefined || PyArray_IsScalar(value.ptr(), Generic)) return natural;
  const ElementType found = TypeOfDescr(PyArray_DESCR(Raw(natural)));
  const bool fits =
      IsAnyFloat(type) || PyArray_SIZE(Raw(natural)) == 0 || (type != kBool && !IsAnyFloat(found));
  if (!fits) return natural;
  if (kNarrowTypes.contains(type) && !IsAnyFloat(type)) RequireInRange(natural, type);
  return Converted(value, type, 0);
}

// For a packed type, the result is new memory with no elements in it yet.
Tensor BorrowDense(nb::object given, nb::object& owner) {
  owner = std::move(given);
  const ElementType found = TypeOfDescr(PyArray_DESCR(Raw(owner)));
  if (!PyArray_ISCARRAY_RO(Raw(owner))) owner = Converted(owner, found, NPY_ARRAY_CARRAY_RO);

  PyArrayObject* array = Raw(owner);
  const Shape shape(
      std::span<const int64_t>(PyArray_DIMS(array), static_cast<size_t>(PyArray_NDIM(array))));
  if (IsPacked(found)) return {found, shape};
  const size_t bytes = static_cast<size_t>(shape.element_count()) * ElementSize(found);
  if (PyArray_ISWRITEABLE(array)) return Tensor::Borrow(found, shape, PyArray_DATA(array), bytes);
  return Tensor::Borrow(found, shape, static_cast<const void*>(PyArray_DATA(array)), bytes);
}

// Undefined if the array is dense, or if no view can describe it.
StridedView ViewUnlessDense(PyArrayObject* array) {
  if (PyArray_IS_C_CONTIGUOUS(array) || !PyArray_ISBEHAVED_RO(array)) return {};
  const ElementType type = TypeOfDescr(PyArray_DESCR(array));
  const Shape shape(
      std::span<const int64_t>(PyArray_DIMS(array), static_cast<size_t>(PyArray_NDIM(array))));
  std::array<int64_t, kMaxRank> strides{};
  for (size_t axis = 0; axis < shape.rank(); ++axis) {
    const npy_intp bytes = PyArray_STRIDES(array)[axis];
    if (IsPacked(type) || bytes % PyArray_ITEMSIZE(array) != 0) return {};
    strides[axis] = bytes / PyArray_ITEMSIZE(array);
  }
  const std::span<const int64_t> steps(strides.data(), shape.rank());
  if (PyArray_ISWRITEABLE(array)) return {type, shape, steps, PyArray_DATA(array)};
  return {type, shape, steps, static_cast<const void*>(PyArray_DATA(array))};
}

}  // namespace

void ImportNumpy() {
  if (PyArray_ImportNumPyAPI() != 0) throw nb::python_error();
}

nb::object DtypeOf(ElementType type) {
  // Guarded by the GIL, and never released: a destructor would run after Python has shut down.
  static std::array<PyObject*, kElementTypeLimit> known{};
  PyObject*& dtype = known.at(static_cast<size_t>(type));
  if (dtype == nullptr) {
    const detail::TypeRow& row = RowOf(type);
    const bool in_numpy = row.ml_dtypes_name.empty();
    const std::string name(in_numpy ? row.name : row.ml_dtypes_name);
    dtype = ToDescr(ImportFrom(in_numpy ? "numpy" : "ml_dtypes", name.c_str())).release().ptr();
  }
  return nb::borrow(dtype);
}

ElementType TypeOfDtype(nb::handle dtype) {
  return TypeOfDescr(reinterpret_cast<PyArray_Descr*>(ToDescr(dtype).ptr()));
}

nb::object AsArray(nb::handle value, ElementType type) {
  if (PyArray_Check(value.ptr())) return nb::borrow(value);
  // An OrtValue wraps an array, whose type may be one that NumPy cannot export by DLPack.
  if (HasAttribute(value, "__dlpack__") && !PyArray_IsScalar(value.ptr(), Generic) &&
      !HasAttribute(value, "ortvalue_from_numpy"))
    return FromDlpack(value);
  return FromPythonValues(value, HasAttribute(value, "__array__") ? kUndefined : type);
}

Tensor BorrowInput(nb::handle value, ElementType type, nb::object& owner, bool takes_any_byte) {
  Tensor tensor = BorrowDense(AsArray(value, type), owner);
  if (IsPacked(tensor.type())) Pack(static_cast<const uint8_t*>(PyArray_DATA(Raw(owner))), tensor);
  if (tensor.type() != kBool || takes_any_byte || !HasBytesAboveOne(Raw(owner))) return tensor;
  const nb::object bytes = Own(PyArray_View(Raw(owner), NewDescr(kUint8), nullptr));
  return BorrowDense(Converted(bytes, kBool, NPY_ARRAY_FORCECAST), owner);
}

Tensor BorrowOutput(nb::handle value, nb::object& owner) {
  return BorrowDense(AsArray(value, kUndefined), owner);
}

void FinishOutput(const Tensor& tensor, nb::handle owner) {
  if (!IsPacked(tensor.type())) return;
  if (PyArray_FailUnlessWriteable(Raw(owner), "out") != 0) throw nb::python_error();
  Unpack(tensor, static_cast<uint8_t*>(PyArray_DATA(Raw(owner))));
}

StridedView BorrowedView::OfInput(nb::handle value) {
  const nb::object array = owner_ = AsArray(value, kUndefined);
  // The bytes of bools are checked in a dense copy.
  if (const StridedView view = ViewUnlessDense(Raw(array)); view.defined() && view.type() != kBool)
    return view;
  return dense_ = BorrowInput(array, kUndefined, owner_);
}

StridedView BorrowedView::OfOutput(nb::handle value) {
  const nb::object array = owner_ = AsArray(value, kUndefined);
  if (const StridedView view = ViewUnlessDense(Raw(array)); view.defined()) return view;
  return dense_ = BorrowOutput(array, owner_);
}

nb::object BorrowedView::Finished() const {
  if (dense_.defined()) FinishOutput(dense_, owner_);
  return owner_;
}

nb::object ToArray(Tensor& tensor) {
  // Copying this many bytes is quicker than making a capsule to own the tensor.
  constexpr size_t kMostCopied = 1024;
  if (tensor.byte_size() > kMostCopied && !IsPacked(tensor.type()))
    return ViewOf(tensor.type(), tensor.shape().dims(), nullptr, tensor.data(), true, tensor);
  nb::object array = Own(PyArray_SimpleNewFromDescr(
      static_cast<int>(tensor.rank()), tensor.shape().begin(), NewDescr(tensor.type())));
  if (IsPacked(tensor.type())) {
    Unpack(tensor, static_cast<uint8_t*>(PyArray_DATA(Raw(array))));
  } else {
    std::memcpy(PyArray_DATA(Raw(array)), tensor.data(), tensor.byte_size());
  }
  return array;
}

}  // namespace lanewise::python
