// Operators on strided views give the bits that they give on dense copies.
#include <algorithm>
#include <cstring>
#include <numeric>

#include "core/memory.h"
#include "tests/support/guarded_buffer.h"
#include "tests/support/testing.h"

namespace lanewise {
namespace {

// A tensor's elements, scattered over memory whose last element touches an unmapped page.
class Scattered {
 public:
  // With `may_repeat`, some axes get the stride 0, and dense() then differs from `source`.
  Scattered(const Tensor& source, Random& random, bool may_repeat)
      : type_(source.type()), shape_(source.shape()), strides_(source.rank()) {
    std::vector<size_t> order(shape_.rank());
    std::iota(order.rbegin(), order.rend(), 0);
    if (random() % 3 == 0) std::ranges::shuffle(order, random);
    int64_t step = random() % 4 == 0 ? 2 : 1;
    int64_t extent = 1;
    for (const size_t axis : order) {
      const int64_t last = std::max<int64_t>(shape_[axis] - 1, 0);
      const int64_t stride = may_repeat && random() % 10 == 0 ? 0 : step;
      const bool is_reversed = random() % 6 == 0;
      strides_[axis] = is_reversed ? -stride : stride;
      first_ += is_reversed ? last * stride : 0;
      extent += last * stride;
      step = step * (last + 1) + (random() % 2 == 0 ? 0 : static_cast<int64_t>(random() % 5));
    }
    memory_ = Guarded(RandomBits(type_, {extent}, random));
    for (size_t i = 0; i < source.size(); ++i)
      std::memcpy(At(i), AddBytes(source.data(), i * ElementSize(type_)), ElementSize(type_));
  }

  StridedView view() { return {type_, shape_, strides_, At(0)}; }
  const Tensor& memory() const { return memory_; }

  Tensor dense() {
    Tensor copy(type_, shape_);
    for (size_t i = 0; i < copy.size(); ++i)
      std::memcpy(AddBytes(copy.mutable_data(), i * ElementSize(type_)), At(i), ElementSize(type_));
    return copy;
  }

 private:
  void* At(size_t index) {
    int64_t offset = first_;
    auto rest = static_cast<int64_t>(index);
    for (size_t axis = shape_.rank(); axis-- > 0 && rest != 0; rest /= shape_[axis])
      offset += rest % shape_[axis] * strides_[axis];
    return AddBytes(memory_.mutable_data(), static_cast<size_t>(offset) * ElementSize(type_));
  }

  ElementType type_;
  Shape shape_;
  Ints strides_;
  int64_t first_ = 0;
  Tensor memory_;
};

class StridedTest : public IsaTest {
 protected:
  int64_t Length() {
    constexpr int64_t kLengths[] = {1, 2, 3, 4, 7, 16, 17, 33};
    return kLengths[random_() % std::size(kLengths)];
  }

  Ints Dims(size_t least_rank) {
    Ints dims(least_rank + random_() % (4 - least_rank));
    std::ranges::generate(dims, [&] { return Length(); });
    return dims;
  }

  template <class T>
  T OneOf(std::initializer_list<T> choices) {
    return choices.begin()[random_() % choices.size()];
  }

  // Small whole numbers, whose sums are exact in any order.
  Tensor Whole(ElementType type, const Shape& shape) {
    return Run("Cast", {Uniform(kInt8, shape, random_, 2)}, {{"to", static_cast<int64_t>(type)}});
  }

