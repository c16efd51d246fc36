// Exporters slice Q, K and V out of one transposed tensor, and transpose K between two Reshapes.
// Both patterns are rewritten to end in a plain Transpose, which attention applies through strides,
// without a copy.
#include <algorithm>
#include <numeric>
#include <utility>

#include "runtime/rewrites/rewrites.h"

namespace lanewise {
namespace {

Dims WithLastTwoExchanged(Dims dims) {
  std::swap(dims[dims.rank() - 2], dims[dims.rank() - 1]);
  return dims;
}

Permutation ExchangeOfLastTwo(size_t rank) {
  Permutation order(rank);
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[rank - 2], order[rank - 1]);
  return order;
}

// Evaluates a list of dimensions that Shape, Slice and Concat build from shapes and constants. An
// unknown dimension appears as its symbol (see core/dims.h). Undefined for any other value.
Tensor ListOfDims(const Editor& editor, ValueId value, int depth = 3) {
  if (Tensor constant = editor.Constant(value); constant.defined()) {
    // A size below -1 is an error for a run to report, and would pass for a symbol here.
    const auto is_symbol = [](int64_t dim) { return dim < kUnknownDim; };
    return std::ranges::any_of(constant.values<int64_t>(), is_symbol) ? Tensor() : constant;
  }
  const FlatNode* node = depth > 0 && value != kNoValue ? editor.Producer(value) : nullptr;
  if (Matches(node, "Shape", {"start"}) &&
      AttributeOr<int64_t>(node->attributes, "start", 0) == 0) {
    const PartialShape shape = editor.ShapeOf(node->inputs[0]);
    return shape ? Tensor::From<int64_t>({std::ssize(shape->from(0))}, shape->from(0)) : Tensor();
  }
  // Inference has found no fault in a node whose result has a known shape.
  const PartialShape shape = node != nullptr ? editor.ShapeOf(value) : std::nullopt;
  const bool is_concat = Matches(node, "Concat", {"axis"});
  if (!(is_concat || Matches(node, "Slice")) || !shape || shape->rank() != 1 ||
      !shape->all_known() || std::cmp_greater(shape->back(), kMaxRank))
    return {};
  std::vector<Tensor> inputs;
  for (const ValueId input : node->inputs) {
    inputs.push_back(is_concat || inputs.empty() ? ListOfDims(editor, input, depth - 1)
                                                 : editor.Constant(input));
    if (!inputs.back().defined()) return {};
  }
  return editor.Evaluate(node->op_type, inputs, node->attributes);
}

// The shape of a Reshape's result. It says more than inference does, where the new shape is made
// from that of another value.
PartialShape ShapeOfReshape(const Editor& editor, const FlatNode& reshape) {
  PartialShape shape = editor.ShapeOf(reshape.outputs[0]);
  const Tensor list = ListOfDims(editor, InputOrNone(reshape, 1));
  for (size_t axis = 0; shape && list.defined() && axis < std::min(shape->rank(), list.size());
       ++axis) {
    // 0 and -1 stand for other numbers.
    if (const int64_t dim = list.values<int64_t>()[axis]; dim != 0 && dim != -1)
      (*shape)[axis] = dim;
  }
  return shape;
}

// Reshape, Transpose and Reshape that only transpose each matrix of a batch become one Transpose.
bool DropReshapesAroundTranspose(Editor& editor, FlatNode& last) {
  const FlatNode* transpose = last.Is("Reshape") ? editor.Producer(last.inputs[0]) : nullptr;
  const Permutation order = PermutationOf(transpose);
  if (order.size() < 2 || order != ExchangeOfLastTwo(order.size())) return false;
  const FlatNode* first = editor.Producer(transpose->inputs[0], "Reshape", {"allowzero"});
  if (first == nullptr || !Matches(&last, "Reshape", {"allowzero"})) return false;
  const PartialShape given = editor.ShapeOf(first->inputs[0]);
  const PartialShape joined = ShapeOfReshape(editor, *first);
  const PartialShape result = ShapeOfReshape(editor, last);
  if (!given || !joined || !result || given->rank() < 2 || joined->rank() != order.size() ||
      !AlwaysEqual(given->from(given->rank() - 2), joined->from(joined->rank() - 2)) ||
      !AlwaysEqual(WithLastTwoExchanged(*given), *result))
    return false;
  editor.Replace(last, MakeNode(last, "Transpose", {first->inputs[0]}, last.outputs[0],
                                {{"perm", ExchangeOfLastTwo(given->rank())}}));
  return true;
}

// Squeeze(Slice(Transpose(x))) at one index of the first axis becomes Transpose(Gather(x)).
bool PickBeforeTransposing(Editor& editor, FlatNode& squeeze) {
  FlatNode* slice = Matches(&squeeze, "Squeeze", {"axes"})
                        ? editor.Producer(squeeze.inputs[0], "Slice")
                        : nullptr;
  if (slice == nullptr || slice->inputs.size() < 3 ||
      editor.SoleReader(slice->outputs[0]) != &squeeze)
    return false;
  const ValueId whole = slice->inputs[0];
  const FlatNode* transpose = editor.Producer(whole);
  Permutation order = PermutationOf(transpose);
  // Whole rows are quick to gather, and the first Transpose must have no other use.
  const std::vector<FlatNode*> readers = editor.Readers(whole, editor.ReadCount(whole));
  if (order.size() < 3 || order.back() != std::ssize(order) - 1 || readers.empty() ||
      !std::ranges::all_of(readers, [](const FlatNode* reader) { return reader->Is("Slice"); }))
    return false;
  const Tensor start = editor.Constant(slice->inputs[1]);
  const PartialShape before = editor.ShapeOf(whole);
  const PartialShape cut = editor.ShapeOf(slice->outputs[0]);
  const PartialShape after = editor.ShapeOf(squeeze.outputs[0]);
  if (start.type() != ElementType::kInt64 || start.size() != 1 || !before || !cut || !after ||
      before->rank() != order.size() || (*before)[0] < 2 || (*cut)[0] != 1 ||
      !AlwaysEqual(before->from(1), *after) || start.values<int64_t>()[0] < 0 ||
      start.values<int64_t>()[0] >= (*before)[0])
    return false;

  const int64_t axis = order.front();
  order.erase(order.begin());
  for (int64_t& other : order) other -= other > axis ? 1 : 0;
  const ValueId picked = editor.NewValue("", editor.TypeOf(whole));
  editor.Replace(*slice, MakeNode(*slice, "Gather",
                                  {transpose->inputs[0], editor.NewConstant(start.Reshaped({}))},
                                  picked, {{"axis", axis}}));
  editor.Replace(squeeze,
                 MakeNode(squeeze, "Transpose", {picked}, squeeze.outputs[0], {{"perm", order}}));
  return true;
}

}  // namespace

bool SimplifyHeadSplits(Editor& editor) {
  return editor.ForEachNode([&](FlatNode& node) {
    return DropReshapesAroundTranspose(editor, node) || PickBeforeTransposing(editor, node);
  });
}

}  // namespace lanewise
