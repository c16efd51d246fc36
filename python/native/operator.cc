#include "lanewise/operator.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "lanewise/opset.h"
#include "python/native/arrays.h"
#include "python/native/bindings.h"
#include "python/native/calls.h"
#include "python/native/gil.h"

namespace lanewise::python {
namespace {

std::vector<const OperatorDeclaration*> Declarations() {
  std::vector<const OperatorDeclaration*> all;
  for (const OpsetDeclaration* opset : {&kOnnxV1Opset, &kExtensionOpset, &kStandardOpset}) {
    for (const OperatorDeclaration& op : opset->ops) all.push_back(&op);
  }
  return all;
}

Attribute ToAttribute(const std::string& name, nb::handle value) {
  if (nb::isinstance<nb::str>(value)) return nb::cast<std::string>(value);
  if (nb::isinstance<nb::float_>(value)) return nb::cast<float>(value);
  if (int64_t whole = 0; PyLong_Check(value.ptr()) && nb::try_cast(value, whole)) return whole;
  if (!nb::isinstance<nb::tuple>(value)) {
    nb::object owner;
    return BorrowInput(value, ElementType::kUndefined, owner).Clone();
  }
  if (std::vector<int64_t> wholes; nb::try_cast(value, wholes, false)) return wholes;
  if (std::vector<float> reals; nb::try_cast(value, reals)) return reals;
  if (std::vector<std::string> texts; nb::try_cast(value, texts)) return texts;
  throw nb::type_error(
      ("the attribute '" + name + "' must hold only numbers or only strings").c_str());
}

class PythonOperator {
 public:
  PythonOperator(const Context& context, const std::string& name, const std::vector<int>& codes,
                 const nb::dict& attributes, size_t output_count)
      : op_(context, name, ToTypes(codes), ToAttributes(attributes), output_count) {}

  // Returns the results. If `into` has arrays, they are written and returned, except that a dense
  // copy stands in for a strided one, and the caller must copy it back.
  nb::list Run(const nb::tuple& values, const nb::tuple& into) {
    std::vector<nb::object> owners(values.size() + into.size());
    std::vector<Tensor> inputs(values.size());
    std::vector<const Tensor*> pointers;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!values[i].is_none())
        inputs[i] = BorrowInput(values[i], ElementType::kUndefined, owners[i]);
      pointers.push_back(&inputs[i]);
    }
    std::vector<Tensor> outputs(!into.empty() ? into.size() : op_.output_types().size());
    for (size_t i = 0; i < into.size(); ++i)
      outputs[i] = BorrowOutput(into[i], owners[values.size() + i]);
    Gil gil;
    gil_policy_.Run(gil, inputs, outputs, [&] { op_.Run(pointers, outputs); });
    for (size_t i = 0; i < into.size(); ++i) FinishOutput(outputs[i], owners[values.size() + i]);
    nb::list results;
    for (size_t i = 0; i < outputs.size(); ++i)
      results.append(!into.empty() ? owners[values.size() + i] : ToArray(outputs[i]));
    return results;
  }

 private:
  static std::vector<ElementType> ToTypes(const std::vector<int>& codes) {
    std::vector<ElementType> types;
    for (const int code : codes) types.push_back(ElementType{code});
    return types;
  }

  static Attributes ToAttributes(const nb::dict& given) {
    Attributes attributes;
    for (const auto [key, value] : given) {
      const auto name = nb::cast<std::string>(key);
      attributes.emplace(name, ToAttribute(name, value));
    }
    return attributes;
  }

  Operator op_;
  GilPolicy gil_policy_;
};

// The type codes that input `position` of the operator may have, given the `codes` of all its
// inputs. A code of 0 means that an input's type is not known yet.
std::vector<int> AllowedTypes(const std::string& name, const std::vector<int>& codes,
                              size_t position) {
  const std::vector<const OperatorDeclaration*> all = Declarations();
  const OperatorDeclaration& op = **std::ranges::find(all, name, &OperatorDeclaration::name);
  TypeSet allowed = kStorableTypes;
  for (const TypeRelation& relation : op.relations) {
    if (relation.kind != TypeRelation::Kind::kSameElementType ||
        !relation.ports.has_input(position))
      continue;
    allowed = allowed & (relation.types.empty() ? op.types.newest() : relation.types);
    for (size_t i = 0; i < codes.size(); ++i) {
      if (codes[i] != 0 && relation.ports.has_input(i))
        allowed = allowed & TypeSet{ElementType{codes[i]}};
    }
  }
  std::vector<int> result;
  for (const ElementType type : allowed.members()) result.push_back(static_cast<int>(type));
  return result;
}

}  // namespace

void BindOperator(nb::module_& module) {
  nb::class_<Context>(module, "Context")
      .def(nb::init<const Options&>())
      .def("trim", &Context::trim);
  nb::class_<PythonOperator>(module, "Operator")
      .def(nb::init<const Context&, const std::string&, const std::vector<int>&, const nb::dict&,
                    size_t>())
      .def("run", Guarded<&PythonOperator::Run>::Call);
  module.def("allowed_types", AllowedTypes);
  module.def("operators", [] {
    nb::dict most_outputs;
    for (const OperatorDeclaration* op : Declarations())
      most_outputs[ToStr(op->name)] = op->outputs.max;
    return most_outputs;
  });
}

}  // namespace lanewise::python
