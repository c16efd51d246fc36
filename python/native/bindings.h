#ifndef LANEWISE_PYTHON_NATIVE_BINDINGS_H_
#define LANEWISE_PYTHON_NATIVE_BINDINGS_H_

#include <nanobind/nanobind.h>

#include <span>
#include <string_view>

#include "lanewise/value_info.h"

namespace lanewise::python {

// A model's names need not be UTF-8. Other bytes become surrogates, as in os.fsdecode, so that
// distinct names stay distinct.
inline nanobind::str ToStr(std::string_view text) {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the size follows.
  PyObject* decoded = PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "surrogateescape");
  return nanobind::steal<nanobind::str>(decoded);
}

// (name, kind, type code, dims or None) for each, with each dimension a number, a symbol or None.
nanobind::list Describe(std::span<const ValueInfo> infos);

void BindCheck(nanobind::module_& module);
void BindGraph(nanobind::module_& module);
void BindOperator(nanobind::module_& module);
void BindSession(nanobind::module_& module);

}  // namespace lanewise::python

#endif  // LANEWISE_PYTHON_NATIVE_BINDINGS_H_
