// The kernels of each operator in kernels/elementwise/rows.h, called without a driver, beside a
// scalar loop.
#include "bench/suites.h"
#include "core/fail.h"
#include "dispatch/tables.h"
#include "tools/accuracy/reference.h"

namespace lanewise::bench {
namespace {

using enum ElementType;

// Inputs at which the function is defined, since a NaN takes the scalar loops a different time.
Tensor SampleFor(const ElementwiseRow& row, ElementType type, const Shape& shape) {
  if (row.name == "Asin" || row.name == "Acos" || row.name == "Atanh")
    return Sample(type, shape, -0.99f, 0.99f);
  return row.name == "Acosh" ? Sample(type, shape, 1, 4) : Sample(type, shape);
}

// Times kernel(args) at each footprint, on buffers of the types that `form` has.
template <class Kernel>
void RegisterOnBuffers(const ElementwiseRow& row, Form form, ElementType type,
                       const std::string& implementation, Kernel kernel) {
  for (const Footprint& footprint : kFootprints) {
    Register(Text(row.name, "/", type, "/", implementation, "/", footprint.name),
             [=, &row](benchmark::State& state) {
               const Shape shape{footprint.bytes / static_cast<int64_t>(ElementSize(type))};
               Tensor output(OutputType(form, type), shape);
               ElementwiseArgs args{{}, output.mutable_data(), output.size(), 0, row.defaults()};
               std::array<Tensor, 3> inputs;
               size_t bytes = output.byte_size();
               for (size_t i = 0; i < inputs.size(); ++i) {
                 if (i < InputCount(form))
                   inputs[i] = SampleFor(row, InputType(form, i, type), shape);
                 args.inputs[i] = inputs[inputs[i].defined() ? i : 0].data();
                 bytes += inputs[i].byte_size();
               }
               Measure(state, footprint, bytes, [&] { kernel(args); });
             });
  }
}

const float* FloatsAt(const ElementwiseArgs& args, size_t input) {
  return static_cast<const float*>(args.inputs[input]);
}

// The scalar loops use floats where the kernels have bools.
void RegisterScalarLoop(const ElementwiseRow& row) {
  constexpr Form kAllFloats[] = {Form::kUnary, Form::kBinary, Form::kTernary};
  RegisterOnBuffers(
      row, kAllFloats[InputCount(row.form) - 1], kFloat32, "scalar",
      [loop = accuracy::FindReference(row.name)->float32_loop](const ElementwiseArgs& args) {
        loop({FloatsAt(args, 0), FloatsAt(args, 1), FloatsAt(args, 2)}, args.parameters, args.count,
             static_cast<float*>(args.output));
      });
}

}  // namespace

void RegisterElementwise() {
  for (const ElementwiseRow& row : rows::kAll) {
    if (row.types.contains(kFloat32)) RegisterScalarLoop(row);
    for (const ElementType type : row.types.members()) {
      for (const Isa isa : AvailableIsas()) {
        if (const ElementwiseFn kernel = TableFor(isa).FindElementwise(row.name, type))
          RegisterOnBuffers(row, row.form, type, ToString(isa), kernel);
      }
    }
  }
  for (const Isa isa : AvailableIsas()) {
    RegisterOnBuffers(*FindRow("Add"), Form::kBinary, kFloat32, Text("compiled-", isa),
                      [loop = CompiledAddLoop(isa)](const ElementwiseArgs& args) {
                        loop(FloatsAt(args, 0), FloatsAt(args, 1), args.count,
                             static_cast<float*>(args.output));
                      });
  }
}

}  // namespace lanewise::bench
