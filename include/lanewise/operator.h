// Calling one operator on tensors, without a model.
//
//   Context context;
//   Tensor sum = Call(context, "Add", {a, b});
//
//   const Operator add(context, "Add", {ElementType::kFloat32, ElementType::kFloat32});
//   add.RunInto(sum, a, b);  // No look-up and no allocation.
#ifndef LANEWISE_OPERATOR_H_
#define LANEWISE_OPERATOR_H_

#include <array>
#include <concepts>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "lanewise/attributes.h"
#include "lanewise/options.h"
#include "lanewise/tensor.h"
#include "lanewise/version.h"

namespace lanewise {

class Device;

// The ISA, threads and buffer cache that operators run with. Copies share them, and any number of
// threads may use one at once.
class LANEWISE_API Context {
 public:
  explicit Context(const Options& options = {});

  Isa isa() const;
  // The features in use beyond the ISA's own: "avx512-vnni", "avx-vnni" or "dotprod".
  std::vector<std::string> cpu_features() const;
  Precision precision() const;
  size_t threads() const;

  // Gives idle memory back to the system.
  void trim() const;

 private:
  friend class Operator;

  std::shared_ptr<Device> device_;
};

// One operator with its attributes parsed and its routine prepared. Safe to run concurrently.
class LANEWISE_API Operator {
 public:
  // An omitted optional input has the type kUndefined. `output_count` is for operators such as
  // Split; 0 means `num_outputs`, or else the fewest allowed. `opset` is the ONNX version whose
  // semantics apply.
  Operator(const Context& context, std::string_view name,
           const std::vector<ElementType>& input_types, const Attributes& attributes = {},
           size_t output_count = 0, int64_t opset = kNewestOnnxOpset);

  const std::vector<ElementType>& output_types() const;

  // An omitted input is null or undefined. An undefined output is allocated, and shares no memory
  // with an input. A defined one must have the result's type and shape, and may overlap an input.
  void Run(std::span<const Tensor* const> inputs, std::span<Tensor> outputs) const;

  template <std::same_as<Tensor>... Tensors>
  void RunInto(Tensor& output, const Tensors&... inputs) const {
    Run(std::array<const Tensor*, sizeof...(inputs)>{&inputs...}, {&output, 1});
  }

  template <std::same_as<Tensor>... Tensors>
  Tensor operator()(const Tensors&... inputs) const {
    Tensor output;
    RunInto(output, inputs...);
    return output;
  }

 private:
  struct Prepared;
  std::shared_ptr<const Prepared> prepared_;
};

// Prepares an operator that has one output, and runs it once.
LANEWISE_API Tensor Call(const Context& context, std::string_view name,
                         const std::vector<Tensor>& inputs, const Attributes& attributes = {});

}  // namespace lanewise

#endif  // LANEWISE_OPERATOR_H_
