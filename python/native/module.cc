// lanewise._native. The package's Python modules build the public interface on it.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "lanewise/error.h"
#include "lanewise/options.h"
#include "lanewise/version.h"
#include "python/native/arrays.h"
#include "python/native/bindings.h"
#include "python/native/calls.h"

namespace lanewise::python {
namespace {

void TranslateError(const std::exception_ptr& thrown, void*) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::object type =
        ImportFrom("lanewise.errors", "BY_CODE")[nb::int_(static_cast<int>(error.code()))];
    const nb::str message = ToStr(error.what());
    HangOnThreadExit([&] { return PyErr_SetObject(type.ptr(), message.ptr()), true; });
  }
}

void MakeOptions(Options* options, std::optional<int64_t> threads,
                 const std::optional<std::string>& isa, bool optimize, bool flush_to_zero,
                 std::optional<int64_t> memory_limit, bool winograd, bool confine_external_data,
                 bool cpu_features, const std::optional<std::string>& precision) {
  if (threads.value_or(0) < 0)
    throw Error(ErrorCode::kInvalidArgument, "threads must not be negative");
  if (memory_limit.value_or(0) < 0)
    throw Error(ErrorCode::kInvalidArgument, "memory_limit must not be negative");
  new (options)
      Options{.isa = isa ? std::optional(ParseIsa(*isa)) : std::nullopt,
              .threads = static_cast<size_t>(threads.value_or(0)),
              .flush_to_zero = flush_to_zero,
              .optimize = optimize,
              .memory_limit = static_cast<size_t>(memory_limit.value_or(0)),
              .winograd = winograd,
              .confine_external_data = confine_external_data,
              .cpu_features = cpu_features,
              .precision = precision ? std::optional(ParsePrecision(*precision)) : std::nullopt};
}

std::vector<std::string> AvailableIsaNames() {
  std::vector<std::string> names;
  for (const Isa isa : AvailableIsas()) names.push_back(ToString(isa));
  return names;
}

void Bind(nb::module_& module) {
  using namespace nb::literals;  // NOLINT(google-build-using-namespace)
  ImportNumpy();
  // nanobind would report the package's cached operators and Context as leaks at exit.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(TranslateError);
  module.attr("version") = Version();
  module.attr("newest_opset") = kNewestOnnxOpset;
  module.def("available_isas", AvailableIsaNames);
  module.def("cpu_name", CpuName);
  module.def("default_precision", [] { return ToString(DefaultPrecision()); });
  module.def("type_code", [](nb::handle dtype) { return static_cast<int>(TypeOfDtype(dtype)); });
  module.def("type_name", [](int code) { return ToString(ElementType{code}); });
  module.def("type_bits", [](int code) { return ElementBits(ElementType{code}); });
  module.def("as_array", [](nb::handle value, int code) {
    return Guarded<AsArray>::Call(value, ElementType{code});
  });
  nb::class_<Options>(module, "Options")
      .def("__init__", MakeOptions, "threads"_a.none(), "isa"_a.none(), "optimize"_a,
           "flush_to_zero"_a, "memory_limit"_a = nb::none(), "winograd"_a = true,
           "confine_external_data"_a = false, "cpu_features"_a = true, "precision"_a = nb::none());
  BindGraph(module);
  BindOperator(module);
  BindSession(module);
  BindCheck(module);
}

}  // namespace
}  // namespace lanewise::python

NB_MODULE(_native, module) { lanewise::python::Bind(module); }