  // Each of `passed` is scattered at random, and so is the output.
  void ExpectDenseResult(const OperatorSpec& spec, const std::vector<Tensor>& passed) {
    const Operator op(context_, spec);
    std::vector<Scattered> inputs;
    std::vector<Tensor> copies;
    std::vector<StridedView> views;
    std::string layout = spec.name;
    for (const Tensor& tensor : passed) {
      copies.push_back(inputs.emplace_back(tensor, random_, tensor.type() != kBool).dense());
      views.push_back(inputs.back().view());
      layout += " " + ToString(tensor.type()) + ToString(tensor.shape()) + " by " +
                ToString(views.back().strides());
    }
    SCOPED_TRACE(layout);
    std::vector<const Tensor*> pointers;
    for (const Tensor& copy : copies) pointers.push_back(&copy);
    Tensor expected;
    op.Run(pointers, {&expected, 1});

    Tensor allocated;
    op.RunStrided(views, std::span(&allocated, 1));
    ASSERT_TRUE(Same(allocated, expected));

    // Both outputs have the same layout, and the same bytes between their elements.
    Random twin = random_;
    Scattered wanted(expected, twin, false);
    Tensor blank(expected.type(), expected.shape());
    if (blank.size() != 0) std::memset(blank.mutable_data(), 1, blank.byte_size());
    Scattered output(blank, random_, false);
    op.RunStrided(views, std::array{output.view()});
    ASSERT_TRUE(Same(output.memory(), wanted.memory())) << ToString(output.view().strides());
  }
};
LANEWISE_ON_EACH_ISA(StridedTest);

TEST_P(StridedTest, ElementwiseOperatorsBroadcastAndChangeTypes) {
  for (int i = 0; i < 60; ++i) {
    const ElementType type = OneOf({kFloat32, kFloat32, kFloat64, kFloat16, kInt8, kInt64});
    const Ints dims = Dims(0);
    Ints other(dims.begin() + static_cast<int64_t>(random_() % (dims.size() + 1)), dims.end());
    for (int64_t& dim : other) dim = random_() % 4 == 0 ? 1 : dim;
    const Tensor x = Uniform(type, dims, random_);
    const Tensor y = Uniform(type, other, random_);
    ExpectDenseResult({"Relu", {type}}, {x});
    ExpectDenseResult({"Sub", {type, type}}, {y, x});
    ExpectDenseResult({"Less", {type, type}}, {x, y});
    ExpectDenseResult({"Where", {kBool, type, type}}, {Run("Less", {y, x}), x, y});
    ExpectDenseResult({"Cast", {type}, {{"to", static_cast<int64_t>(kFloat32)}}}, {x});
    ExpectDenseResult({"Mul", {type, y}, {}, {{"Add", {type}}, {"Abs"}}}, {x, x});
  }
}

TEST_P(StridedTest, ElementwiseOperatorsTakeEveryTailLength) {
  for (int64_t length = 0; length < 140; ++length) {
    const Tensor x = RandomBits(kFloat32, {3, length}, random_);
    const Tensor column = RandomBits(kFloat32, {3, 1}, random_);
    for (const char* name : {"Exp", "Relu", "Neg", "HardSigmoid"})
      ExpectDenseResult({name, {kFloat32}}, {x});
    ExpectDenseResult({"Max", {kFloat32, kFloat32}}, {column, x});
    ExpectDenseResult({"Clip", {kFloat32, Floats({}, {-1}), Floats({}, {2})}}, {x});
  }
}

TEST_P(StridedTest, ReductionsKeepTheirOrderOfAdditions) {
  for (int i = 0; i < 80; ++i) {
    const ElementType type = OneOf({kFloat32, kFloat32, kFloat64, kFloat16, kInt32});
    const Ints dims = Dims(1);
    Ints axes;
    for (int64_t axis = 0; axis < std::ssize(dims); ++axis) {
      if (random_() % 2 == 0) axes.push_back(axis);
    }
    const Tensor x = Uniform(type, dims, random_);
    const char* name = OneOf({"ReduceSum", "ReduceMean", "ReduceMax", "ReduceL2", "ReduceMin"});
    const Attributes keeps = {{"keepdims", int64_t{i % 2}}};
    ExpectDenseResult({name, {type, List(axes)}, keeps}, {x});
    ExpectDenseResult({"ArgMax", {type}, {{"axis", axes.empty() ? 0 : axes.back()}}}, {x});
  }
}

TEST_P(StridedTest, ProductsReadRowsAndColumnsWhereTheyLie) {
  for (int i = 0; i < 50; ++i) {
    const ElementType type = OneOf({kFloat32, kFloat32, kFloat64, kInt32});
    const int64_t m = Length();
    const int64_t k = Length();
    const int64_t n = Length();
    const Tensor a = Whole(type, OneOf({Shape{m, k}, Shape{2, m, k}, Shape{k}, Shape{3, 1, m, k}}));
    const Tensor b = Whole(type, OneOf({Shape{k, n}, Shape{2, k, n}, Shape{k}}));
    ExpectDenseResult({"MatMul", {type, type}}, {a, b});
    ExpectDenseResult({"MatMul", {type, b}, {}, {{"Relu"}}}, {a});
    const Tensor bias = Whole(type, OneOf({Shape{n}, Shape{m, n}, Shape{m, 1}}));
    const Tensor weights = Whole(type, {n, k});
    const Attributes transposed = {{"transA", 1}, {"transB", 1}};
    ExpectDenseResult({"Gemm", {type, type, type}, transposed},
                      {Whole(type, {k, m}), weights, bias});
    ExpectDenseResult({"Gemm", {type, weights, bias}, {{"transB", 1}}, {{"Add", {type}}}},
                      {Whole(type, {m, k}), Whole(type, {m, n})});
  }
}

TEST_P(StridedTest, LargeViewsAreSharedAmongThreads) {
  context_ = Context({.isa = GetParam(), .threads = 3});
  for (int i = 0; i < 3; ++i) {
    const Tensor x = Whole(kFloat32, {3, 130, 301});
    ExpectDenseResult({"Tanh", {kFloat32}}, {x});
    ExpectDenseResult({"ReduceSum", {kFloat32, List({i})}}, {x});
    ExpectDenseResult({"MatMul", {kFloat32, Whole(kFloat32, {301, 20})}}, {x});
  }
}

TEST_P(StridedTest, OtherOperatorsTakeACopy) {
  for (int i = 0; i < 10; ++i) {
    const Tensor x = Uniform(kFloat32, {2, 3, Length(), Length()}, random_);
    ExpectDenseResult({"Softmax", {kFloat32}}, {x});
    ExpectDenseResult({"Flatten", {kFloat32}}, {x});
    ExpectDenseResult({"Conv", {kFloat32, Uniform(kFloat32, {5, 3, 1, 1}, random_)}}, {x});
  }
}

TEST_P(StridedTest, AnOutputMayOverlapAnInput) {
  const Operator negate(context_, "Neg", {kFloat32});
  Tensor x = Iota(kFloat32, {3, 3});
  float* data = x.mutable_values<float>().data();
  const StridedView columns(data, {3, 2}, {3, 1});
  negate.RunStrided(std::array{columns}, std::array{columns});
  EXPECT_TRUE(Same(x, Floats({3, 3}, {-0.0, -1, 2, -3, -4, 5, -6, -7, 8})));
  negate.RunStrided(std::array{StridedView(data, {3, 3}, {1, 3})}, std::array{StridedView(x)});
  EXPECT_TRUE(Same(x, Floats({3, 3}, {0, 3, 6, 1, 4, 7, -2, -5, -8})));
}

TEST_P(StridedTest, AViewIsReadWithoutACopy) {
  const Tensor wide = Iota(kFloat32, {512, 512});
  const std::array half = {StridedView(wide.values<float>().data(), {512, 256}, {512, 1})};
  const OperatorSpec specs[] = {{"Relu", {kFloat32}},
                                {"ReduceSum", {kFloat32, List({0})}},
                                {"ReduceMax", {kFloat32, List({1})}},
                                {"MatMul", {kFloat32, Iota(kFloat32, {256, 8})}}};
  for (const OperatorSpec& spec : specs) {
    // A copy would take 512 KiB.
    const Context tight({.isa = GetParam(), .threads = 1, .memory_limit = 400 << 10});
    const Operator op(tight, spec);
    const Tensor output(kFloat32, op.InferOutputs({half[0].shape()})[0].dims.value_or(Ints()));
    EXPECT_NO_THROW(op.RunStrided(half, std::array{StridedView(output)})) << spec.name;
  }
}

TEST(StridedView, RefusesWhatCannotBeComputed) {
  std::array<float, 6> data{};
  const Operator negate(Context(), "Neg", {kFloat32});
  const StridedView input(data.data(), {2, 3}, {3, 1});
  const auto writing = [&](const StridedView& output) {
    return [&, output] { negate.RunStrided(std::array{input}, std::array{output}); };
  };
  EXPECT_TRUE(Fails(writing({data.data(), {2, 3}, {0, 1}}), {"Neg", "one address"}));
  EXPECT_TRUE(Fails(writing({std::as_const(data).data(), {2, 3}, {3, 1}}), {"read-only"}));
  EXPECT_TRUE(Fails(writing({data.data(), {3, 2}, {1, 3}}), {"[3, 2]", "[2, 3]"}));
  EXPECT_TRUE(Fails([&] { StridedView(data.data(), {2, 3}, {1}); }, {"strides"}));
  EXPECT_TRUE(Fails([&] { StridedView(data.data(), {2, 3}, {INT64_MAX, 1}); }, {"too large"}));
  EXPECT_TRUE(Fails([&] { StridedView(kInt4, {2}, Ints{2}, data.data()); }, {"must be dense"}));
}

}  // namespace
}  // namespace lanewise
