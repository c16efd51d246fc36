// Calls between C++ and Python that a daemon thread may be in at exit; see thread_exit.h.
#ifndef LANEWISE_PYTHON_NATIVE_CALLS_H_
#define LANEWISE_PYTHON_NATIVE_CALLS_H_

#include <nanobind/nanobind.h>

#include <string>
#include <type_traits>

#include "python/native/thread_exit.h"

namespace lanewise::python {

// `call` uses Python's C interface, and returns a new reference or null with an error set.
template <class Call>
nanobind::object CallPython(const Call& call) {
  auto* result = HangOnThreadExit(call);
  if (result == nullptr) throw nanobind::python_error();
  return nanobind::steal(reinterpret_cast<PyObject*>(result));
}

inline bool HasAttribute(nanobind::handle value, const char* name) {
  return HangOnThreadExit([&] { return PyObject_HasAttrString(value.ptr(), name); }) != 0;
}

// str(value).
inline std::string TextOf(nanobind::handle value) {
  const nanobind::object text = CallPython([&] { return PyObject_Str(value.ptr()); });
  const char* utf8 = PyUnicode_AsUTF8AndSize(text.ptr(), nullptr);
  if (utf8 == nullptr) throw nanobind::python_error();
  return utf8;
}

// The name of a Python class, without its module.
inline std::string NameOfType(void* type) {
  return TextOf(CallPython([&] { return PyType_GetName(static_cast<PyTypeObject*>(type)); }));
}

inline nanobind::object ImportFrom(const char* module, const char* name) {
  const nanobind::object imported = CallPython([&] { return PyImport_ImportModule(module); });
  return CallPython([&] { return PyObject_GetAttrString(imported.ptr(), name); });
}

// Guarded<function>::Call is what to bind, for a function or method that makes Python objects.
// Making one can start the garbage collector, and so run Python code where no call shows it.
template <auto kFunction>
struct Guarded;

template <class Result, class... Arguments, Result (*kFunction)(Arguments...)>
struct Guarded<kFunction> {
  static Result Call(Arguments... arguments) {
    if constexpr (std::is_void_v<Result>) {
      HangOnThreadExit([&] { return kFunction(arguments...), true; });
    } else {
      return HangOnThreadExit([&] { return kFunction(arguments...); });
    }
  }
};

template <class Result, class Self, class... Arguments, Result (Self::*kMethod)(Arguments...)>
struct Guarded<kMethod> {
  static Result Call(Self& self, Arguments... arguments) {
    return HangOnThreadExit([&] { return (self.*kMethod)(arguments...); });
  }
};

}  // namespace lanewise::python

#endif  // LANEWISE_PYTHON_NATIVE_CALLS_H_
