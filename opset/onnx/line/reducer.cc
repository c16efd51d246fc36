#include "opset/onnx/line/reducer.h"

#include <span>

namespace lanewise {
namespace {

ElementType TotalType(ElementType type, Reducer::Finish finish) {
  using enum ElementType;
  using enum Reducer::Finish;
  if (kIntegerTypes.contains(type) && (finish == kSqrt || finish == kLog)) return kFloat64;
  // A mean fits its type even when the sum does not.
  if (finish == kMean && (type == kInt32 || type == kUint32))
    return type == kInt32 ? kInt64 : kUint64;
  return type == kBool ? kUint8 : ComputeType(type);
}

}  // namespace

Shape ReducedShape(const Shape& shape, AxisMask axes, bool keep_dims) {
  Shape reduced;
  for (size_t axis = 0; axis < shape.rank(); ++axis) {
    if (!HasAxis(axes, axis) || keep_dims) reduced.push_back(HasAxis(axes, axis) ? 1 : shape[axis]);
  }
  return reduced;
}

Reducer::Reducer(const KernelTable& kernels, ElementType type, Reduction reduction, Finish finish)
    : total_type_(TotalType(type, finish)),
      reduction_(reduction),
      widen_(kernels, type, total_type_),
      is_mean_(finish == Finish::kMean) {
  if (finish == Finish::kNone && total_type_ == type) return;
  TileBuilder builder(kernels);
  TileBuilder::Value total = builder.Input(total_type_);
  const TileBuilder::Value count = builder.Input(ElementType::kInt64);
  if (is_mean_) total = builder.Apply("Div", {total, builder.Cast(count, total_type_)});
  if (finish == Finish::kSqrt || finish == Finish::kLog)
    total = builder.Apply(finish == Finish::kSqrt ? "Sqrt" : "Log", {total});
  finish_ = builder.Finish(builder.Cast(total, type));
}

void Reducer::Run(Device& device, const Tensor& data, AxisMask axes, Tensor& output) const {
  if (output.size() == 0) return;
  auto count = static_cast<int64_t>(data.size() / output.size());
  if (is_mean_ && count == 0 && kIntegerTypes.contains(data.type()))
    FailArgument("the mean of no integers is undefined: the input is ", data);
  Tensor scratch;
  const Tensor& terms = widen_(device, data, scratch);
  if (!finish_) return Reduce(device, reduction_, terms, axes, output);
  Tensor totals = device.cache().Allocate(total_type_, output.shape());
  Reduce(device, reduction_, terms, axes, totals);
  const Tensor divisor = Tensor::Borrow({}, std::span(&count, 1));
  RunTileProgram(device, *finish_, {&totals, &divisor}, output);
}

Tensor Reducer::operator()(Device& device, const Tensor& data, AxisMask axes) const {
  Tensor output = device.cache().Allocate(data.type(), ReducedShape(data.shape(), axes, true));
  Run(device, data, axes, output);
  return output;
}

}  // namespace lanewise
