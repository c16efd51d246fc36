#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "dispatch/elementwise/elementwise.h"
#include "runtime/rewrites/rewrites.h"

namespace lanewise {
namespace {

// Bounds the time to load: each node that joins an activation builds its program again.
constexpr size_t kLongestActivation = 8;

// Each of the Take functions adds `reader` to `fusion`, or returns false.
class EpilogueFuser {
 public:
  // `node` is to replace `reader`, which reads its result as `value`.
  EpilogueFuser(Editor& editor, FlatNode& node, const FlatNode& reader, ValueId value)
      : editor_(editor), node_(node), reader_(reader), value_(value) {}

  bool Take(Fusion& fusion) const {
    return TakeAddend(fusion) || TakeClamp(fusion) || TakeActivation(fusion);
  }

 private:
  // First a bias, which is a constant list, and then a residual, which is not constant.
  bool TakeAddend(Fusion& fusion) const {
    if (!Matches(&reader_, "Add") || fusion.clamp || fusion.activation) return false;
    const ValueId addend = OtherInput(reader_, value_);
    const Tensor constant = editor_.Constant(addend);
    const bool has_residual =
        !fusion.addends.empty() && !editor_.Constant(node_.inputs[fusion.addends.back()]).defined();
    if (constant.defined() ? !fusion.addends.empty() || !IsList(constant) : has_residual)
      return false;
    fusion.addends.push_back(AppendInput(node_, addend));
    return true;
  }

  static bool IsList(const Tensor& tensor) {
    return tensor.rank() > 0 && tensor.shape().element_count() == tensor.shape().back();
  }

  bool TakeClamp(Fusion& fusion) const {
    if (fusion.clamp || fusion.activation) return false;
    if (Matches(&reader_, "Relu")) {
      fusion.clamp = {0, std::numeric_limits<double>::infinity()};
    } else if (Matches(&reader_, "Clip") && reader_.opset >= 11 && reader_.inputs.size() == 3) {
      const std::optional<double> low = editor_.Scalar(reader_.inputs[1]);
      const std::optional<double> high = editor_.Scalar(reader_.inputs[2]);
      // Clip takes -0 as less than +0. The product's clamp matches that only for a low bound of +0.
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
    ProgramBuilder builder(editor_.device().kernels());
    std::vector values{builder.Input(type)};
    if (fusion.activation) values = builder.Inline(*fusion.activation, values);
    fusion.activation = std::make_shared<const ElementwiseProgram>(
        builder.Finish(builder.Inline(work->program, values)));
    return true;
  }

  Editor& editor_;
  FlatNode& node_;
  const FlatNode& reader_;
  ValueId value_;
};

}  // namespace

// A node that takes over its reader moves to that place, and is visited again there.
bool FuseEpilogues(Editor& editor) {
  return editor.ForEachNode([&](FlatNode& node) {
    if (!node.traits().takes_epilogue || !editor.IsFloat(node.outputs[0])) return false;
    FlatNode* reader = editor.SoleReader(node.outputs[0]);
    if (reader == nullptr || !reader->traits().elementwise) return false;
    FlatNode fused = TakingOver(node, *reader);
    Fusion fusion = node.fusion ? *node.fusion : Fusion();
    if (!EpilogueFuser(editor, fused, *reader, node.outputs[0]).Take(fusion)) return false;
    fused.fusion = std::make_shared<const Fusion>(std::move(fusion));
    editor.Replace(*reader, std::move(fused));
    return true;
  });
}

}  // namespace lanewise
