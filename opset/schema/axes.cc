#include "opset/schema/axes.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace lanewise {

std::string ToString(const IntList& list) {
  constexpr size_t kMostShown = 2 * kMaxRank;
  std::vector<std::string> words;
  for (size_t i = 0; i < std::min(list.size(), kMostShown); ++i) words.push_back(Text(list[i]));
  return Text("[", JoinWords(words, ", "), list.size() > kMostShown ? ", ...]" : "]");
}

ListOperand::ListOperand(NodeSetup& node, std::string_view name, size_t input, int64_t input_since,
                         Need need)
    : name_(name), present_(node.has_input(input)) {
  const bool is_input = node.opset() >= input_since;
  if (present_ && !is_input) FailModel(Quoted(name), " is not an input before opset ", input_since);
  if (present_) input_ = input;
  if (const auto* values = is_input ? nullptr : node.Find<std::vector<int64_t>>(name)) {
    attribute_ = *values;
    present_ = true;
  }
  if (!present_ && need == Need::kRequired) {
    FailModel("the ", is_input ? "input " : "attribute ", Quoted(name), " is missing, which opset ",
              node.opset(), " requires");
  }
}

std::optional<IntList> ListOperand::operator()(const ShapeCall& call) const {
  if (!input_) return IntList(attribute_);
  const Tensor* tensor = call.known(*input_);
  if (tensor == nullptr) return length(call) == 0 ? std::optional(IntList()) : std::nullopt;
  if (tensor->rank() > 1) FailArgument(Quoted(name_), " must be a list, but is ", *tensor);
  return IntList(*tensor);
}

int64_t ListOperand::length(const ShapeCall& call) const {
  return input_ ? DimProduct(call.dims(*input_)) : std::ssize(attribute_);
}

const Tensor& RequireOneElement(const Tensor& tensor, std::string_view name) {
  if (tensor.size() != 1) FailArgument(Quoted(name), " must have one element, but is ", tensor);
  return tensor;
}

PartialShape DimsFromList(const ShapeCall& call, size_t i, std::string_view name) {
  const Dims list = call.dims(i);
  if (list.rank() != 1) FailArgument(Quoted(name), " must be a list, but has the shape ", list);
  if (call.known(i) == nullptr) return UnknownDims(list[0]);
  // A Shape refuses negative numbers, which Dims would take for unknown ones.
  return Dims(Shape(call.known(i)->values<int64_t>()));
}

int64_t SoleInteger(const Tensor& tensor, std::string_view name) {
  return IntList(RequireOneElement(tensor, name))[0];
}

int64_t CountAt(const ShapeCall& call, size_t i, std::string_view name, int64_t least) {
  if (call.known(i) == nullptr) return kUnknownDim;
  const int64_t count = SoleInteger(*call.known(i), name);
  if (count < least) FailArgument(Quoted(name), " is ", count, ", but must be at least ", least);
  return count;
}

Dims RequireDims(const ShapeCall& call, size_t i, std::string_view name, const Dims& wanted) {
  const Dims dims = call.dims(i);
  if (!MayEqual(dims, wanted))
    FailArgument(Quoted(name), " has the shape ", dims, ", but must have ", wanted);
  return dims;
}

bool SoleBool(const Tensor& tensor, std::string_view name) {
  return RequireOneElement(tensor, name).values<bool>()[0];
}

void CheckSplit(const IntList& lengths, int64_t whole) {
  int64_t left = IsKnown(whole) ? whole : INT64_MAX;
  for (size_t i = 0; i < lengths.size() && left >= 0; ++i)
    left = lengths[i] < 0 ? -1 : left - lengths[i];
  if (IsKnown(whole) ? left != 0 : left < 0)
    FailArgument("the split ", lengths, " does not add up to the dimension ", whole);
}

size_t ResolveAxis(int64_t axis, size_t rank) {
  const auto count = static_cast<int64_t>(rank);
  if (axis < -count || axis >= count)
    FailArgument("the axis ", axis, " is out of range for rank ", rank);
  return static_cast<size_t>(axis < 0 ? axis + count : axis);
}

AxisMask NamedAxes(const IntList& axes, size_t rank) {
  if (rank > kMaxRank) FailArgument("the rank ", rank, " is above the limit of ", kMaxRank);
  AxisMask mask = 0;
  for (size_t i = 0; i < axes.size(); ++i) mask |= AxisMask{1} << ResolveAxis(axes[i], rank);
  return mask;
}

AxisMask ResolveAxes(const IntList& axes, size_t rank) {
  const AxisMask mask = NamedAxes(axes, rank);
  if (std::cmp_not_equal(std::popcount(mask), axes.size()))
    FailArgument("the axes ", axes, " name an axis twice");
  return mask;
}

}  // namespace lanewise
