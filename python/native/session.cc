#include "lanewise/session.h"

#include <nanobind/stl/string.h>

#include <algorithm>
#include <memory>
#include <set>
#include <tuple>

#include "lanewise/error.h"
#include "python/native/arrays.h"
#include "python/native/bindings.h"
#include "python/native/calls.h"
#include "python/native/gil.h"
#include "python/native/interrupts.h"
#include "python/native/name_index.h"
#include "python/native/profile.h"
#include "python/native/sources.h"

namespace lanewise::python {
namespace {

// A copy, so that code which runs meanwhile cannot change it.
nb::list ToList(nb::handle iterable) {
  return nb::borrow<nb::list>(CallPython([&] { return PySequence_List(iterable.ptr()); }));
}

const Tensor& TensorOf(const Tensor& tensor) { return tensor; }
Tensor TensorOf(const AnyValue& value) { return value.tensor(); }

nb::object ToPython(Tensor& tensor) { return ToArray(tensor); }

// An array, a list of arrays, or None.
nb::object ToPython(const AnyValue& value) {
  if (Tensor tensor = value.tensor(); tensor.defined()) return ToArray(tensor);
  if (value.is_absent()) return nb::none();
  nb::list arrays;
  for (Tensor tensor : value.sequence()) arrays.append(ToArray(tensor));
  return arrays;
}

// The bool inputs that only logical operators read. Those take any byte but 0 as true, and checking
// an array's bytes first would take half as long as they do.
std::set<std::string> LogicalInputs(const Session& session) {
  std::set<std::string> names;
  for (const ValueInfo& info : session.inputs()) {
    if (info.type == ElementType::kBool) names.insert(info.name);
  }
  if (names.empty()) return names;
  constexpr std::string_view kLogical[] = {"And", "Or", "Xor", "Not"};
  constexpr std::string_view kWithSubgraphs[] = {"If", "Loop", "Scan", "SequenceMap",
                                                 "BackendSubgraph"};
  std::set<std::string> computed;
  for (const StepInfo& step : session.steps()) {
    // A subgraph can pass an input on without any step that reads it.
    if (std::ranges::count(kWithSubgraphs, step.operators) != 0) return {};
    computed.insert(step.outputs.begin(), step.outputs.end());
    if (std::ranges::count(kLogical, step.operators) != 0) continue;
    for (const std::string& name : step.inputs) names.erase(name);
  }
  // An output that no step gives may be an input under another name.
  for (const ValueInfo& info : session.outputs()) {
    if (!computed.contains(info.name)) return {};
  }
  return names;
}

// What one run holds. Value is Tensor, or AnyValue if the model has other kinds.
template <class Value>
struct Operands {
  Operands(size_t input_count, size_t output_count)
      : owners(input_count), inputs(input_count), targets(output_count), outputs(output_count) {}

  void Clear() {
    wanted.clear();
    for (Value& value : inputs) Renew(value);
    for (Value& value : outputs) Renew(value);
    for (nb::object& owner : owners) owner.reset();
    for (nb::object& target : targets) target.reset();
  }

  // Assigning an empty value would also copy its shape's unused dimensions.
  static void Renew(Value& value) {
    std::destroy_at(&value);
    std::construct_at(&value);
  }

  // The positions of the outputs that the caller named. Empty for all.
  std::vector<size_t> wanted;
  // What keeps each input's memory alive.
  std::vector<nb::object> owners;
  std::vector<Value> inputs;
  // The array that the caller gave for each output, if any.
  std::vector<nb::object> targets;
  std::vector<Value> outputs;
};

class PythonSession {
 public:
  explicit PythonSession(Session session)
      : session_(std::move(session)), logical_inputs_(LogicalInputs(session_)) {
    for (const auto infos : {session_.inputs(), session_.optional_inputs()}) {
      for (const ValueInfo& info : infos) {
        inputs_.push_back(&info);
        tensors_only_ &= info.kind == ValueKind::kTensor;
      }
    }
    for (const ValueInfo& info : session_.outputs())
      tensors_only_ &= info.kind == ValueKind::kTensor;
  }

  const Session& session() const { return session_; }

  // `sink` gets the times of each later run, as RunProfile says. None ends that.
  void ProfileTo(nb::handle sink) { profile_sink_ = nb::borrow(sink); }

  nb::list Run(nb::handle output_names, nb::handle feed, nb::handle run_options, nb::handle out) {
    return tensors_only_ ? RunOn<Tensor>(output_names, feed, run_options, out)
                         : RunOn<AnyValue>(output_names, feed, run_options, out);
  }

 private:
  template <class Value>
  nb::list RunOn(nb::handle output_names, nb::handle feed, nb::handle run_options, nb::handle out) {
    auto& idle = std::get<std::unique_ptr<Operands<Value>>>(idle_);
    std::unique_ptr<Operands<Value>> operands =
        idle ? std::move(idle)
             : std::make_unique<Operands<Value>>(inputs_.size(), session_.outputs().size());
    Bind(output_names, feed, out, *operands);
    Compute(run_options, *operands);
    nb::list results = ResultsOf(*operands);
    operands->Clear();
    idle = std::move(operands);
    return results;
  }

