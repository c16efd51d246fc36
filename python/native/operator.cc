#include "lanewise/operator.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "lanewise/opset.h"
#include "python/native/arrays.h"
#include "python/native/attributes.h"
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

// Each is a type code, or an array that is a constant.
std::vector<OperatorSpec::Input> ToInputs(nb::handle given) {
  std::vector<OperatorSpec::Input> inputs;
  for (const nb::handle input : given) {
    PyLong_Check(input.ptr()) ? inputs.emplace_back(ElementType{nb::cast<int>(input)})
                              : inputs.emplace_back(ToConstant(input));
  }
  return inputs;
}

std::vector<int> CodesOf(const std::vector<ElementType>& types) {
  std::vector<int> codes;
  for (const ElementType type : types) codes.push_back(static_cast<int>(type));
  return codes;
}

class PythonOperator {
 public:
  explicit PythonOperator(Operator op) : op_(std::move(op)) {}

  const Operator& op() const { return op_; }

  // Returns the results. If `into` has arrays, they are written and returned, except that a copy
  // stands in for one that no view can describe, and the caller must copy it back.
  nb::list Run(const nb::tuple& values, const nb::tuple& into) {
    std::vector<BorrowedView> borrowed(values.size() + into.size());
    std::vector<StridedView> views(borrowed.size());
    for (size_t i = 0; i < views.size(); ++i) {
      if (i >= values.size()) {
        views[i] = borrowed[i].OfOutput(into[i - values.size()]);
      } else if (!values[i].is_none()) {
        views[i] = borrowed[i].OfInput(values[i]);
      }
    }
    const auto inputs = std::span<const StridedView>(views).first(values.size());
    const auto targets = std::span<const StridedView>(views).last(into.size());
    std::vector<Tensor> outputs(into.empty() ? op_.output_types().size() : 0);
    Gil gil;
    gil_policy_.Run(gil, std::span<const StridedView>(views), [&] {
      targets.empty() ? op_.RunStrided(inputs, std::span(outputs))
                      : op_.RunStrided(inputs, targets);
    });
    nb::list results;
    for (const BorrowedView& target : std::span(borrowed).last(into.size()))
      results.append(target.Finished());
    for (Tensor& output : outputs) results.append(ToArray(output));
    return results;
  }

  // Each input is an array, or a tuple that is its shape.
  nb::list Infer(const nb::tuple& inputs) {
    std::vector<nb::object> owners(inputs.size());
    std::vector<Tensor> tensors(inputs.size());
    std::vector<const Tensor*> values;
    std::vector<Shape> shapes;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const bool is_shape = nb::isinstance<nb::tuple>(inputs[i]);
      if (!is_shape) tensors[i] = BorrowInput(inputs[i], ElementType::kUndefined, owners[i]);
      shapes.push_back(is_shape ? Shape(nb::cast<std::vector<int64_t>>(inputs[i]))
                                : tensors[i].shape());
      values.push_back(&tensors[i]);
    }
    return Describe(op_.InferOutputs(shapes, values));
  }

 private:
  Operator op_;
  GilPolicy gil_policy_;
};

void FromTypes(PythonOperator* self, const Context& context, const std::string& name,
               const std::vector<int>& codes, const nb::dict& attributes, size_t output_count) {
  std::vector<ElementType> types;
  for (const int code : codes) types.push_back(ElementType{code});
  new (self) PythonOperator({context, name, types, ToAttributes(attributes), output_count});
}

// Each of `stages` is (name, inputs, attributes): the operator, and then its epilogue.
void FromStages(PythonOperator* self, const Context& context, const nb::list& stages,
                size_t output_count, int64_t opset, const std::string& domain) {
  std::vector<OperatorSpec::Step> steps;
  for (const nb::handle stage : stages) {
    steps.push_back({nb::cast<std::string>(stage[0]), ToInputs(stage[1]),
                     ToAttributes(nb::cast<nb::dict>(stage[2]))});
  }
  const OperatorSpec spec{steps[0].name,
                          steps[0].inputs,
                          steps[0].attributes,
                          {steps.begin() + 1, steps.end()},
                          output_count,
                          opset,
                          domain};
  Gil gil;
  gil.Release();
  new (self) PythonOperator({context, spec});
}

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
  return CodesOf(allowed.members());
}

}  // namespace

void BindOperator(nb::module_& module) {
  nb::class_<Context>(module, "Context")
      .def(nb::init<const Options&>())
      .def("trim", &Context::trim, "Give idle memory back to the system.")
      .def_prop_ro("isa", [](const Context& self) { return ToString(self.isa()); })
      .def_prop_ro("precision", [](const Context& self) { return ToString(self.precision()); })
      .def_prop_ro("threads", &Context::threads)
      .def_prop_ro("memory_bytes", &Context::memory_bytes);
  using Self = const PythonOperator&;
  nb::class_<PythonOperator>(module, "Operator")
      .def("__init__", Guarded<FromTypes>::Call)
      .def("__init__", Guarded<FromStages>::Call)
      .def("run", Guarded<&PythonOperator::Run>::Call)
      .def("infer", Guarded<&PythonOperator::Infer>::Call)
      .def("input_codes", [](Self self) { return CodesOf(self.op().input_types()); })
      .def("output_codes", [](Self self) { return CodesOf(self.op().output_types()); });
  module.def("allowed_types", AllowedTypes);
  module.def("operators", [] {
    nb::dict most_outputs;
    for (const OperatorDeclaration* op : Declarations())
      most_outputs[ToStr(op->name)] = op->outputs.max;
    return most_outputs;
  });
}

}  // namespace lanewise::python
