#include "python/native/attributes.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "lanewise/graph_builder.h"
#include "python/native/arrays.h"

namespace lanewise::python {
namespace {

Attribute ToAttribute(const std::string& name, nb::handle value) {
  if (nb::isinstance<nb::str>(value)) return nb::cast<std::string>(value);
  if (nb::isinstance<nb::float_>(value)) return nb::cast<float>(value);
  if (int64_t whole = 0; PyLong_Check(value.ptr()) && nb::try_cast(value, whole)) return whole;
  if (nb::isinstance<GraphBuilder>(value))
    return nb::cast<const GraphBuilder&>(value).AsAttribute();
  if (!nb::isinstance<nb::tuple>(value)) return ToConstant(value);
  if (std::vector<int64_t> wholes; nb::try_cast(value, wholes, false)) return wholes;
  if (std::vector<float> reals; nb::try_cast(value, reals)) return reals;
  if (std::vector<std::string> texts; nb::try_cast(value, texts)) return texts;
  throw nb::type_error(
      ("the attribute '" + name + "' must hold only numbers or only strings").c_str());
}

}  // namespace

Attributes ToAttributes(const nb::dict& given) {
  Attributes attributes;
  for (const auto [key, value] : given) {
    const auto name = nb::cast<std::string>(key);
    attributes.emplace(name, ToAttribute(name, value));
  }
  return attributes;
}

Tensor ToConstant(nb::handle value) {
  nb::object owner;
  return BorrowInput(value, ElementType::kUndefined, owner).Clone();
}

}  // namespace lanewise::python
