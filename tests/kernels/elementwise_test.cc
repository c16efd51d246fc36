// Every row, in every type, against its scalar reference.
#include <iomanip>
#include <numeric>

#include "dispatch/elementwise/elementwise.h"
#include "tests/support/guarded_buffer.h"
#include "tests/support/testing.h"

namespace lanewise {
namespace {

// One row's kernel for one type, with inputs that it accepts.
class RowCase {
 public:
  RowCase(Device& device, const ElementwiseRow& row, ElementType type)
      : device_(device), row_(row), type_(type) {
    ProgramBuilder builder(device.kernels());
    std::vector<ProgramBuilder::Value> values;
    for (size_t i = 0; i < InputCount(row.form); ++i)
      values.push_back(builder.Input(InputType(row.form, i, type)));
    program_ = builder.Finish(builder.Apply(row.name, values, row.defaults()));
  }

  ElementType output_type() const { return OutputType(row_.form, type_); }

  void Run(const std::vector<Tensor>& inputs, Tensor& output) const {
    std::vector<const Tensor*> pointers;
    for (const Tensor& input : inputs) pointers.push_back(&input);
    RunProgram(device_, program_, pointers, std::array{&output});
  }

  Tensor Run(const std::vector<Tensor>& inputs, const Shape& shape) const {
    Tensor output(output_type(), shape);
    Run(inputs, output);
    return output;
  }

  std::optional<Real> Exact(const std::vector<Tensor>& inputs, size_t index) const {
    std::array<Real, 3> operands{};
    for (size_t i = 0; i < inputs.size(); ++i)
      operands[i] = GetElement(inputs[i], index % inputs[i].size());
    return accuracy::Evaluate(row_, *accuracy::FindReference(row_.name), type_, operands);
  }

  // Makes each input with make(type, position), then replaces operands that must fail by 1.
  template <class MakeInput>
  std::vector<Tensor> Inputs(const MakeInput& make) const {
    std::vector<Tensor> inputs;
    for (size_t i = 0; i < InputCount(row_.form); ++i)
      inputs.push_back(make(InputType(row_.form, i, type_), i));
    for (size_t index = 0;
         !row_.fault.empty() && !kFloatTypes.contains(type_) && index < inputs[0].size(); ++index) {
      if (!Exact(inputs, index)) SetElement(inputs.back(), index, 1);
    }
    return inputs;
  }

  void ExpectWithinBound(const std::vector<Tensor>& inputs) const {
    const Tensor output = Run(inputs, inputs[0].shape());
    for (size_t i = 0; i < output.size(); ++i) {
      const Real exact = Exact(inputs, i).value_or(kNan);
      const Real x = GetElement(inputs[0], i);
      const Real actual = GetElement(output, i);
      const accuracy::Bound bound = accuracy::BoundAt(row_, type_, device_.isa(), x, exact);
      ASSERT_LE(bound.Measure(output_type(), actual, exact), bound.limit)
          << std::setprecision(20) << "at " << x << ", " << GetElement(inputs.back(), i) << ": got "
          << actual << ", exact " << exact;
    }
  }

 private:
  Device& device_;
  const ElementwiseRow& row_;
  ElementType type_;
  ElementwiseProgram program_;
};

class Elementwise : public IsaTest {
 protected:
  void ForEachCase(const std::function<void(const RowCase&)>& check) {
    for (const ElementwiseRow& row : rows::kAll) {
      for (const ElementType type : row.types.members()) {
        SCOPED_TRACE(std::string(row.name) + " " + ToString(type));
        check(RowCase(device_, row, type));
      }
    }
  }

  // Mostly ordinary values, so that vectors with and without a rare lane both occur.
  std::vector<Tensor> MixedInputs(const RowCase& row_case, int64_t count) {
    return row_case.Inputs([&](ElementType type, size_t) {
      Tensor tensor = Uniform(type, {count}, random_);
      const std::vector<Real> special = SpecialValues(type);
      for (size_t i = 5; i < tensor.size(); i += 23)
        SetElement(tensor, i, special[random_() % special.size()]);
      return tensor;
    });
  }

