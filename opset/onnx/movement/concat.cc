// Concat, and its reverse, Split.
#include <algorithm>
#include <utility>

#include "dispatch/movement/join.h"
#include "opset/schema/axes.h"
#include "opset/schema/definition.h"
#include "opset/schema/image_layout.h"

namespace lanewise {
namespace {

class ConcatShape {
 public:
  explicit ConcatShape(NodeSetup& node) : axis_(node.Require<int64_t>("axis")) {}

  size_t axis(size_t rank) const { return ResolveAxis(axis_, rank); }

  PartialShape operator()(const ShapeCall& call) const {
    Dims result = call.dims(0);
    const size_t joined = axis(result.rank());
    for (size_t i = 1; i < call.input_count(); ++i) {
      const Dims next = call.dims(i);
      bool fits = next.rank() == result.rank();
      for (size_t other = 0; fits && other < next.rank(); ++other) {
        if (other == joined) continue;
        fits = !Differ(result[other], next[other]);
        result[other] = BetterKnown(result[other], next[other]);
      }
      if (!fits)
        FailArgument("cannot join the shapes ", call.dims(0), " and ", next, " along axis ",
                     joined);
      result[joined] = DimSum(result[joined], next[joined]);
    }
    return result;
  }

 private:
  int64_t axis_;
};

Routine PrepareConcat(NodeSetup& node) {
  return {
      [rule = ConcatShape(node), layout = ImageLayout(node, kAllInputs)](const RoutineCall& call) {
        Tensor& output =
            call.Output(0, call.input(0).type(), layout.Stored(rule(layout.InModelOrder(call))));
        if (output.size() == 0) return;
        const size_t axis = layout.StoredAxis(rule.axis(output.rank()), output.rank());
        JoinAlong(call.device(), call.inputs(), axis, output);
      }};
}

class SplitShapes {
 public:
  explicit SplitShapes(NodeSetup& node)
      : axis_(node.Int("axis", 0)),
        lengths_(node, "split", 1, 13),
        parts_(node.output_count()),
        may_be_uneven_(node.opset() >= 18) {
    const auto* wanted = may_be_uneven_ ? node.Find<int64_t>("num_outputs") : nullptr;
    if (wanted == nullptr) return;
    if (lengths_.present()) FailModel("it has both 'split' and 'num_outputs'");
    if (std::cmp_not_equal(*wanted, parts_))
      FailModel("'num_outputs' is ", *wanted, ", but it has ", Counted(parts_, "output"));
  }

  size_t axis(size_t rank) const { return ResolveAxis(axis_, rank); }

  // Calls visit(part, its dimensions) for each output in turn.
  template <class Visit>
  void ForEachPart(const ShapeCall& call, const Visit& visit) const {
    Dims dims = call.dims(0);
    int64_t& length = dims[axis(dims.rank())];
    const int64_t whole = length;
    const std::optional<IntList> given = lengths_(call);
    const bool is_even = given && given->empty() && IsKnown(whole);
    const int64_t even = is_even ? EvenLength(whole) : 0;
    if (given && !given->empty()) Check(*given, whole);
    for (size_t part = 0; part < parts_; ++part) {
      length = is_even ? std::min(even, whole - even * static_cast<int64_t>(part))
               : given && !given->empty() ? (*given)[part]
                                          : kUnknownDim;
      visit(part, dims);
    }
  }

 private:
  // From opset 18, the last part may be shorter.
  int64_t EvenLength(int64_t whole) const {
    const auto count = static_cast<int64_t>(parts_);
    const int64_t even = whole / count + (whole % count != 0 ? 1 : 0);
    if (whole % count != 0 && (!may_be_uneven_ || even * (count - 1) > whole))
      FailArgument("cannot split a dimension of ", whole, " into ", parts_, " equal parts");
    return even;
  }

  void Check(const IntList& given, int64_t whole) const {
    if (given.size() != parts_)
      FailArgument("the split ", given, " does not match ", Counted(parts_, "output"));
    CheckSplit(given, whole);
  }

  int64_t axis_;
  ListOperand lengths_;
  size_t parts_;
  bool may_be_uneven_;
};

void InferSplit(NodeSetup& node, const ShapeCall& call, std::span<PartialShape> outputs) {
  SplitShapes(node).ForEachPart(call, [&](size_t part, const Dims& dims) { outputs[part] = dims; });
}

Routine PrepareSplit(NodeSetup& node) {
  return {[rule = SplitShapes(node), layout = ImageLayout(node)](const RoutineCall& call) {
    const Tensor& data = call.input(0);
    const size_t axis = layout.StoredAxis(rule.axis(data.rank()), data.rank());
    rule.ForEachPart(layout.InModelOrder(call), [&](size_t part, const Dims& dims) {
      call.Output(part, data.type(), layout.Stored(dims));
    });
    if (data.size() != 0) SplitAlong(call.device(), data, axis, call.outputs());
  }};
}

}  // namespace

OperatorList ConcatOperators() {
  return {
      {{"Concat", kAllTypes, relations::kOneElementType, kOneOrMore},
       kPure.OnImages(kAllInputs),
       Infer<ConcatShape>,
       PrepareConcat},
      {{"Split", kAllTypes, relations::kUnarySameElement, kOneOrTwo, kOneOrMore},
       kPureMove.ShapedBy(Input(1)).OnImages(),
       InferSplit,
       PrepareSplit},
  };
}

}  // namespace lanewise
