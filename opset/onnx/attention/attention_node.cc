#include "opset/onnx/attention/attention_node.h"

#include <cmath>
#include <limits>

namespace lanewise {

void RequireShape(const ShapeCall& call, size_t i, std::string_view name, const Dims& expected) {
  if (call.has_input(i) && !MayEqual(call.dims(i), expected))
    FailArgument(name, " has the shape ", call.dims(i), ", but must have ", expected);
}

void RequireTogether(const NodeSetup& node, size_t first, size_t second, std::string_view names) {
  if (node.has_input(first) != node.has_input(second)) FailModel(names, " must be given together");
}

int64_t ReadHeadCount(NodeSetup& node, std::string_view name, bool is_required) {
  const int64_t count = is_required ? node.Require<int64_t>(name) : node.Int(name, 0);
  if (count < (is_required ? 1 : 0) || count > INT32_MAX)
    FailModel("the attribute ", Quoted(name), " is ", count, ", but must be from 1 to ", INT32_MAX);
  return count;
}

Dims HeadDims(const ShapeCall& call, size_t i, std::string_view name, int64_t heads) {
  const Dims x = call.dims(i);
  if (x.rank() != 3 && x.rank() != 4) FailArgument(name, " must have rank 3 or 4, but is ", x);
  if (x.back() == 0 || (x.rank() == 4 && x[1] == 0))
    FailArgument(name, " is ", x, ", but its heads may not be empty");
  if (x.rank() == 4) {
    if (heads != 0 && Differ(x[1], heads))
      FailArgument(name, " is ", x, ", but must have ", heads, " heads");
    return x;
  }
  if (heads == 0) FailArgument(name, " is ", x, ", so an attribute must give its number of heads");
  if (IsKnown(x[2]) && x[2] % heads != 0)
    FailArgument(name, " is ", x, ", which does not divide into ", heads, " heads");
  return {x[0], heads, x[1], IsKnown(x[2]) ? x[2] / heads : kUnknownDim};
}

TokenHeads HeadsOf(const Tensor& tensor, int64_t heads) {
  return tensor.rank() == 4 ? TokenHeads::OfHeads(tensor)
                            : TokenHeads::OfTokens(tensor, heads, tensor.shape()[2] / heads);
}

Tensor OutputOrScratch(const RoutineCall& call, size_t i, ElementType type, const Shape& shape) {
  return i < call.output_count() ? call.Output(i, type, shape)
                                 : call.device().cache().Allocate(type, shape);
}

ScoreSteps::ScoreSteps(const KernelTable& kernels, ElementType type, const Options& options)
    : scale_(options.scale) {
  if (!(options.softcap > 0) && options.masks == Options().masks) return;
  const ElementType wide = ComputeType(type);
  ProgramBuilder builder(kernels);
  ProgramBuilder::Value score = builder.Input(wide);
  if (options.softcap > 0) {
    const ProgramBuilder::Value cap = builder.Constant(options.softcap, wide);
    score =
        builder.Apply("Mul", {builder.Apply("Tanh", {builder.Apply("Div", {score, cap})}), cap});
  }
  for (const ElementType mask : options.masks) {
    if (mask == ElementType::kBool) {
      const double hidden = -std::numeric_limits<double>::infinity();
      score = builder.Apply("Where", {builder.Input(mask), score, builder.Constant(hidden, wide)});
    } else if (mask != ElementType::kUndefined) {
      score = builder.Apply("Add", {score, builder.Cast(builder.Input(mask), wide)});
    }
  }
  program_ = builder.Finish(score);
}

Attention ScoreSteps::Of(const TokenHeads& q, const TokenHeads& k, const TokenHeads& v,
                         const std::array<const Tensor*, 2>& masks) const {
  Attention attention = GroupedAttention(q, k, v);
  attention.scale = scale_ != 0 ? scale_ : 1 / std::sqrt(static_cast<double>(q.size));
  if (program_) attention.scoring = &*program_;
  for (const Tensor* mask : masks) {
    if (mask != nullptr)
      attention.others[attention.other_count++] = {mask, {q.batch, q.heads, q.tokens, k.tokens}};
  }
  return attention;
}

}  // namespace lanewise
