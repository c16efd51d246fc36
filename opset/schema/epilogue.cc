#include "opset/schema/epilogue.h"

namespace lanewise {

FusedEpilogue::FusedEpilogue(const NodeSetup& node)
    : type_(node.output_type(0)),
      channels_last_(node.fusion().channels_last),
      addends_(node.fusion().addends),
      clamp_(node.fusion().clamp),
      activation_(node.fusion().activation),
      widen_(node.kernels(), type_, ComputeType(type_)) {}

ElementwiseProgram FusedEpilogue::BuildSecondPass(const KernelTable& kernels, size_t taken) const {
  ProgramBuilder builder(kernels);
  ProgramBuilder::Value value = builder.Input(type_);
  for (size_t i = taken; i < addends_.size(); ++i)
    value = builder.Apply("Add", {value, builder.Input(type_)});
  if (clamp_)
    value = builder.Apply("Clamp", {value, builder.Constant(clamp_->first, type_),
                                    builder.Constant(clamp_->second, type_)});
  if (activation_) value = builder.Inline(*activation_, {&value, 1}).front();
  return builder.Finish(value);
}

size_t FusedEpilogue::TakeAddends(const RoutineCall& call, const Shape& shape, Room room,
                                  Tensor& wide_bias, Epilogue& epilogue) const {
  if (room == Room::kNone) return 0;
  size_t taken = 0;
  if (const Tensor& first = call.input(addends_[0]);
      room == Room::kAll && first.rank() > 0 && first.rank() <= shape.rank() &&
      first.shape().back() == shape.back() && first.shape().element_count() == shape.back()) {
    epilogue.finishing.bias = widen_(call.device(), first, wide_bias).data();
    ++taken;
  }
  if (taken < addends_.size() && call.input(addends_[taken]).shape() == shape)
    epilogue.finishing.residual = call.input(addends_[taken++]).data();
  return taken;
}

void FusedEpilogue::TakeRest(Epilogue& epilogue) const {
  epilogue.finishing.clamps = clamp_.has_value();
  if (clamp_) std::tie(epilogue.finishing.low, epilogue.finishing.high) = *clamp_;
  epilogue.activation = activation_.get();
}

std::optional<Epilogue> FusedEpilogue::Whole(const RoutineCall& call, const Shape& shape,
                                             Room room) const {
  Epilogue epilogue;
  Tensor unused;
  if (!addends_.empty() && TakeAddends(call, shape, room, unused, epilogue) != addends_.size())
    return std::nullopt;
  TakeRest(epilogue);
  return epilogue;
}

Shape FusedEpilogue::BroadcastWithAddends(const RoutineCall& call, const Shape& shape) const {
  const ElementwiseWork addition{.channels_last = channels_last_};
  Shape sum = shape;
  for (const size_t addend : addends_)
    sum = addition.ResultShape(std::array<const Shape*, 2>{&sum, &call.input(addend).shape()});
  return sum;
}

void FusedEpilogue::RunSecondPass(const RoutineCall& call, size_t taken, const Tensor& result,
                                  Tensor& output) const {
  std::array<const Tensor*, 1 + Fusion::kMostAddends> operands{&result};
  size_t count = 1;
  for (size_t i = taken; i < addends_.size(); ++i) operands[count++] = &call.input(addends_[i]);
  const ElementwiseProgram& program =
      second_passes_[taken].Get([&] { return BuildSecondPass(call.device().kernels(), taken); });
  RunProgram(call.device(), program, {operands.data(), count}, std::array{&output});
}

}  // namespace lanewise
