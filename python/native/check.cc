// The install-time check.
#include "lanewise/opset.h"
#include "python/native/bindings.h"
#include "python/native/calls.h"
#include "python/native/sources.h"

namespace lanewise::python {
namespace {

namespace nb = nanobind;

nb::list ProblemsOf(nb::handle source) {
  const ModelReport report =
      WithSource(source, [](const auto& model) { return CpuBackend().Check(model); });
  nb::list problems;
  for (const std::string& problem : report.problems) problems.append(ToStr(problem));
  return problems;
}

}  // namespace

void BindCheck(nb::module_& module) { module.def("problems_of", Guarded<ProblemsOf>::Call); }

}  // namespace lanewise::python
