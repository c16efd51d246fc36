// The C interface: single operators.
#include <algorithm>

#include "core/memory.h"
#include "core/view.h"
#include "runtime/c/handles.h"

namespace lw = lanewise;
using namespace lanewise::c;  // NOLINT(google-build-using-namespace)

struct lw_operator {
  lw::Operator value;
};
struct lw_operator_spec {
  lw::OperatorSpec value;
};

namespace {

static_assert(LW_MAX_RANK == lw::kMaxRank);

std::vector<lw::StridedView> ViewsOf(const lw_view* views, size_t count, const char* name) {
  std::vector<lw::StridedView> result;
  result.reserve(count);
  for (const lw_view& view : Array(views, count, name)) {
    if (view.type == LW_UNDEFINED) {
      result.emplace_back();
      continue;
    }
    const lw::Shape shape = Array(view.dims, view.rank, "dims");
    const lw::Strides dense = DenseStrides(shape);
    result.emplace_back(lw::ElementType{view.type}, shape,
                        std::span(view.strides ? view.strides : dense.data(), view.rank),
                        view.data);
  }
  return result;
}

// Adds to the inputs of the epilogue's last step, or else to the operator's.
void AddInput(lw_operator_spec* spec, lw::OperatorSpec::Input input) {
  lw::OperatorSpec& value = Need(spec, "spec")->value;
  (value.epilogue.empty() ? value.inputs : value.epilogue.back().inputs)
      .push_back(std::move(input));
}

lw_type TypeAt(const std::vector<lw::ElementType>& types, size_t index) {
  return index < types.size() ? static_cast<lw_type>(types[index]) : LW_UNDEFINED;
}

}  // namespace

lw_status lw_operator_spec_create(const char* domain, const char* name,
                                  const lw_attributes* attributes, size_t output_count,
                                  int64_t opset, lw_operator_spec** spec) {
  return Create(spec, [&] {
    return lw::OperatorSpec{.name = Need(name, "name"),
                            .attributes = ValueOrDefault(attributes),
                            .output_count = output_count,
                            .opset = opset != 0 ? opset : lw::kNewestOnnxOpset,
                            .domain = domain ? domain : ""};
  });
}

void lw_operator_spec_release(lw_operator_spec* spec) { delete spec; }

lw_status lw_operator_spec_add_input(lw_operator_spec* spec, lw_type type) {
  return Guard([&] { AddInput(spec, lw::ElementType{type}); });
}

lw_status lw_operator_spec_add_constant(lw_operator_spec* spec, const lw_tensor* constant) {
  return Guard([&] { AddInput(spec, Need(constant, "constant")->value); });
}

lw_status lw_operator_spec_add_step(lw_operator_spec* spec, const char* name,
                                    const lw_attributes* attributes) {
  return Guard([&] {
    Need(spec, "spec")
        ->value.epilogue.push_back({Need(name, "name"), {}, ValueOrDefault(attributes)});
  });
}

lw_status lw_operator_create_from_spec(const lw_context* context, const lw_operator_spec* spec,
                                       lw_operator** op) {
  return Create(
      op, [&] { return lw::Operator(Need(context, "context")->value, Need(spec, "spec")->value); });
}

lw_status lw_operator_create(const lw_context* context, const char* name,
                             const lw_type* input_types, size_t input_count,
                             const lw_attributes* attributes, size_t output_count, int64_t opset,
                             lw_operator** op) {
  return Create(op, [&] {
    std::vector<lw::ElementType> types;
    for (const lw_type type : Array(input_types, input_count, "input_types"))
      types.push_back(lw::ElementType{type});
    return lw::Operator(Need(context, "context")->value, Need(name, "name"), types,
                        ValueOrDefault(attributes), output_count,
                        opset != 0 ? opset : lw::kNewestOnnxOpset);
  });
}

void lw_operator_release(lw_operator* op) { delete op; }

lw_status lw_operator_run(const lw_operator* op, const lw_tensor* const* inputs, size_t input_count,
                          lw_tensor** outputs, size_t output_count) {
  return RunInto(outputs, output_count,
                 [&](std::pmr::memory_resource& memory, std::span<lw::Tensor> results) {
                   std::pmr::vector<const lw::Tensor*> tensors(&memory);
                   tensors.reserve(input_count);
                   for (const lw_tensor* input : Array(inputs, input_count, "inputs"))
                     tensors.push_back(input ? &input->value : nullptr);
                   Need(op, "op")->value.Run(tensors, results);
                 });
}

size_t lw_operator_output_count(const lw_operator* op) {
  return op ? op->value.output_types().size() : 0;
}

lw_type lw_operator_output_type(const lw_operator* op, size_t index) {
  return op ? TypeAt(op->value.output_types(), index) : LW_UNDEFINED;
}

lw_status lw_operator_infer_shape(const lw_operator* op, const lw_view* inputs, size_t input_count,
                                  size_t output, int64_t* rank, int64_t dims[LW_MAX_RANK]) {
  return Guard([&] {
    std::vector<lw::Shape> shapes;
    std::vector<lw::Tensor> values(input_count);
    std::vector<const lw::Tensor*> pointers;
    for (const lw_view& view : Array(inputs, input_count, "inputs")) {
      lw::Tensor& value = values[shapes.size()];
      const lw::Shape& shape = shapes.emplace_back(Array(view.dims, view.rank, "dims"));
      const lw::ElementType type{view.type};
      if (view.data != nullptr && ViewsOf(&view, 1, "inputs").front().is_dense())
        value = lw::Tensor::Borrow(type, shape, view.data, lw::ByteSize(type, shape));
      pointers.push_back(&value);
    }
    const std::vector<lw::ValueInfo> outputs = Need(op, "op")->value.InferOutputs(shapes, pointers);
    if (output >= outputs.size())
      lw::FailArgument("the index ", output, " is out of range for ",
                       lw::Counted(outputs.size(), "output"));
    const auto& found = outputs[output].dims;
    Need(dims, "dims");
    *Need(rank, "rank") = found ? std::ssize(*found) : -1;
    if (found) std::ranges::copy(*found, dims);
  });
}

lw_status lw_operator_run_strided(const lw_operator* op, const lw_view* inputs, size_t input_count,
                                  const lw_view* outputs, size_t output_count) {
  return Guard([&] {
    Need(op, "op")->value.RunStrided(ViewsOf(inputs, input_count, "inputs"),
                                     ViewsOf(outputs, output_count, "outputs"));
  });
}

lw_status lw_operator_run_allocating(const lw_operator* op, const lw_view* inputs,
                                     size_t input_count, lw_allocate allocate, void* host) {
  return Guard([&] {
    std::vector<lw::Tensor> results(lw_operator_output_count(op));
    Need(op, "op")->value.RunStrided(ViewsOf(inputs, input_count, "inputs"), results,
                                     AllocatorOf(allocate, host));
  });
}
