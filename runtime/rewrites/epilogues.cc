#include <algorithm>
#include <limits>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "dispatch/elementwise/elementwise.h"
#include "runtime/rewrites/editor.h"
#include "runtime/rewrites/rewrites.h"

namespace lanewise {
namespace {

// Bounds the time to load: each node that joins an activation builds its program again.
constexpr size_t kLongestActivation = 8;

// Each of the Take functions adds `reader` to `fusion`, or returns false.
class EpilogueFuser {
 public:
  EpilogueFuser(Editor& editor, FlatNode& node, const FlatNode& reader)
      : editor_(editor), node_(node), reader_(reader), value_(node.outputs[0]) {}

  bool Take(Fusion& fusion) const {
    return TakeAddend(fusion) || TakeClamp(fusion) || TakeActivation(fusion);
  }

 private:
  bool TakeAddend(Fusion& fusion) const {
    if (!Matches(&reader_, "Add") || fusion.residual || fusion.clamp || fusion.activation)
      return false;
    const ValueId addend = OtherInput(reader_, value_);
    const Tensor constant = editor_.Constant(addend);
    if (constant.defined() &&
        (fusion.bias || constant.rank() != 1 || !HasColumns(fusion, constant.size())))
      return false;
    // After the places of the operator's own inputs.
    node_.inputs.resize(std::max<size_t>(node_.inputs.size(), 3), kNoValue);
    (constant.defined() ? fusion.bias : fusion.residual) = node_.inputs.size();
    node_.inputs.push_back(addend);
    return true;
  }

  bool HasColumns(const Fusion& fusion, size_t count) const {
    const Tensor weights = editor_.Constant(node_.inputs[1]);
    return node_.Is("MatMul") && fusion.permutations[1].empty() && weights.defined() &&
           weights.rank() == 2 && std::cmp_equal(weights.shape()[1], count);
  }

  bool TakeClamp(Fusion& fusion) const {
    if (fusion.clamp || fusion.activation) return false;
    if (Matches(&reader_, "Relu")) {
      fusion.clamp = {0, std::numeric_limits<double>::infinity()};
    } else if (Matches(&reader_, "Clip") && reader_.opset >= 11 && reader_.inputs.size() == 3) {
      const std::optional<double> low = editor_.Scalar(reader_.inputs[1]);
      const std::optional<double> high = editor_.Scalar(reader_.inputs[2]);
      // The kernel does not order the two zeros.
      if (low && high && *low < *high && *high != 0 && (*low != 0 || !std::signbit(*low)))
        fusion.clamp = {*low, *high};
    }
    return fusion.clamp.has_value();
  }

  bool TakeActivation(Fusion& fusion) const {
    const auto work = editor_.WorkOf(reader_);
    const ElementType type = editor_.TypeOf(value_);
    if (!work || work->operands.size() != 1 || reader_.inputs[work->operands[0]] != value_ ||
        editor_.TypeOf(reader_.outputs[0]) != type)
      return false;
    if (fusion.activation && fusion.activation->instructions.size() >= kLongestActivation)
      return false;
    TileBuilder builder(editor_.device().kernels());
    std::vector values{builder.Input(type)};
    if (fusion.activation) values = builder.Inline(*fusion.activation, values);
    fusion.activation =
        std::make_shared<const TileProgram>(builder.Finish(builder.Inline(work->program, values)));
    return true;
  }

  Editor& editor_;
  FlatNode& node_;
  const FlatNode& reader_;
  ValueId value_;
};

// Whether the kernel of a product finishes its sums itself.
bool TakesEpilogue(const Editor& editor, const FlatNode& node) {
  if (node.Is("MatMul")) return true;
  if (node.Is("Conv")) return node.fusion && node.fusion->channels_last;
  if (!node.Is("Gemm") || AttributeOf<float>(node, "alpha", 1) != 1.0f) return false;
  if (node.inputs.size() < 3 || node.inputs[2] == kNoValue) return true;
  const Tensor b = editor.Constant(node.inputs[1]);
  const Tensor c = editor.Constant(node.inputs[2]);
  const size_t column_axis = AttributeOf<int64_t>(node, "transB", 0) == 0 ? 1 : 0;
  return AttributeOf<float>(node, "beta", 1) == 1.0f && b.defined() && b.rank() == 2 &&
         c.defined() && c.rank() == 1 && c.shape()[0] == b.shape()[column_axis];
}

}  // namespace

// A node that takes over its reader moves to that place, and is visited again there.
bool FuseEpilogues(FlatModel& model, Device& device) {
  Editor editor(model, device);
  return editor.ForEachNode([&](FlatNode& node) {
    if (!TakesEpilogue(editor, node) || !editor.IsWideFloat(node.outputs[0])) return false;
    FlatNode* reader = editor.SoleReader(node.outputs[0]);
    Fusion fusion = node.fusion ? *node.fusion : Fusion();
    if (reader == nullptr || !EpilogueFuser(editor, node, *reader).Take(fusion)) return false;
    TakeOver(node, *reader).fusion = std::make_shared<const Fusion>(std::move(fusion));
    return true;
  });
}

}  // namespace lanewise
