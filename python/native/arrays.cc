#include "python/native/arrays.h"

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#include <nanobind/ndarray.h>
#include <numpy/arrayobject.h>

#include <array>
#include <cstring>

#include "python/native/calls.h"

namespace lanewise::python {
namespace {

using enum ElementType;

struct TypeNames {
  ElementType type;
  int numpy;
  char kind;
  nb::dlpack::dtype_code dlpack;
};

using Code = nb::dlpack::dtype_code;
constexpr TypeNames kTypes[] = {
    {kFloat32, NPY_FLOAT32, 'f', Code::Float},   {kInt64, NPY_INT64, 'i', Code::Int},
    {kFloat64, NPY_FLOAT64, 'f', Code::Float},   {kFloat16, NPY_FLOAT16, 'f', Code::Float},
    {kInt32, NPY_INT32, 'i', Code::Int},         {kBool, NPY_BOOL, 'b', Code::Bool},
    {kInt8, NPY_INT8, 'i', Code::Int},           {kInt16, NPY_INT16, 'i', Code::Int},
    {kUint8, NPY_UINT8, 'u', Code::UInt},        {kUint16, NPY_UINT16, 'u', Code::UInt},
    {kUint32, NPY_UINT32, 'u', Code::UInt},      {kUint64, NPY_UINT64, 'u', Code::UInt},
    {kBFloat16, NPY_NOTYPE, '\0', Code::Bfloat},
};

template <typename T>
nb::object Own(T* object) {
  if (object == nullptr) throw nb::python_error();
  return nb::steal(reinterpret_cast<PyObject*>(object));
}

PyArrayObject* Raw(nb::handle array) { return reinterpret_cast<PyArrayObject*>(array.ptr()); }

// NumPy's constructors take over a reference to the type.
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
  if (descr->type_num < NPY_USERDEF) {
    for (const TypeNames& names : kTypes) {
      if (names.kind == descr->kind &&
          std::cmp_equal(ElementSize(names.type), PyDataType_ELSIZE(descr)))
        return names.type;
    }
  }
  const std::string name = TextOf(reinterpret_cast<PyObject*>(descr));
  if (name == "bfloat16") return kBFloat16;
  throw nb::type_error(("the dtype " + name + " is not supported").c_str());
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
  for (const TypeNames& names : kTypes) {
    const size_t size = ElementSize(names.type);
    if (source.dtype() !=
        nb::dlpack::dtype{static_cast<uint8_t>(names.dlpack), static_cast<uint8_t>(8 * size), 1})
      continue;
    const Shape shape(std::span(source.shape_ptr(), source.ndim()));
    std::array<npy_intp, kMaxRank> strides{};
    for (size_t axis = 0; axis < shape.rank(); ++axis)
      strides[axis] = source.stride(axis) * static_cast<npy_intp>(size);
    return ViewOf(names.type, shape.dims(), strides.data(), source.data(), writable.is_valid(),
                  source);
  }
  throw nb::type_error("the DLPack tensor's type is not supported");
}

// NumPy takes any byte but 0 for True, as in a view of other data. The kernels know only 1.
bool HasStrayBools(PyArrayObject* array) {
  const auto* bytes = static_cast<const char*>(PyArray_DATA(array));
  const auto count = static_cast<size_t>(PyArray_SIZE(array));
  uint64_t all = 0;
  size_t i = 0;
  for (uint64_t word = 0; i + sizeof(word) <= count; i += sizeof(word), all |= word)
    std::memcpy(&word, bytes + i, sizeof(word));
  for (; i < count; ++i) all |= static_cast<uint8_t>(bytes[i]);
  return (all & ~uint64_t{0x0101'0101'0101'0101}) != 0;
}

// Refuses to lose anything but a float's precision.
nb::object FromPythonValues(nb::handle value, ElementType type) {
  nb::object natural = CallPython([&] { return PyArray_FROM_O(value.ptr()); });
  if (type == kUndefined || PyArray_IsScalar(value.ptr(), Generic)) return natural;
  const ElementType found = TypeOfDescr(PyArray_DESCR(Raw(natural)));
  const bool fits = kFloatTypes.contains(type) || PyArray_SIZE(Raw(natural)) == 0 ||
                    (type != kBool && !kFloatTypes.contains(found));
  return fits ? Converted(value, type, 0) : natural;
}

Tensor BorrowDense(nb::object given, nb::object& owner) {
  owner = std::move(given);
  const ElementType found = TypeOfDescr(PyArray_DESCR(Raw(owner)));
  if (!PyArray_ISCARRAY_RO(Raw(owner))) owner = Converted(owner, found, NPY_ARRAY_CARRAY_RO);

  PyArrayObject* array = Raw(owner);
  const Shape shape(
      std::span<const int64_t>(PyArray_DIMS(array), static_cast<size_t>(PyArray_NDIM(array))));
  const size_t bytes = static_cast<size_t>(shape.element_count()) * ElementSize(found);
  if (PyArray_ISWRITEABLE(array)) return Tensor::Borrow(found, shape, PyArray_DATA(array), bytes);
  return Tensor::Borrow(found, shape, static_cast<const void*>(PyArray_DATA(array)), bytes);
}

}  // namespace

void ImportNumpy() {
  if (PyArray_ImportNumPyAPI() != 0) throw nb::python_error();
}

nb::object DtypeOf(ElementType type) {
  for (const TypeNames& names : kTypes) {
    if (names.type == type && type != kBFloat16) return Own(PyArray_DescrFromType(names.numpy));
  }
  return ToDescr(ImportFrom("ml_dtypes", "bfloat16"));
}

ElementType TypeOfDtype(nb::handle dtype) {
  return TypeOfDescr(reinterpret_cast<PyArray_Descr*>(ToDescr(dtype).ptr()));
}

nb::object AsArray(nb::handle value, ElementType type) {
  if (PyArray_Check(value.ptr())) return nb::borrow(value);
  if (HasAttribute(value, "__dlpack__") && !PyArray_IsScalar(value.ptr(), Generic))
    return FromDlpack(value);
  return FromPythonValues(value, HasAttribute(value, "__array__") ? kUndefined : type);
}

Tensor BorrowInput(nb::handle value, ElementType type, nb::object& owner) {
  Tensor tensor = BorrowDense(AsArray(value, type), owner);
  if (tensor.type() != kBool || !HasStrayBools(Raw(owner))) return tensor;
  const nb::object bytes = Own(PyArray_View(Raw(owner), NewDescr(kUint8), nullptr));
  return BorrowDense(Converted(bytes, kBool, NPY_ARRAY_FORCECAST), owner);
}

Tensor BorrowOutput(nb::handle value, nb::object& owner) {
  return BorrowDense(AsArray(value, kUndefined), owner);
}

nb::object ToArray(Tensor& tensor) {
  // Copying this much is quicker than making an owner.
  constexpr size_t kMostCopied = 1024;
  if (tensor.byte_size() > kMostCopied)
    return ViewOf(tensor.type(), tensor.shape().dims(), nullptr, tensor.data(), true, tensor);
  nb::object array = Own(PyArray_SimpleNewFromDescr(
      static_cast<int>(tensor.rank()), tensor.shape().begin(), NewDescr(tensor.type())));
  std::memcpy(PyArray_DATA(Raw(array)), tensor.data(), tensor.byte_size());
  return array;
}

}  // namespace lanewise::python
