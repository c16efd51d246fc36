// Where a model comes from, as the package's Python modules pass it.
#ifndef LANEWISE_PYTHON_NATIVE_SOURCES_H_
#define LANEWISE_PYTHON_NATIVE_SOURCES_H_

#include <nanobind/nanobind.h>

#include "lanewise/session.h"
#include "python/native/gil.h"

namespace lanewise::python {

// Returns use(source), without the GIL. `source` is a path as bytes, a native Graph, or a tuple of
// the model's bytes, a folder as bytes, and a dict of external files.
template <class Use>
auto WithSource(nanobind::handle source, const Use& use) {
  namespace nb = nanobind;
  const auto view = [](nb::handle bytes) {
    const auto cast = nb::cast<nb::bytes>(bytes);
    return std::string_view(cast.c_str(), cast.size());
  };
  const auto without_gil = [&](const auto& native) {
    Gil gil;
    gil.Release();
    return use(native);
  };
  if (nb::isinstance<nb::bytes>(source)) return without_gil(std::filesystem::path(view(source)));
  // A copy, which other threads cannot add to. It shares the weights.
  if (nb::isinstance<GraphBuilder>(source)) return without_gil(nb::cast<GraphBuilder>(source));
  ModelBytes model{view(source[0]), view(source[1])};
  for (const auto [location, contents] : nb::cast<nb::dict>(source[2]))
    model.files.emplace(view(location), view(contents));
  return without_gil(model);
}

}  // namespace lanewise::python

#endif  // LANEWISE_PYTHON_NATIVE_SOURCES_H_
