// Operators that give the same elements another shape. None copies.
#include <utility>

#include "opset/schema/axes.h"
#include "opset/schema/definition.h"

namespace lanewise {
namespace {

class ReshapeShape {
 public:
  explicit ReshapeShape(NodeSetup& node)
      : wanted_(node, "shape", 1, 5, ListOperand::Need::kRequired),
        zero_is_literal_(node.opset() >= 14 && node.Flag("allowzero")) {}

  PartialShape operator()(const ShapeCall& call) const {
    const std::optional<IntList> list = wanted_(call);
    if (!list) return UnknownDims(wanted_.length(call));
    const IntList& wanted = *list;
    const Dims input = call.dims(0);
    const auto refuse = [&](std::string_view why) {
      FailArgument("cannot reshape ", input, " to ", wanted, ": ", why);
    };
    if (wanted.size() > kMaxRank) refuse(Text("the rank is above the limit of ", kMaxRank));
    // An unknown dimension that is copied is left out of both counts of elements.
    Dims counted = input;
    int64_t given = 1;
    Dims result;
    std::optional<size_t> inferred;
    for (size_t axis = 0; axis < wanted.size(); ++axis) {
      result.push_back(wanted[axis]);
      if (wanted[axis] < -1) refuse("a dimension is below -1");
      if (wanted[axis] == -1) {
        if (inferred) refuse("only one dimension may be -1");
        inferred = axis;
        continue;
      }
      if (wanted[axis] == 0 && !zero_is_literal_) {
        if (axis >= input.rank()) refuse("a 0 has no dimension to copy");
        result[axis] = input[axis];
      }
      IsKnown(result[axis]) ? given = DimProduct(given, result[axis]) : counted[axis] = 1;
    }
    if (inferred) {
      if (given == 0) refuse("beside a 0, the -1 could be anything");
      result[*inferred] = Quotient(counted, given);
    }
    if (Differ(DimProduct(result), DimProduct(input))) refuse("the number of elements differs");
    return result;
  }

 private:
  // The product of `dims` over `divisor`. That is a symbol if the sizes beside it cancel out.
  static int64_t Quotient(const Dims& dims, int64_t divisor) {
    int64_t sizes = 1;
    int64_t symbols = 1;
    for (const int64_t dim : dims) {
      int64_t& product = IsKnown(dim) ? sizes : symbols;
      product = DimProduct(product, dim);
    }
    return symbols == 1 ? sizes / divisor : sizes == divisor ? symbols : kUnknownDim;
  }

  ListOperand wanted_;
  bool zero_is_literal_;
};

class FlattenShape {
 public:
  explicit FlattenShape(NodeSetup& node) : axis_(node.Int("axis", 1)) {}

  PartialShape operator()(const ShapeCall& call) const {
    const Dims input = call.dims(0);
    const size_t axis =
        std::cmp_equal(axis_, input.rank()) ? input.rank() : ResolveAxis(axis_, input.rank());
    return Dims{DimProduct(input.first(axis)), DimProduct(input.from(axis))};
  }

 private:
  int64_t axis_;
};

class SqueezeShape {
 public:
  explicit SqueezeShape(NodeSetup& node) : axes_(node, "axes", 1, 13) {}

  PartialShape operator()(const ShapeCall& call) const {
    const Dims input = call.dims(0);
    const std::optional<IntList> axes = axes_(call);
    if (!axes || (!axes_.present() && !input.all_known())) return std::nullopt;
    const AxisMask named = NamedAxes(*axes, input.rank());
    Dims result;
    for (size_t axis = 0; axis < input.rank(); ++axis) {
      if (HasAxis(named, axis) && Differ(input[axis], 1))
        FailArgument("cannot squeeze axis ", axis, " of ", input, ": it is not 1");
      if (axes_.present() ? !HasAxis(named, axis) : input[axis] != 1) result.push_back(input[axis]);
    }
    return result;
  }

 private:
  ListOperand axes_;
};

class UnsqueezeShape {
 public:
  explicit UnsqueezeShape(NodeSetup& node)
      : axes_(node, "axes", 1, 13, ListOperand::Need::kRequired) {}

  PartialShape operator()(const ShapeCall& call) const {
    const Dims input = call.dims(0);
    const std::optional<IntList> axes = axes_(call);
    if (!axes) return UnknownDims(DimSum(static_cast<int64_t>(input.rank()), axes_.length(call)));
    const size_t rank = input.rank() + axes->size();
    const AxisMask inserted = ResolveAxes(*axes, rank);
    Dims result;
    const int64_t* next = input.begin();
    for (size_t axis = 0; axis < rank; ++axis)
      result.push_back(HasAxis(inserted, axis) ? 1 : *next++);
    return result;
  }

 private:
  ListOperand axes_;
};

template <class Rule>
Routine PrepareView(NodeSetup& node) {
  return {[rule = Rule(node)](const RoutineCall& call) {
    call.Forward(0, call.input(0).Reshaped(ShapeOf(rule(call))));
  }};
}

Routine PrepareIdentity(NodeSetup&) {
  return {[](const RoutineCall& call) { call.ForwardValue(0, call.TakeValue(0)); }};
}

void LinkIdentity(ValueLinks& links) {
  links.Pass(links.node().inputs[0], links.node().outputs[0]);
}

}  // namespace

OperatorList ViewOperators() {
  return {
      {{"Identity", kStorableTypes, relations::kElementwise},
       kPureView,
       Infer<FirstInputShape>,
       PrepareIdentity,
       LinkIdentity},
      {{"Flatten", kStorableTypes, relations::kOneElementType},
       kPureView,
       Infer<FlattenShape>,
       PrepareView<FlattenShape>},
      {{"Reshape", kStorableTypes, relations::kUnarySameElement, {2}},
       kPureView.ShapedBy(Input(1)),
       Infer<ReshapeShape>,
       PrepareView<ReshapeShape>},
      {{"Squeeze", kStorableTypes, relations::kUnarySameElement, kOneOrTwo},
       kPureView.ShapedBy(Input(1)),
       Infer<SqueezeShape>,
       PrepareView<SqueezeShape>},
      {{"Unsqueeze", kStorableTypes, relations::kUnarySameElement, kOneOrTwo},
       kPureView.ShapedBy(Input(1)),
       Infer<UnsqueezeShape>,
       PrepareView<UnsqueezeShape>},
  };
}

}  // namespace lanewise
