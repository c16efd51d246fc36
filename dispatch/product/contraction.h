// The driver of Einsum. Each axis of an operand has a label, and
//
//   result[its labels] = the sum, over all other labels, of the product of the operands
//
// Operands are taken two at a time, in the order that contraction_order.h chooses. Each pair is a
// batch of matrix products, or an elementwise product if nothing is summed. Operands are read
// through strides where those make matrices, and are copied otherwise.
#ifndef LANEWISE_DISPATCH_PRODUCT_CONTRACTION_H_
#define LANEWISE_DISPATCH_PRODUCT_CONTRACTION_H_

#include <array>
#include <span>
#include <vector>

#include "dispatch/elementwise/program.h"
#include "dispatch/product/matmul.h"

namespace lanewise {

// The plan for operands of certain shapes. Thread-safe.
class Contraction {
 public:
  // The labels are below 64, and index `sizes`, none of which is 0. An operand's axis may have the
  // size 1 instead. A label that an operand repeats takes its diagonal. `type` has a product
  // kernel.
  Contraction(const KernelTable& kernels, ElementType type, std::vector<int64_t> sizes,
              std::span<const Shape> shapes, std::span<const std::vector<size_t>> labels,
              const std::vector<size_t>& result_labels);

  // `values` are the operands. The result may be a view of one.
  Tensor Run(Device& device, std::vector<Tensor> values) const;

 private:
  // One operation, whose dense result becomes a further value after the operands.
  struct Step {
    enum class Kind : uint8_t { kCopy, kSum, kScale, kDot, kMultiply };

    Kind kind;
    std::array<size_t, 2> values;
    Shape result;
    // For kCopy: the source's.
    Strides strides{};
    // For kSum, kScale and kDot: how the inputs are seen.
    std::array<Shape, 2> shapes{};
    AxisMask summed = 0;
    // For kMultiply, without pointers.
    Product product{};
    Batch batch{};
  };
  class Planner;

  Tensor RunStep(Device& device, const Step& step, const Tensor& a, const Tensor& b) const;

  ElementType type_;
  ElementwiseProgram multiply_;
  std::vector<Step> steps_;
  Shape result_;
};

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_PRODUCT_CONTRACTION_H_
