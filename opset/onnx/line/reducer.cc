#include "opset/onnx/line/reducer.h"

#include <span>

#include "dispatch/line/strided_lines.h"
#include "opset/schema/shape_rules.h"

namespace lanewise {
namespace {

ElementType TotalType(ElementType type, Reducer::Finish finish) {
  using enum ElementType;
  using enum Reducer::Finish;
  if (kIntegerTypes.contains(type) && (finish == kSqrt || finish == kLog)) return kFloat64;
  // The mean of 32-bit integers fits their type even if their sum does not, so they add in 64 bits.
  if (finish == kMean && (type == kInt32 || type == kUint32))
    return type == kInt32 ? kInt64 : kUint64;
  return type == kBool ? kUint8 : ComputeType(type);
}

}  // namespace

Reducer::Reducer(const KernelTable& kernels, ElementType type, Reduction reduction, Finish finish,
                 ElementType result_type)
    : total_type_(TotalType(type, finish)),
      reduction_(reduction),
      result_type_(result_type == ElementType::kUndefined ? type : result_type),
      is_mean_(finish == Finish::kMean) {
  if (finish == Finish::kNone && total_type_ == result_type_) return;
  ProgramBuilder builder(kernels);
  ProgramBuilder::Value total = builder.Input(total_type_);
  const ProgramBuilder::Value count = builder.Input(ElementType::kInt64);
  if (is_mean_) total = builder.Apply("Div", {total, builder.Cast(count, total_type_)});
  if (finish == Finish::kSqrt || finish == Finish::kLog)
    total = builder.Apply(finish == Finish::kSqrt ? "Sqrt" : "Log", {total});
  finish_ = builder.Finish(builder.Cast(total, result_type_));
}

void Reducer::RunOnView(Device& device, const Tensor& data, const Strides* strides, AxisMask axes,
                        Tensor& output) const {
  if (output.size() == 0) return;
  auto count = static_cast<int64_t>(data.size() / output.size());
  if (is_mean_ && count == 0 && kIntegerTypes.contains(data.type()))
    FailArgument("the mean of no integers is undefined: the input is ", data);

  const auto reduce = [&](Tensor& totals) {
    strides == nullptr ? Reduce(device, reduction_, data, axes, totals)
                       : ReduceView(device, reduction_, data, *strides, axes, totals);
  };
  if (!finish_) return reduce(output);
  Tensor totals = device.cache().Allocate(total_type_, output.shape());
  reduce(totals);
  const Tensor divisor = Tensor::Borrow({}, std::span(&count, 1));
  RunProgram(device, *finish_, {&totals, &divisor}, output);
}

Tensor Reducer::operator()(Device& device, const Tensor& data, AxisMask axes) const {
  Tensor output =
      device.cache().Allocate(result_type_, ReducedDims(data.shape(), axes, true).shape());
  Run(device, data, axes, output);
  return output;
}

}  // namespace lanewise