  template <class Value>
  void Bind(nb::handle output_names, nb::handle feed, nb::handle out, Operands<Value>& operands) {
    if (nb::isinstance<nb::str>(output_names))
      throw nb::type_error("output_names must be a list of names, or None");
    if (!output_names.is_none()) {
      for (const nb::handle name : ToList(output_names))
        operands.wanted.push_back(output_names_.Find(name, operands.wanted.size()));
    }
    size_t nth = 0;
    for (const auto [name, value] : ToDict(feed, "input_feed must map input names to arrays")) {
      const size_t i = input_names_.Find(name, nth++);
      if (!value.is_none()) Borrow(*inputs_[i], value, operands.inputs[i], operands.owners[i]);
    }
    if (out.is_none()) return;
    nth = 0;
    for (const auto [name, array] : ToDict(out, "out must map output names to arrays")) {
      const size_t i = output_names_.Find(name, nth++);
      operands.outputs[i] = BorrowTarget(session_.outputs()[i], array, operands.targets[i]);
    }
  }

  template <class Value>
  void Compute(nb::handle run_options, Operands<Value>& operands) {
    const std::span<const Value> inputs = operands.inputs;
    const std::span<Value> outputs = operands.outputs;
    Gil gil;
    Interrupts interrupts(gil, run_options);
    const nb::object sink = profile_sink_;
    std::optional<RunProfile> profile;
    std::optional<RunOptions> recording;
    if (!sink.is_none()) recording = profile.emplace().Recording(interrupts.options());
    const RunOptions& options = recording ? *recording : interrupts.options();
    try {
      if constexpr (std::same_as<Value, Tensor>) {
        gil_policy_.Run(gil, inputs, [&] { session_.Run(inputs, outputs, options); });
      } else {
        gil.Release();
        session_.RunValues(inputs, outputs, options);
        gil.Acquire();
      }
    } catch (const std::exception&) {
      gil.Acquire();
      interrupts.RaisePending();
      throw;
    }
    if (profile) profile->Report(sink);
  }

  template <class Value>
  static nb::list ResultsOf(Operands<Value>& operands) {
    auto& [wanted, owners, inputs, targets, outputs] = operands;
    for (size_t i = 0; i < targets.size(); ++i) {
      if (targets[i].is_valid()) FinishOutput(TensorOf(outputs[i]), targets[i]);
    }
    const size_t count = wanted.empty() ? outputs.size() : wanted.size();
    auto results = nb::steal<nb::list>(PyList_New(static_cast<Py_ssize_t>(count)));
    if (!results.is_valid()) throw nb::python_error();
    for (size_t i = 0; i < count; ++i) {
      const size_t output = wanted.empty() ? i : wanted[i];
      nb::object result = targets[output].is_valid() ? targets[output] : ToPython(outputs[output]);
      PyList_SetItem(results.ptr(), static_cast<Py_ssize_t>(i), result.release().ptr());
    }
    return results;
  }

  static nb::dict ToDict(nb::handle mapping, const char* complaint) {
    if (PyDict_CheckExact(mapping.ptr())) return nb::borrow<nb::dict>(mapping);
    if (!HasAttribute(mapping, "keys")) throw nb::type_error(complaint);
    return nb::borrow<nb::dict>(CallPython([&] {
      return PyObject_CallFunctionObjArgs(reinterpret_cast<PyObject*>(&PyDict_Type), mapping.ptr(),
                                          nullptr);
    }));
  }

  static Tensor BorrowTarget(const ValueInfo& info, nb::handle array, nb::object& owner) {
    const auto refuse = [&](const char* why) {
      throw Error(ErrorCode::kInvalidArgument,
                  "the output " + Quoted(info.name) + " in out " + why);
    };
    if (info.kind != ValueKind::kTensor) refuse("is not a plain tensor");
    Tensor tensor = BorrowOutput(array, owner);
    // Otherwise the result would go into a copy.
    if (!owner.is(array)) refuse("must be a NumPy array, contiguous, aligned and in native order");
    return tensor;
  }

  void Borrow(const ValueInfo& info, nb::handle value, AnyValue& into, nb::object& owner) const {
    if (!IsSequence(info.kind)) {
      Tensor tensor;
      Borrow(info, value, tensor, owner);
      into = std::move(tensor);
      return;
    }
    if (!PyList_Check(value.ptr()) && !PyTuple_Check(value.ptr())) {
      throw Error(ErrorCode::kInvalidArgument,
                  "the input " + Quoted(info.name) + " is a sequence: give it a list of arrays");
    }
    nb::list owners;
    std::vector<Tensor> tensors;
    for (const nb::handle item : ToList(value)) {
      Borrow(info, item, tensors.emplace_back(), owner);
      owners.append(owner);
    }
    owner = std::move(owners);
    into = AnyValue(std::move(tensors));
  }

