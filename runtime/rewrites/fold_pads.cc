// Converters from TensorFlow write a convolution's padding as a Pad of its own, which copies the
// whole image.
#include <algorithm>
#include <optional>
#include <utility>

#include "dispatch/elementwise/elementwise.h"
#include "runtime/rewrites/rewrites.h"

namespace lanewise {
namespace {

using List = std::vector<int64_t>;

// Far below what Conv accepts, so that the sum of two is accepted too.
bool IsOrdinaryPadding(int64_t count) { return count >= 0 && count <= (1 << 16); }

// Empty unless the value is a constant list of int64.
List ConstantList(const Editor& editor, ValueId value) {
  const Tensor list = editor.Constant(value);
  if (list.type() != ElementType::kInt64 || list.rank() != 1) return {};
  return {list.values<int64_t>().begin(), list.values<int64_t>().end()};
}

// The pads of a node that adds zeros, in the order of ONNX and for all `rank` axes. Empty for any
// other node.
List ZerosAddedBy(const Editor& editor, const FlatNode* pad, size_t rank) {
  if (pad == nullptr || AttributeOr<std::string>(pad->attributes, "mode", "constant") != "constant")
    return {};
  if (pad->opset < 11) {
    if (!Matches(pad, "Pad", {"mode", "pads", "value"}) || pad->inputs.size() != 1 ||
        AttributeOr<float>(pad->attributes, "value", 0) != 0)
      return {};
    return AttributeOr<List>(pad->attributes, "pads", {}).value_or(List());
  }
  if (!Matches(pad, "Pad", {"mode"}) || pad->inputs.size() > (pad->opset < 18 ? 3 : 4)) return {};
  if (const ValueId value = InputOrNone(*pad, 2); value != kNoValue) {
    const Tensor constant = editor.Constant(value);
    if (constant.size() != 1 || ScalarValue(editor.device(), constant) != 0) return {};
  }
  List pads = ConstantList(editor, InputOrNone(*pad, 1));
  if (InputOrNone(*pad, 3) == kNoValue) return pads;
  const List axes = ConstantList(editor, pad->inputs[3]);
  if (axes.empty() || pads.size() != 2 * axes.size()) return {};
  List all(2 * rank);
  for (size_t i = 0; i < axes.size(); ++i) {
    const size_t axis = static_cast<size_t>(axes[i]) + (axes[i] < 0 ? rank : 0);
    if (axis >= rank) return {};
    all[axis] = pads[i];
    all[rank + axis] = pads[axes.size() + i];
  }
  return all;
}

bool FoldPad(Editor& editor, FlatNode& conv) {
  if (!conv.Is("Conv") || editor.ReadCount(conv.inputs[0]) != 1) return false;
  const PartialShape weights = editor.ShapeOf(conv.inputs[1]);
  if (!weights || weights->rank() < 3) return false;
  const size_t rank = weights->rank();
  const size_t spatial = rank - 2;
  const FlatNode* pad = editor.Producer(conv.inputs[0]);
  const List zeros = ZerosAddedBy(editor, pad, rank);
  if (zeros.size() != 2 * rank || !std::ranges::all_of(zeros, IsOrdinaryPadding) ||
      zeros[0] + zeros[1] + zeros[rank] + zeros[rank + 1] != 0)
    return false;

  const std::optional<std::string> auto_pad =
      AttributeOr<std::string>(conv.attributes, "auto_pad", "NOTSET");
  List pads = AttributeOr(conv.attributes, "pads", List(2 * spatial)).value_or(List());
  if ((auto_pad != "NOTSET" && auto_pad != "VALID") || pads.size() != 2 * spatial ||
      !std::ranges::all_of(pads, IsOrdinaryPadding))
    return false;
  for (size_t i = 0; i < pads.size(); ++i)
    pads[i] = (auto_pad == "VALID" ? 0 : pads[i]) + zeros[i + (i < spatial ? 2 : 4)];
  FlatNode folded = conv;
  folded.inputs[0] = pad->inputs[0];
  folded.attributes.erase("auto_pad");
  folded.attributes.insert_or_assign("pads", std::move(pads));
  editor.Replace(conv, std::move(folded));
  return true;
}

}  // namespace

bool FoldPadsIntoConvolutions(Editor& editor) {
  return editor.ForEachNode([&](FlatNode& node) { return FoldPad(editor, node); });
}

}  // namespace lanewise
