// Each operator's traits and shape rule, against what its routine does with its examples. A trait
// must be claimed exactly where it holds.
#include <cmath>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tests/opset/examples.h"

namespace lanewise {

void PrintTo(const OperatorDefinition* op, std::ostream* out) { *out << op->declaration.name; }

namespace {

using Tensors = std::vector<Tensor>;

// Copies of the tensor that each have one element changed, and one with all elements rotated.
Tensors Variations(const Tensor& tensor) {
  Tensors variations;
  for (size_t i = 0; i < std::min<size_t>(tensor.size(), 8); ++i) {
    std::vector<Real> values = {0, 1, 2, GetElement(tensor, i) + 1};
    if (kFloatTypes.contains(tensor.type())) values.insert(values.end(), {-1, 0.5, 9, kInf, kNan});
    for (const Real value : values) SetElement(variations.emplace_back(tensor.Clone()), i, value);
  }
  Tensor& rotated = variations.emplace_back(tensor.Clone());
  for (size_t i = 0; i < tensor.size(); ++i)
    SetElement(rotated, i, GetElement(tensor, (i + 1) % tensor.size()));
  return variations;
}

Tensor Reversed(const Tensor& tensor) {
  Tensor reversed = tensor.Clone();
  for (size_t i = 0; i < tensor.size(); ++i)
    SetElement(reversed, i, GetElement(tensor, tensor.size() - 1 - i));
  return reversed;
}

bool SameValues(const Tensors& a, const Tensors& b) {
  return std::ranges::equal(a, b, [](const Tensor& x, const Tensor& y) { return !!Same(x, y); });
}

bool SameShapes(const Tensors& a, const Tensors& b) {
  return std::ranges::equal(a, b, {}, &Tensor::shape, &Tensor::shape);
}

class OperatorTraits : public testing::TestWithParam<const OperatorDefinition*> {
 protected:
  static const OperatorDefinition& op() { return *GetParam(); }
  static const Traits& traits() { return op().traits; }

  static std::vector<Example> Examples() {
    const TypeSet types = op().declaration.types.newest();
    return ExamplesOf(op(), types.contains(kFloat32) ? kFloat32 : types.members()[0]);
  }

  NodeSetup SetUpNode(const Example& example, const Fusion& fusion = {}) {
    TypeSolver solver;
    std::vector<NodeSetup::Input> inputs;
    std::vector<ValueId> input_ids;
    for (const Tensor& input : example.inputs) {
      inputs.push_back({input.type()});
      input_ids.push_back(input.defined() ? solver.AddValue("in", {{input.type()}}) : kNoValue);
    }
    std::vector<ValueId> output_ids(example.output_count);
    for (ValueId& id : output_ids) id = solver.AddValue("out");
    solver.AddNode("node", op().declaration, kNewestOnnxOpset, input_ids, output_ids,
                   example.attributes);
    solver.Solve();
    std::vector<ElementType> output_types;
    for (const ValueId id : output_ids) output_types.push_back(solver[id].types.only());
    return {device_, kNewestOnnxOpset, example.attributes, inputs, output_types, fusion};
  }

  // Any defined tensors in `outputs` lend their memory.
  Tensors Compute(const Example& example, const Fusion& fusion = {}, Tensors outputs = {}) {
    NodeSetup node = SetUpNode(example, fusion);
    return Run(op().PrepareRoutine(node), example, std::move(outputs));
  }

  Tensors Run(const Routine& routine, const Example& example, Tensors outputs = {}) {
    std::vector<const Tensor*> inputs;
    for (const Tensor& input : example.inputs) inputs.push_back(&input);
    outputs.resize(example.output_count);
    std::vector<Tensor*> slots;
    for (Tensor& output : outputs) slots.push_back(&output);
    routine.run(RoutineCall(device_, inputs, slots));
    return outputs;
  }

  // Absent if the operator refuses the call.
  std::optional<Tensors> TryCompute(const Example& example, const Fusion& fusion = {}) {
    try {
      return Compute(example, fusion);
    } catch (const Error&) {
      return std::nullopt;
    }
  }

  // For each input that some example gives, whether its elements can make `same` false.
  std::map<size_t, bool> InputsThatMatter(bool same(const Tensors&, const Tensors&)) {
    std::map<size_t, bool> matters;
    for (const Example& example : Examples()) {
      const Tensors usual = Compute(example);
      for (size_t i = 0; i < example.inputs.size(); ++i) {
        if (!example.inputs[i].defined()) continue;
        Example varied = example;
        for (const Tensor& variation : Variations(example.inputs[i])) {
          varied.inputs[i] = variation;
          const std::optional<Tensors> results = TryCompute(varied);
          matters[i] |= results && !same(*results, usual);
        }
      }
    }
    return matters;
  }

