// Calling one operator on tensors, without a model.
//
//   Context context;
//   Tensor sum = Call(context, "Add", {a, b});
//
//   const Operator add(context, "Add", {ElementType::kFloat32, ElementType::kFloat32});
//   add.RunInto(sum, a, b);  // No look-up and no allocation.
//
//   const Operator dense(context, {.name = "Gemm",
//                                  .inputs = {ElementType::kFloat32, weights, bias},
//                                  .epilogue = {{"Relu"}}});
//   Tensor y = dense(x);  // The weights were packed once.
#ifndef LANEWISE_OPERATOR_H_
#define LANEWISE_OPERATOR_H_

#include <array>
#include <concepts>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "lanewise/attributes.h"
#include "lanewise/context.h"
#include "lanewise/run_options.h"
#include "lanewise/strided_view.h"
#include "lanewise/tensor.h"
#include "lanewise/value_info.h"
#include "lanewise/version.h"

namespace lanewise {

// An operator with constant inputs and an epilogue, which are prepared as a Session would.
struct OperatorSpec {
  // The type of an input that each run passes, kUndefined for one that is omitted, or a constant,
  // which is copied. A run passes only the first kind: the operator's, and then the epilogue's.
  using Input = std::variant<ElementType, Tensor>;

  // An elementwise operator. Its first input is the result so far, and `inputs` are the others.
  struct Step {
    std::string name;
    std::vector<Input> inputs{};
    Attributes attributes{};
  };

  std::string name;
  std::vector<Input> inputs{};
  Attributes attributes{};
  // Applied in turn to the sole output. A product or a convolution does so as it finishes each
  // block, if the steps are a bias, a residual and activations, in that order.
  std::vector<Step> epilogue{};
  // For operators such as Split; 0 means `num_outputs`, or else the fewest allowed.
  size_t output_count = 0;
  // The ONNX version whose semantics apply.
  int64_t opset = kNewestOnnxOpset;
  // "" or "com.microsoft".
  std::string domain{};
};

// One operator with its attributes parsed and its routine prepared. Safe to run concurrently.
class LANEWISE_API Operator {
 public:
  // Without constants. An omitted optional input has the type kUndefined, and keeps its place in a
  // run. The last two arguments are as in OperatorSpec.
  Operator(const Context& context, std::string_view name,
           const std::vector<ElementType>& input_types, const Attributes& attributes = {},
           size_t output_count = 0, int64_t opset = kNewestOnnxOpset);
  Operator(const Context& context, const OperatorSpec& spec);

  // Of the inputs that a run passes.
  const std::vector<ElementType>& input_types() const;
  const std::vector<ElementType>& output_types() const;

  // The outputs' types and dimensions for inputs of these shapes, without a run. Where they depend
  // on an input's elements, as a Reshape's do, they are unknown unless `values` has that input.
  std::vector<ValueInfo> InferOutputs(const std::vector<Shape>& shapes,
                                      std::span<const Tensor* const> values = {}) const;

  // An omitted input is null or undefined. An undefined output is allocated, by `allocate` if that
  // is given, and shares no memory with an input. A defined one must have the result's type and
  // shape, and may overlap an input.
  void Run(std::span<const Tensor* const> inputs, std::span<Tensor> outputs) const;
  void Run(std::span<const Tensor* const> inputs, std::span<Tensor> outputs,
           const OutputAllocator& allocate) const;

  // The same on views. Elementwise operators, reductions, MatMul and Gemm read them where they lie,
  // and other operators take a dense copy. An output's elements need addresses of their own.
  void RunStrided(std::span<const StridedView> inputs, std::span<const StridedView> outputs) const;
  void RunStrided(std::span<const StridedView> inputs, std::span<Tensor> outputs,
                  const OutputAllocator& allocate = {}) const;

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
