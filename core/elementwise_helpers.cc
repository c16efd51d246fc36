#include "lanewise/elementwise_helpers.h"

#include <algorithm>
#include <stdexcept>

#include "core/broadcast.h"
#include "core/fail.h"
#include "core/memory.h"
#include "core/tensor_internals.h"

namespace lanewise {
namespace {

using detail::BinaryBlock;
using detail::BinaryCall;
using RowsFn = void (*)(const BinaryBlock&, void*);

std::string_view NameOr(const char* name) { return name != nullptr ? name : "(unnamed)"; }

ElementType TypeOf(const BinaryCall::Type& type) { return static_cast<ElementType>(type.code); }

[[noreturn]] void Refuse(const BinaryCall& call, std::string_view why) {
  throw std::invalid_argument(Text(NameOr(call.op_name), ": ", why, " (expected ",
                                   NameOr(call.in.name), " inputs; x is ", call.x, ", y is ",
                                   call.y, ")"));
}

BinaryCall OperandsOnly(const char* op_name, const char* type_name, int32_t code, const Tensor& x,
                        const Tensor& y) {
  const BinaryCall::Type type{type_name, code, ElementSize(static_cast<ElementType>(code))};
  return {op_name, type, type, x, y};
}

Shape CheckOperands(const BinaryCall& call) {
  if (!call.x.defined() || call.x.type() != TypeOf(call.in) || call.y.type() != TypeOf(call.in)) {
    Refuse(call, "an input has the wrong type");
  }
  for (const BinaryCall::Type& type : {call.in, call.out}) {
    if (type.size == ElementSize(TypeOf(type))) continue;
    Refuse(call,
           Text("a C++ type of ", Counted(type.size, "byte"), " cannot stand for ", TypeOf(type)));
  }
  try {
    const Shape shape = BroadcastShapes(call.x.shape(), call.y.shape());
    ByteSize(TypeOf(call.out), shape);
    return shape;
  } catch (const Error& error) {
    Refuse(call, error.what());
  }
}

// Why `output` cannot take a result of this type and shape, or "" if it can.
std::string OutputProblem(const char* type_name, int32_t code, std::span<const int64_t> shape,
                          size_t bytes, const Tensor& output) {
  const bool fits = output.defined() && output.type() == static_cast<ElementType>(code) &&
                    std::ranges::equal(output.shape(), shape) && output.byte_size() == bytes;
  if (fits && output.writable()) return "";
  return Text("the preallocated output must be ", fits ? "writable " : "", NameOr(type_name), " ",
              shape, " of ", bytes, " bytes, but is ", fits ? "read-only " : "", output, " of ",
              output.byte_size(), " bytes");
}

void DescribeOperand(const Shape& operand, const Shape& result, std::vector<int64_t>& shape,
                     std::vector<int64_t>& strides) {
  shape.assign(result.rank() - operand.rank(), 1);
  shape.insert(shape.end(), operand.begin(), operand.end());
  const Strides all = StridesOf(result, VaryingAxes(operand, result));
  strides.assign(all.begin(), all.begin() + std::ssize(shape));
}

// Whether this is a valid call on equal shapes or with a scalar, so broadcasting is trivial.
bool IsOneRun(const BinaryCall& call, const Tensor& output) {
  const auto is_whole = [&](const Tensor& operand) { return operand.shape() == output.shape(); };
  const auto is_scalar = [&](const Tensor& operand) {
    return operand.size() == 1 && operand.rank() <= output.rank();
  };
  const auto has = [](const Tensor& tensor, const BinaryCall::Type& type) {
    return tensor.type() == TypeOf(type) && ElementSize(tensor.type()) == type.size;
  };
  const bool shapes_fit = is_whole(call.x) ? is_whole(call.y) || is_scalar(call.y)
                                           : is_scalar(call.x) && is_whole(call.y);
  return shapes_fit && has(call.x, call.in) && has(call.y, call.in) && has(output, call.out) &&
         output.writable() && !Overlap(call.x, output) && !Overlap(call.y, output);
}

void Walk(const BinaryCall& call, const Shape& result, void* output, RowsFn rows, void* function) {
  std::array masks{VaryingAxes(call.x.shape(), result), VaryingAxes(call.y.shape(), result)};
  const Shape shape = MergeAxes(result, masks);
  const std::array strides{StridesOf(shape, masks[0]), StridesOf(shape, masks[1])};
  const size_t last = shape.rank() - 1;
  const size_t outer_rank = last > 0 ? last - 1 : 0;
  BinaryBlock block{.output = output,
                    .rows = last > 0 ? static_cast<size_t>(shape[last - 1]) : 1,
                    .length = static_cast<size_t>(shape[last])};
  for (int64_t index = 0; index < shape.Product(0, outer_rank); ++index) {
    const auto operand = [&](const Tensor& tensor, const Strides& steps) {
      const auto offset = static_cast<size_t>(OffsetAt(shape, outer_rank, steps, index));
      return BinaryBlock::Operand{AddBytes(tensor.data(), offset * call.in.size),
                                  last > 0 ? static_cast<size_t>(steps[last - 1]) : 0,
                                  steps[last] == 0};
    };
    block.x = operand(call.x, strides[0]);
    block.y = operand(call.y, strides[1]);
    rows(block, function);
    block.output = AddBytes(block.output, block.rows * block.length * call.out.size);
  }
}

}  // namespace

BroadcastInfo CheckBinaryBroadcast(const char* op_name, const char* dtype_name,
                                   int32_t expected_dtype, const Tensor& x, const Tensor& y) {
  const Shape result = CheckOperands(OperandsOnly(op_name, dtype_name, expected_dtype, x, y));
  BroadcastInfo info;
  info.shape.assign(result.begin(), result.end());
  DescribeOperand(x.shape(), result, info.shape_x, info.strides_x);
  DescribeOperand(y.shape(), result, info.shape_y, info.strides_y);
  info.element_count = result.element_count();
  info.nx = x.shape().element_count();
  info.ny = y.shape().element_count();
  return info;
}

BroadcastInfo CheckBinaryBroadcastInOut(const char* op_name, const char* in_dtype_name,
                                        int32_t expected_in_dtype, const Tensor& x,
                                        const Tensor& y) {
  return CheckBinaryBroadcast(op_name, in_dtype_name, expected_in_dtype, x, y);
}

void CheckPreallocatedOutput(const char* op_name, const char* dtype_name, int32_t expected_dtype,
                             const std::vector<int64_t>& expected_shape, size_t expected_bytes,
                             const Tensor& output) {
  const std::string problem =
      OutputProblem(dtype_name, expected_dtype, expected_shape, expected_bytes, output);
  if (!problem.empty()) throw std::invalid_argument(Text(NameOr(op_name), ": ", problem));
}

Tensor BinaryCall::AllocateOutput() const { return {TypeOf(out), CheckOperands(*this)}; }

void BinaryCall::Into(Tensor& output, RowsFn rows, void* function) const {
  if (const size_t count = output.size(); count != 0 && IsOneRun(*this, output)) {
    return rows({{x.data(), 0, x.size() != count},
                 {y.data(), 0, y.size() != count},
                 output.mutable_data(),
                 1,
                 count},
                function);
  }
  const Shape shape = CheckOperands(*this);
  const std::string problem =
      OutputProblem(out.name, out.code, shape.dims(), ByteSize(TypeOf(out), shape), output);
  if (!problem.empty()) Refuse(*this, problem);
  if (output.size() == 0) return;
  if (!Overlap(x, output) && !Overlap(y, output))
    return Walk(*this, shape, output.mutable_data(), rows, function);
  Tensor buffer(output.type(), shape);
  Walk(*this, shape, buffer.mutable_data(), rows, function);
  CopyElements(buffer, output);
}

}  // namespace lanewise