  void Borrow(const ValueInfo& info, nb::handle value, Tensor& into, nb::object& owner) const {
    std::string cause;
    try {
      into = BorrowInput(value, info.type, owner, logical_inputs_.contains(info.name));
      return;
    } catch (const nb::python_error& error) {
      // Its what() runs Python code within a noexcept function; see thread_exit.h.
      cause = NameOfType(error.type().ptr()) + ": " + TextOf(error.value());
    } catch (const std::exception& error) {
      cause = error.what();
    }
    throw Error(ErrorCode::kInvalidArgument, "the input " + Quoted(info.name) + ": " + cause);
  }

  Session session_;
  std::set<std::string> logical_inputs_;
  std::vector<const ValueInfo*> inputs_;
  NameIndex input_names_{"input", session_.inputs(), session_.optional_inputs()};
  NameIndex output_names_{"output", session_.outputs()};
  // Kept from run to run, so that a run allocates none. Concurrent runs make their own.
  std::tuple<std::unique_ptr<Operands<Tensor>>, std::unique_ptr<Operands<AnyValue>>> idle_;
  bool tensors_only_ = true;
  GilPolicy gil_policy_;
  nb::object profile_sink_ = nb::none();
};

// `settings` is an Options or a Context.
void Load(PythonSession* self, nb::handle source, nb::handle settings) {
  const auto* context =
      nb::isinstance<Context>(settings) ? nb::cast<const Context*>(settings) : nullptr;
  const auto* options = context == nullptr ? nb::cast<const Options*>(settings) : nullptr;
  new (self) PythonSession(WithSource(source, [&](const auto& model) {
    return context != nullptr ? Session(*context, model) : Session(model, *options);
  }));
}

nb::tuple DescriptionOf(const PythonSession& self) {
  const ModelDescription& model = self.session().description();
  return nb::make_tuple(ToStr(model.producer_name), ToStr(model.graph_name), ToStr(model.domain),
                        ToStr(model.doc_string), ToStr(model.graph_doc_string), model.version);
}

// (operators, nodes) for each step.
nb::list StepsOf(const PythonSession& self) {
  nb::list steps;
  for (const StepInfo& step : self.session().steps())
    steps.append(nb::make_tuple(ToStr(step.operators), ToStr(step.nodes)));
  return steps;
}

}  // namespace

nb::list Describe(std::span<const ValueInfo> infos) {
  nb::list described;
  for (const ValueInfo& info : infos) {
    nb::list dims;
    for (const int64_t dim : info.dims.value_or(std::vector<int64_t>())) {
      const std::string& symbol = info.dim_names[dims.size()];
      dims.append(dim != kUnknownDim ? nb::object(nb::int_(dim))
                  : symbol.empty()   ? nb::none()
                                     : nb::object(ToStr(symbol)));
    }
    described.append(nb::make_tuple(ToStr(info.name), ToString(info.kind),
                                    static_cast<int>(info.type),
                                    info.dims ? nb::object(dims) : nb::none()));
  }
  return described;
}

void BindSession(nb::module_& module) {
  using namespace nb::literals;  // NOLINT(google-build-using-namespace)
  using Self = const PythonSession&;
  nb::class_<PythonSession>(module, "Session")
      .def("__init__", Guarded<Load>::Call)
      .def("run", Guarded<&PythonSession::Run>::Call, "output_names"_a.none(), "input_feed"_a,
           "run_options"_a = nb::none(), "out"_a = nb::none(),
           "Compute the outputs named, or all of them for None. `out` maps names of outputs to the "
           "arrays that receive them.")
      .def(
          "trim", [](Self self) { self.session().trim(); }, "Give idle memory back to the system.")
      .def_prop_ro("isa", [](Self self) { return ToString(self.session().isa()); })
      .def_prop_ro("precision", [](Self self) { return ToString(self.session().precision()); })
      .def_prop_ro("memory_bytes", [](Self self) { return self.session().memory_bytes(); })
      .def_prop_ro("threads", [](Self self) { return self.session().threads(); })
      .def("_inputs", [](Self self) { return Guarded<Describe>::Call(self.session().inputs()); })
      .def("_optional_inputs",
           [](Self self) { return Guarded<Describe>::Call(self.session().optional_inputs()); })
      .def("_outputs", [](Self self) { return Guarded<Describe>::Call(self.session().outputs()); })
      .def("_inferred_outputs",
           [](Self self) { return Guarded<Describe>::Call(self.session().inferred_outputs()); })
      .def("_description", Guarded<DescriptionOf>::Call)
      .def("_steps", Guarded<StepsOf>::Call)
      .def("_profile_to", &PythonSession::ProfileTo, "sink"_a.none())
      .def("_metadata",
           [](Self self) {
             nb::dict metadata;
             for (const auto& [key, value] : self.session().metadata())
               metadata[ToStr(key)] = ToStr(value);
             return metadata;
           })
      .def("_external_files", [](Self self) {
        nb::list locations;
        for (const std::string& location : self.session().external_files())
          locations.append(nb::bytes(location.data(), location.size()));
        return locations;
      });
}

}  // namespace lanewise::python
