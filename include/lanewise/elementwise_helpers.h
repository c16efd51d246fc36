// For writing a binary operator of your own: validation, and broadcasting around a scalar function.
//
//   const auto hypot = [](float a, float b) { return std::hypot(a, b); };
//   Tensor z = BinaryElementwiseAlloc<float, float>("Hypot", "FLOAT", 1, x, y, hypot);
//
// Types are ONNX's TensorProto.DataType codes, which static_cast<int32_t>(ElementType) gives. The
// names passed with them are only for messages. Every failure throws std::invalid_argument before
// anything is written. The output may overlap an input.
#ifndef LANEWISE_ELEMENTWISE_HELPERS_H_
#define LANEWISE_ELEMENTWISE_HELPERS_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "lanewise/detail/binary_loop.h"
#include "lanewise/export.h"
#include "lanewise/tensor.h"

namespace lanewise {

// A broadcast that has been found valid.
struct BroadcastInfo {
  std::vector<int64_t> shape;
  // The operands' shapes, with leading 1s up to the rank of `shape`.
  std::vector<int64_t> shape_x;
  std::vector<int64_t> shape_y;
  // In elements. 0 along each axis where the operand has size 1, and so repeats.
  std::vector<int64_t> strides_x;
  std::vector<int64_t> strides_y;
  // The elements of the result, of x and of y.
  int64_t element_count = 0;
  int64_t nx = 0;
  int64_t ny = 0;
};

// Requires both operands to have the type, and shapes that broadcast.
LANEWISE_API BroadcastInfo CheckBinaryBroadcast(const char* op_name, const char* dtype_name,
                                                int32_t expected_dtype, const Tensor& x,
                                                const Tensor& y);

// The same for an operator whose result has another type, which is for the caller to check.
LANEWISE_API BroadcastInfo CheckBinaryBroadcastInOut(const char* op_name, const char* in_dtype_name,
                                                     int32_t expected_in_dtype, const Tensor& x,
                                                     const Tensor& y);

// Requires `output` to be writable, and to have that type, shape and size.
LANEWISE_API void CheckPreallocatedOutput(const char* op_name, const char* dtype_name,
                                          int32_t expected_dtype,
                                          const std::vector<int64_t>& expected_shape,
                                          size_t expected_bytes, const Tensor& output);

// output = op(x, y) for each pair of elements. TIn and TOut have the layout of the two types.
template <typename TIn, typename TOut, typename Op>
void BinaryElementwiseInOut(const char* op_name, const char* in_dtype_name, int32_t in_dtype,
                            const char* out_dtype_name, int32_t out_dtype, const Tensor& x,
                            const Tensor& y, Tensor& output, Op op) {
  const detail::BinaryCall call{op_name,
                                {in_dtype_name, in_dtype, sizeof(TIn)},
                                {out_dtype_name, out_dtype, sizeof(TOut)},
                                x,
                                y};
  call.Into(output, detail::BinaryRows<TIn, TOut, Op>, &op);
}

// The same into a new tensor.
template <typename TIn, typename TOut, typename Op>
Tensor BinaryElementwiseAllocInOut(const char* op_name, const char* in_dtype_name, int32_t in_dtype,
                                   const char* out_dtype_name, int32_t out_dtype, const Tensor& x,
                                   const Tensor& y, Op op) {
  const detail::BinaryCall call{op_name,
                                {in_dtype_name, in_dtype, sizeof(TIn)},
                                {out_dtype_name, out_dtype, sizeof(TOut)},
                                x,
                                y};
  Tensor output = call.AllocateOutput();
  call.Into(output, detail::BinaryRows<TIn, TOut, Op>, &op);
  return output;
}

// These two are for a result of the operands' type.
template <typename TIn, typename TOut, typename Op>
void BinaryElementwise(const char* op_name, const char* dtype_name, int32_t expected_dtype,
                       const Tensor& x, const Tensor& y, Tensor& output, Op op) {
  BinaryElementwiseInOut<TIn, TOut>(op_name, dtype_name, expected_dtype, dtype_name, expected_dtype,
                                    x, y, output, std::move(op));
}

template <typename TIn, typename TOut, typename Op>
Tensor BinaryElementwiseAlloc(const char* op_name, const char* dtype_name, int32_t expected_dtype,
                              const Tensor& x, const Tensor& y, Op op) {
  return BinaryElementwiseAllocInOut<TIn, TOut>(op_name, dtype_name, expected_dtype, dtype_name,
                                                expected_dtype, x, y, std::move(op));
}

}  // namespace lanewise

#endif  // LANEWISE_ELEMENTWISE_HELPERS_H_