  Device device_{options()};
};
LANEWISE_ON_EACH_ISA(Elementwise);

TEST(Rows, EachHasAScalarReference) {
  for (const ElementwiseRow& row : rows::kAll)
    EXPECT_NE(accuracy::FindReference(row.name), nullptr) << row.name;
}

TEST_P(Elementwise, SpecialValuesInEveryPairing) {
  ForEachCase([](const RowCase& row_case) {
    const std::vector<Tensor> probe =
        row_case.Inputs([](ElementType type, size_t) { return Iota(type, {1}); });
    const size_t count = SpecialValues(probe.back().type()).size();
    const auto length = static_cast<int64_t>(probe.size() == 1 ? count : count * count);
    row_case.ExpectWithinBound(row_case.Inputs([&](ElementType type, size_t position) {
      const std::vector<Real> special = SpecialValues(type);
      Tensor tensor(type, {length});
      for (size_t i = 0; i < tensor.size(); ++i) {
        const std::array picks = {i, i / count, i + i / count};
        SetElement(tensor, i, special[picks[position] % special.size()]);
      }
      return tensor;
    }));
  });
}

TEST_P(Elementwise, EachFloat16GivesTheRoundedResultOfFloat32) {
  Tensor all(kFloat16, {1 << 16});
  auto* bits = static_cast<uint16_t*>(all.mutable_data());
  std::iota(bits, bits + all.size(), uint16_t{0});
  const auto cast = [&](const Tensor& tensor, ElementType to) {
    return Run("Cast", {tensor}, {{"to", static_cast<int64_t>(to)}});
  };
  for (const ElementwiseRow& row : rows::kAll) {
    if (row.form != Form::kUnary && row.form != Form::kBinary) continue;
    if (device_.kernels().FindElementwise(row.name, kFloat16) == nullptr) continue;
    std::vector<Tensor> narrow{all};
    if (row.form == Form::kBinary) narrow.push_back(RandomBits(kFloat16, all.shape(), random_));
    std::vector<Tensor> wide;
    for (const Tensor& input : narrow) wide.push_back(cast(input, kFloat32));
    EXPECT_TRUE(Same(RowCase(device_, row, kFloat16).Run(narrow, all.shape()),
                     cast(RowCase(device_, row, kFloat32).Run(wide, all.shape()), kFloat16)))
        << row.name;
  }
}

TEST_P(Elementwise, SeededSampleIsWithinTheBound) {
  ForEachCase([&](const RowCase& row_case) {
    row_case.ExpectWithinBound(row_case.Inputs(
        [&](ElementType type, size_t) { return RandomBits(type, {1000}, random_); }));
    for (const double scale : {1.1, 12.0, 110.0}) {
      row_case.ExpectWithinBound(row_case.Inputs(
          [&](ElementType type, size_t) { return Uniform(type, {500}, random_, scale); }));
    }
  });
}

// A tensor against the end of a page starts at every alignment as its length varies.
TEST_P(Elementwise, EveryLengthGivesTheSameBitsAndStaysInItsBuffers) {
  constexpr int64_t kLongest = 340;
  GuardedBuffer buffers[4] = {GuardedBuffer(8 * kLongest), GuardedBuffer(8 * kLongest),
                              GuardedBuffer(8 * kLongest), GuardedBuffer(8 * kLongest)};
  ForEachCase([&](const RowCase& row_case) {
    const std::vector<Tensor> whole = MixedInputs(row_case, kLongest);
    const Tensor expected = row_case.Run(whole, {kLongest});
    for (int64_t length = 0; length <= kLongest; length += length < 66 ? 1 : 21) {
      const Against side = length % 5 == 0 ? Against::kStart : Against::kEnd;
      std::vector<Tensor> inputs;
      for (size_t i = 0; i < whole.size(); ++i)
        inputs.push_back(buffers[i].Copy(whole[i], {length}, side));
      Tensor output = buffers[3].Place(expected.type(), {length}, side);
      row_case.Run(inputs, output);
      ASSERT_TRUE(Same(
          output, Tensor::Borrow(expected.type(), {length}, expected.data(), output.byte_size())));
    }
  });
}

TEST_P(Elementwise, AnElementsResultDoesNotDependOnItsNeighbours) {
  ForEachCase([&](const RowCase& row_case) {
    const std::vector<Tensor> whole = MixedInputs(row_case, 40);
    const Tensor together = row_case.Run(whole, {40});
    const auto element = [](const Tensor& tensor, size_t i) {
      return Make(tensor.type(), {}, {GetElement(tensor, i)});
    };
    for (size_t i = 0; i < together.size(); ++i) {
      std::vector<Tensor> alone;
      for (const Tensor& input : whole) alone.push_back(element(input, i));
      ASSERT_TRUE(Same(row_case.Run(alone, {}), element(together, i)));
    }
  });
}

TEST_P(Elementwise, WorksInPlace) {
  ForEachCase([&](const RowCase& row_case) {
    const std::vector<Tensor> original = MixedInputs(row_case, 277);
    const Tensor expected = row_case.Run(original, {277});
    for (size_t i = 0; i < original.size(); ++i) {
      if (original[i].type() != expected.type()) continue;
      std::vector<Tensor> inputs = original;
      inputs[i] = Guarded(original[i]);
      row_case.Run(inputs, inputs[i]);
      ASSERT_TRUE(Same(inputs[i], expected));
    }
  });
}

TEST_P(Elementwise, AScalarEqualsItsRepetition) {
  ForEachCase([&](const RowCase& row_case) {
    const std::vector<Tensor> original = MixedInputs(row_case, 277);
    for (size_t i = 0; i < original.size(); ++i) {
      std::vector<Tensor> inputs = original;
      inputs[i] = Make(original[i].type(), {277}, std::vector<Real>(277, 3));
      const Tensor expected = row_case.Run(inputs, {277});
      inputs[i] = Guarded(Make(original[i].type(), {}, {3}));
      ASSERT_TRUE(Same(row_case.Run(inputs, {277}), expected));
    }
  });
}

TEST_P(Elementwise, AZeroDivisorIsAnErrorAtEveryPosition) {
  for (const ElementType type : kIntegerTypes.members()) {
    for (size_t position = 0; position < 70; ++position) {
      Tensor divisors = Make(type, {70}, std::vector<Real>(70, 1));
      SetElement(divisors, position, 0);
      ASSERT_TRUE(Fails([&] { Run("Div", {divisors, divisors}); }, {"Div", "division by zero"}));
    }
  }
}

}  // namespace
}  // namespace lanewise