  // The shape rule's answer if it sees these dimensions, and the elements of the `constants`.
  std::vector<PartialShape> Inferred(const Example& example, const std::vector<Dims>& dims,
                                     Ports constants) {
    std::vector<const Tensor*> tensors(dims.size());
    std::vector<const Dims*> shapes(dims.size());
    for (size_t i = 0; i < dims.size(); ++i) {
      if (!example.inputs[i].defined()) continue;
      shapes[i] = &dims[i];
      if (constants.has_input(i)) tensors[i] = &example.inputs[i];
    }
    NodeSetup node = SetUpNode(example);
    std::vector<PartialShape> outputs(example.output_count);
    op().shape(node, ShapeCall(device_, tensors, shapes.data()), outputs);
    return outputs;
  }

  Tensor WithChannelsLast(const Tensor& image) {
    return Call(context_, "Transpose", {image}, {{"perm", Ints{0, 2, 3, 1}}});
  }

  Device device_{{.threads = 1}};
  Context context_{{.threads = 1}};
};

std::vector<const OperatorDefinition*> OperatorsWithExamples() {
  std::vector<const OperatorDefinition*> operators;
  for (const OperatorDefinition* op : AllOperators()) {
    if (HasExamples(*op)) operators.push_back(op);
  }
  return operators;
}

INSTANTIATE_TEST_SUITE_P(All, OperatorTraits, testing::ValuesIn(OperatorsWithExamples()),
                         [](const auto& instance) {
                           return std::string(instance.param->declaration.name) +
                                  (instance.param->domain.empty() ? "" : "OfAnotherDomain");
                         });

TEST_P(OperatorTraits, Deterministic) {
  for (const Example& example : Examples()) {
    NodeSetup node = SetUpNode(example);
    const Routine routine = op().PrepareRoutine(node);
    EXPECT_EQ(traits().deterministic, SameValues(Run(routine, example), Run(routine, example)));
  }
}

TEST_P(OperatorTraits, ShapedBy) {
  for (const auto& [input, matters] : InputsThatMatter(SameShapes))
    EXPECT_EQ(traits().shaped_by.has_input(input), matters) << "input " << input;
}

TEST_P(OperatorTraits, Reads) {
  for (const auto& [input, matters] : InputsThatMatter(SameValues))
    EXPECT_EQ(traits().reads.has_input(input), matters) << "input " << input;
}

TEST_P(OperatorTraits, Elementwise) {
  for (const Example& example : Examples()) {
    NodeSetup node = SetUpNode(example);
    EXPECT_EQ(traits().elementwise, op().PrepareRoutine(node).elementwise != nullptr);
    if (!traits().elementwise) continue;
    Example reversed = example;
    for (Tensor& input : reversed.inputs) input = Reversed(input);
    EXPECT_TRUE(Same(Compute(reversed)[0], Reversed(Compute(example)[0])));
  }
}

TEST_P(OperatorTraits, View) {
  for (const Example& example : Examples()) {
    EXPECT_EQ(traits().view,
              !example.inputs.empty() && Compute(example)[0].data() == example.inputs[0].data());
  }
}

TEST_P(OperatorTraits, MovesElements) {
  // Only an operator that just moves elements commutes with a function of the values that keeps
  // neither their order nor any value.
  const auto scrambled = [](const Tensor& tensor) {
    Tensor result = tensor.Clone();
    for (size_t i = 0; i < tensor.size(); ++i)
      SetElement(result, i, std::fmod(GetElement(tensor, i) * 5 + 3, 11));
    return result;
  };
  bool commutes = !traits().elementwise;
  for (Example example : Examples()) {
    if (traits().optional_outputs) example.output_count = 1;
    Tensors expected = Compute(example);
    std::ranges::transform(expected, expected.begin(), scrambled);
    if (!example.inputs.empty()) example.inputs[0] = scrambled(example.inputs[0]);
    const std::optional<Tensors> results = TryCompute(example);
    commutes &= results && SameValues(*results, expected);
  }
  EXPECT_EQ(traits().moves_elements, commutes);
}

TEST_P(OperatorTraits, Dequantizes) {
  // This trait is a judgement of what an operator is for.
  EXPECT_EQ(traits().dequantizes, op().declaration.name.starts_with("Dequantize"));
}

TEST_P(OperatorTraits, OptionalOutputs) {
  for (const Example& example : Examples()) {
    Example first_only = example;
    first_only.output_count = 1;
    const std::optional<Tensors> alone = TryCompute(first_only);
    EXPECT_EQ(traits().optional_outputs,
              example.output_count > 1 && alone && Same(alone->front(), Compute(example)[0]));
  }
}

TEST_P(OperatorTraits, UpdatesInPlace) {
  for (Example example : Examples()) {
    const Tensors expected = Compute(example);
    Tensors shared(example.output_count);
    for (size_t input = 0, output = 0; input < example.inputs.size(); ++input) {
      if (!traits().updates.has_input(input)) continue;
      while (!traits().updates.has_output(output)) ++output;
      shared[output++] = example.inputs[input] = example.inputs[input].Clone();
    }
    const Tensors results = Compute(example, {}, shared);
    EXPECT_TRUE(SameValues(results, expected));
    for (size_t i = 0; i < shared.size(); ++i)
      EXPECT_TRUE(!shared[i].defined() || shared[i].data() == results[i].data());
  }
}

TEST_P(OperatorTraits, TakesEpilogue) {
  for (const Example& example : Examples()) {
    const Tensor result = Compute(example, {.clamp = std::pair(-77.0, -77.0)})[0];
    EXPECT_EQ(traits().takes_epilogue, GetElement(result, 0) == -77);
  }
}

TEST_P(OperatorTraits, Images) {
  const Fusion channels_last{.channels_last = true};
  // This trait is a judgement of speed: only a convolution repays two Transposes.
  EXPECT_EQ(traits().prefers_channels_last,
            traits().images.inputs != 0 && op().declaration.name.find("Conv") != std::string::npos);
  for (Example example : Examples()) {
    const Tensors usual = Compute(example);
    if (traits().images.inputs == 0) {
      EXPECT_TRUE(SameValues(Compute(example, channels_last), usual));
      continue;
    }
    for (size_t i = 0; i < example.inputs.size(); ++i) {
      if (traits().images.has_input(i)) example.inputs[i] = WithChannelsLast(example.inputs[i]);
    }
    if (traits().optional_outputs) example.output_count = 1;
    const Tensors results = Compute(example, channels_last);
    for (size_t i = 0; i < results.size(); ++i)
      EXPECT_TRUE(Near(results[i], WithChannelsLast(usual[i]), 1e-5));
  }
}

TEST_P(OperatorTraits, ShapeRuleIsExactOnceItKnowsWhatShapesTheResult) {
  // For these operators, the length of the given axis is a count that only a run can find.
  const std::map<std::string_view, size_t> counted = {
      {"NonZero", 1}, {"Compress", 1}, {"NonMaxSuppression", 0}, {"Unique", 0}};
  const auto counts = counted.find(op().declaration.name);
  for (const Example& example : Examples()) {
    std::vector<Dims> dims;
    for (const Tensor& input : example.inputs) dims.emplace_back(input.shape());
    const Tensors results = Compute(example);
    const std::vector<PartialShape> inferred = Inferred(example, dims, traits().shaped_by);
    for (size_t i = 0; i < results.size(); ++i) {
      Dims expected = results[i].shape();
      // Unique's third output is as long as its input.
      if (counts != counted.end() && i != 2) expected[counts->second] = kUnknownDim;
      EXPECT_EQ(ToString(inferred[i].value_or(Dims{kUnknownDim})), ToString(expected));
    }
  }
}

TEST_P(OperatorTraits, ShapeRuleClaimsNoMoreThanItKnows) {
  Random random(1);
  for (const Example& example : Examples()) {
    const Tensors results = Compute(example);
    for (int round = 0; round < 40; ++round) {
      const Ports constants{static_cast<uint32_t>(random())};
      // The size that each symbol stands for.
      std::map<int64_t, int64_t> sizes;
      std::vector<Dims> dims;
      for (const Tensor& input : example.inputs) {
        const bool is_constant = constants.has_input(dims.size());
        Dims& hidden = dims.emplace_back(input.shape());
        for (size_t axis = 0; axis < hidden.rank() && !is_constant; ++axis) {
          const int64_t symbol = kUnknownDim - 1 - std::ssize(sizes);
          if (random() % 2 == 0) sizes[symbol] = std::exchange(hidden[axis], symbol);
        }
      }
      const std::vector<PartialShape> inferred = Inferred(example, dims, constants);
      for (size_t i = 0; i < results.size(); ++i) {
        Dims claimed = inferred[i].value_or(results[i].shape());
        for (size_t axis = 0; axis < claimed.rank(); ++axis) {
          if (claimed[axis] < kUnknownDim) claimed[axis] = sizes.at(claimed[axis]);
        }
        EXPECT_TRUE(MayEqual(claimed, results[i].shape())) << ToString(claimed);
      }
    }
  }
}

}  // namespace
}  // namespace lanewise
