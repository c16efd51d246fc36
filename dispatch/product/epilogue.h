// The steps that follow a product or a convolution while its sums are still in the caches:
//
//   result = activation(round(clamp(sum + bias[column] + residual[row][column])))
//
// Each step is optional. The sum, the bias and the clamp are in the compute type. `round` is the
// one conversion to the result's type, which is also the type of the residual and of the
// activation.
#ifndef LANEWISE_DISPATCH_PRODUCT_EPILOGUE_H_
#define LANEWISE_DISPATCH_PRODUCT_EPILOGUE_H_

#include "core/memory.h"
#include "core/type_sets.h"
#include "dispatch/elementwise/program.h"

namespace lanewise {

struct Epilogue {
  // The steps that a kernel applies before it stores a sum.
  Finishing finishing{};
  // Null, or a program of one input and one output.
  const ElementwiseProgram* activation = nullptr;

  bool empty() const {
    return finishing.bias == nullptr && finishing.residual == nullptr && !finishing.clamps &&
           activation == nullptr;
  }

  // The epilogue of a part of a result of `type`. The part starts `offset` elements into the
  // result, which is in column `column`.
  Epilogue At(size_t offset, size_t column, ElementType type) const {
    Epilogue part = *this;
    if (finishing.bias != nullptr)
      part.finishing.bias = AddBytes(finishing.bias, column * ElementSize(ComputeType(type)));
    if (finishing.residual != nullptr)
      part.finishing.residual = AddBytes(finishing.residual, offset * ElementSize(type));
    return part;
  }
};

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_PRODUCT_EPILOGUE_H_
