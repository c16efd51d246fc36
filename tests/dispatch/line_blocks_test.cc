// The line drivers convert their input block by block, and cut long lines into pieces. The result
// must have the bits of one kernel call on whole lines that were cast beforehand.
#include <algorithm>
#include <cstring>

#include "core/memory.h"
#include "dispatch/line/lines.h"
#include "dispatch/line/top_k.h"
#include "tests/dispatch/driver_test.h"

namespace lanewise {
namespace {

// Short lines, lines that fit in a block and lines that must be cut into pieces, as rows and as
// columns. The last split is cut even where its type needs no conversion.
constexpr AxisSplit kBlockedSplits[] = {{701, 7, 1},    {37, 301, 1},   {1, 1'100'003, 1},
                                        {2, 33, 517},   {1, 4201, 301}, {2, 33'001, 37},
                                        {1, 600'011, 2}};

class BlockedLines : public DriverTest {
 protected:
  static Shape ShapeOf(const AxisSplit& split, size_t length) {
    return {static_cast<int64_t>(split.outer), static_cast<int64_t>(length),
            static_cast<int64_t>(split.inner)};
  }

  // Calls body(matrix, is_by_rows, index of its first line) for the whole lines of `data`. The
  // drivers add up a row of at most 24 elements in the order of a column, so it is passed as one.
  template <class Body>
  static void ForWholeLines(const Tensor& data, const AxisSplit& split, const Body& body) {
    for (size_t outer = 0; outer < split.outer; ++outer) {
      const void* first =
          AddBytes(data.data(), outer * split.length * split.inner * ElementSize(data.type()));
      const bool by_rows = split.inner == 1 && split.length > 24;
      body(by_rows ? MatrixView{first, 1, split.length, split.length}
                   : MatrixView{first, split.length, split.inner, split.inner},
           by_rows, outer * split.inner);
    }
  }

  const KernelTable& kernels_ = device_.kernels();
};
LANEWISE_ON_EACH_ISA(BlockedLines);

TEST_P(BlockedLines, Reduce) {
  for (const auto& [from, to] :
       {std::pair{kFloat16, kFloat32}, {kFloat32, kFloat32}, {kInt8, kFloat64}}) {
    for (const AxisSplit& split : kBlockedSplits) {
      const Tensor input = Noise(from, ShapeOf(split, split.length));
      const Tensor wide = CastTo(to, input);
      for (const Reduction reduction :
           {Reduction::kSum, Reduction::kSumOfSquares, Reduction::kMin}) {
        Tensor actual = Blank(to, ShapeOf(split, 1));
        Tensor expected(to, actual.shape());
        Reduce(device_, reduction, input, 0b010, actual);
        ForWholeLines(wide, split, [&](const MatrixView& matrix, bool by_rows, size_t line) {
          kernels_.reduce.For(reduction, to)
              .For(by_rows)(matrix,
                            AddBytes(expected.mutable_data(), line * ElementSize(expected.type())));
        });
        ASSERT_TRUE(Same(actual, expected)) << ToString(input);
      }
    }
  }
}

TEST_P(BlockedLines, Dot) {
  for (const Shape& shape : {Shape{701, 7}, Shape{3, 329'003}, Shape{2, 0}}) {
    const Tensor a = Noise(kBFloat16, shape);
    const Tensor b = Noise(kBFloat16, shape);
    const auto length = static_cast<size_t>(shape[1]);
    Tensor actual = Blank(kBFloat16, {shape[0]});
    Tensor expected(kFloat32, actual.shape());
    Dot(device_, a, b, actual);
    kernels_.reduce.dot[TypeIndex(kFloat32)](
        {CastTo(kFloat32, a).data(), actual.size(), length, length}, CastTo(kFloat32, b).data(),
        length, expected.mutable_data());
    EXPECT_TRUE(Same(actual, CastTo(kBFloat16, expected))) << ToString(a);
  }
}

TEST_P(BlockedLines, LocateExtremes) {
  for (const AxisSplit& split : kBlockedSplits) {
    Tensor input = Noise(kInt8, ShapeOf(split, split.length), 100);
    int8_t* x = input.mutable_values<int8_t>().data();
    std::vector<int64_t> firsts;
    std::vector<int64_t> lasts;
    for (size_t line = 0; line < split.line_count(); ++line) {
      const size_t one = random_() % split.length;
      const size_t other = random_() % split.length;
      for (const size_t at : {one, other})
        x[(line / split.inner * split.length + at) * split.inner + line % split.inner] = 127;
      firsts.push_back(static_cast<int64_t>(std::min(one, other)));
      lasts.push_back(static_cast<int64_t>(std::max(one, other)));
    }
    for (const bool last : {false, true}) {
      std::vector<int64_t> positions(split.line_count());
      LocateExtremes(device_, Reduction::kMax, last, input, split, positions.data());
      ASSERT_EQ(positions, last ? lasts : firsts) << ToString(input);
    }
  }
}

TEST_P(BlockedLines, MapLines) {
  for (const auto& [type, wide] : {std::pair{kFloat16, kFloat32}, {kFloat64, kFloat64}}) {
    for (const AxisSplit& split : kBlockedSplits) {
      // Unconverted lines are whole in most splits, which other tests cover.
      if (type == wide && split.inner != 2) continue;
      const Tensor centred = Noise(type, ShapeOf(split, split.length));
      // A mean far above the spread takes two more passes.
      const Tensor shifted = Run("Add", {centred, Make(type, {}, {100})});
      const Tensor scale = Noise(wide, {static_cast<int64_t>(split.length)});
      const Tensor bias = Noise(wide, scale.shape());
      const auto check = [&](const ByType<LineKernel>& kernels, const LineOptions& options,
                             const Tensor& input) {
        Tensor actual = Guarded(input);
        MapLines(device_, kernels, scale.type(), options, actual, split, actual);
        const Tensor expected = CastTo(scale.type(), input).Clone();
        ForWholeLines(expected, split, [&](const MatrixView& matrix, bool by_rows, size_t) {
          kernels[TypeIndex(scale.type())].For(by_rows)(matrix, options,
                                                        const_cast<void*>(matrix.data));
        });
        return std::memcmp(actual.data(), CastTo(input.type(), expected).data(),
                           actual.byte_size()) == 0;
      };
      SCOPED_TRACE(ToString(centred));
      const LineOptions affine{true, 1e-5, scale.data(), bias.data()};
      EXPECT_TRUE(check(kernels_.normalize.softmax, {}, centred));
      EXPECT_TRUE(check(kernels_.normalize.log_softmax, {}, centred));
      EXPECT_TRUE(check(kernels_.normalize.standardize, affine, centred));
      EXPECT_TRUE(check(kernels_.normalize.standardize, affine, shifted));
      EXPECT_TRUE(check(kernels_.scan.running_sum, {}, centred));
      EXPECT_TRUE(check(kernels_.scan.running_sum, {.exclusive = true, .reverse = true}, centred));
    }
  }
}

TEST_P(BlockedLines, StandardizeAndScale) {
  const LineOptions options{.subtracts_mean = true, .epsilon = 1e-5};
  for (const Shape& shape : {Shape{3, 5, 2, 3}, Shape{2, 3, 7, 45}, Shape{1, 2, 3, 350'003}}) {
    for (const ElementType type : {kFloat16, kFloat32}) {
      const Tensor input = Noise(type, shape);
      Tensor standardized = CastTo(kFloat32, input).Clone();
      ForWholeLines(standardized, AxisSplit::Of(shape, 2, 4),
                    [&](const MatrixView& matrix, bool by_rows, size_t) {
                      kernels_.normalize.standardize[TypeIndex(kFloat32)].For(by_rows)(
                          matrix, options, const_cast<void*>(matrix.data));
                    });
      for (const Shape& factors :
           {Shape{}, Shape{shape[1], shape[2], 1}, Shape{shape[1], 1, shape[3]}}) {
        const Tensor scale = Noise(kFloat32, factors);
        const Tensor bias = Noise(kFloat32, {shape[2], 1});
        const bool adds = factors.rank() != 0;
        Tensor actual = Blank(type, shape);
        StandardizeAndScale(device_, kFloat32, options, input, 2, scale, adds ? &bias : nullptr,
                            actual);
        const Tensor scaled = Run("Mul", {standardized, scale});
        const Tensor expected = CastTo(type, adds ? Run("Add", {scaled, bias}) : scaled);
        ASSERT_EQ(std::memcmp(actual.data(), expected.data(), actual.byte_size()), 0)
            << ToString(input) << " times " << ToString(scale);
      }
    }
  }
}

TEST_P(BlockedLines, TopK) {
  for (const AxisSplit& split : {AxisSplit{3, 2500, 1}, {2, 41, 70}, {1, 140'001, 2}}) {
    const Tensor input = Noise(kInt16, ShapeOf(split, split.length), 30000);
    const int16_t* x = input.values<int16_t>().data();
    constexpr size_t kBest = 19;
    Tensor values = Blank(kInt16, ShapeOf(split, kBest));
    Tensor indices = Blank(kInt64, values.shape());
    TopK(device_, input, split, kBest, false, values, indices);
    for (size_t line = 0; line < split.line_count(); ++line) {
      const size_t outer = line / split.inner;
      const size_t column = line % split.inner;
      std::vector<std::pair<int16_t, int64_t>> ranked;
      for (size_t i = 0; i < split.length; ++i)
        ranked.emplace_back(x[(outer * split.length + i) * split.inner + column], i);
      std::partial_sort(ranked.begin(), ranked.begin() + kBest, ranked.end());
      for (size_t i = 0; i < kBest; ++i) {
        const size_t at = (outer * kBest + i) * split.inner + column;
        ASSERT_EQ(std::pair(values.values<int16_t>()[at], indices.values<int64_t>()[at]),
                  ranked[i]);
      }
    }
  }
}

TEST_P(BlockedLines, NarrowTypesTakeLittleScratch) {
  // As float32 this would take 16 MiB.
  const Tensor input = Noise(kFloat16, {1 << 22});
  Tensor output = Blank(kFloat16, input.shape());
  for (const AxisSplit& split :
       {AxisSplit{1, 1 << 22, 1}, {1, 1 << 18, 16}, {1 << 12, 1 << 10, 1}}) {
    const Tensor data = input.Reshaped(ShapeOf(split, split.length));
    Tensor sums(kFloat32, ShapeOf(split, 1));
    Tensor best(kFloat16, sums.shape());
    Tensor positions(kInt64, sums.shape());
    Reduce(serial_, Reduction::kSum, data, 0b010, sums);
    LocateExtremes(serial_, Reduction::kMax, false, data, split,
                   positions.mutable_values<int64_t>().data());
    TopK(serial_, data, split, 1, true, best, positions);
    MapLines(serial_, kernels_.normalize.softmax, kFloat32, {}, data, split, output);
  }
  Tensor product(kFloat16, {});
  Dot(serial_, input, input, product);
  StandardizeAndScale(serial_, kFloat32, {}, input, 0, Floats({}, {2}), nullptr, output);
  EXPECT_LT(PeakScratchBytes(), 2 << 20);
}

}  // namespace
}  // namespace lanewise
