// Einsum's equation, and what it says of its operands' shapes.
#ifndef LANEWISE_OPSET_ONNX_PRODUCT_EINSUM_EQUATION_H_
#define LANEWISE_OPSET_ONNX_PRODUCT_EINSUM_EQUATION_H_

#include <string>
#include <vector>

#include "opset/schema/shape_call.h"

namespace lanewise {

// An equation with its ellipses written out. Labels are numbered from 0, and there are at most 64.
struct EinsumLabels {
  // The label of each axis.
  std::vector<std::vector<size_t>> operands;
  std::vector<size_t> result;
  // For each label. An operand may have 1 instead, and then repeats along it.
  std::vector<int64_t> sizes;

  Dims ResultDims() const;
};

class EinsumEquation {
 public:
  static constexpr size_t kMostOperands = 64;

  // Throws Error if the text is no equation for that many operands.
  EinsumEquation(std::string_view text, size_t operand_count);

  // Throws Error if the operands do not fit the equation.
  EinsumLabels Label(const ShapeCall& call) const;

 private:
  // A term is its letters, with one '.' for an ellipsis.
  std::string ParseTerm(std::string_view term) const;
  std::string ImplicitResult() const;
  template <typename... Parts>
  [[noreturn]] void Refuse(const Parts&... why) const {
    FailModel("the equation ", Quoted(text_), " ", why...);
  }

  std::string text_;
  std::vector<std::string> operands_;
  std::string result_;
};

}  // namespace lanewise

#endif  // LANEWISE_OPSET_ONNX_PRODUCT_EINSUM_EQUATION_H_
