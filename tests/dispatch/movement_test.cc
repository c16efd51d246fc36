// Scatter, TransposeMatrices and Resample, against plain loops.
#include <cmath>

#include "dispatch/movement/scatter.h"
#include "dispatch/window/resampling.h"
#include "tests/dispatch/driver_test.h"

namespace lanewise {
namespace {

class MovementDrivers : public DriverTest {};
LANEWISE_ON_EACH_ISA(MovementDrivers);

double Combined(ScatterReduction reduction, double old, double update) {
  using enum ScatterReduction;
  if (reduction == kAdd || reduction == kMean) return old + update;
  if (reduction == kMul) return old * update;
  return reduction == kMax   ? std::max(old, update)
         : reduction == kMin ? std::min(old, update)
                             : update;
}

TEST_P(MovementDrivers, ScatterAppliesUpdatesInOrderAndRoundsOnce) {
  using enum ScatterReduction;
  const std::vector<int64_t> targets = {7, 0, 7, 3, 12, 7, 3, 9, 7};
  for (const ElementType type : {kFloat16, kBFloat16, kFloat32, kInt32}) {
    for (const size_t length : {1, 5, 301}) {
      for (const ScatterReduction reduction : {kNone, kAdd, kMul, kMax, kMin, kMean}) {
        Tensor data = Noise(type, {13, static_cast<int64_t>(length)});
        const Tensor updates = Noise(type, {std::ssize(targets), static_cast<int64_t>(length)});
        std::vector<double> totals = Doubles(data);
        const std::vector<double> terms = Doubles(updates);
        for (size_t i = 0; i < terms.size(); ++i) {
          double& total = totals[static_cast<size_t>(targets[i / length]) * length + i % length];
          total = Combined(reduction, total, terms[i]);
          if (reduction != kMean) total = static_cast<float>(total);
        }
        for (size_t i = 0; i < totals.size() && reduction == kMean; ++i) {
          totals[i] /= static_cast<double>(1 + std::ranges::count(targets, i / length));
          if (type == kInt32) totals[i] = std::floor(totals[i]);
        }
        Scatter(device_, reduction, targets, updates, data);
        ASSERT_TRUE(Same(data, Make(type, data.shape(), {totals.begin(), totals.end()})))
            << ToString(data) << " reduction " << static_cast<int>(reduction);
      }
    }
  }
}

TEST_P(MovementDrivers, ScatterTakesMemoryForTheUpdatesAlone) {
  Tensor data = Blank(kFloat16, {1 << 20});
  const std::vector<int64_t> targets = {5, 1 << 19, 5};
  for (const ScatterReduction reduction : {ScatterReduction::kAdd, ScatterReduction::kMean})
    Scatter(serial_, reduction, targets, Make(kFloat16, {3}, {1, 2, 2}), data);
  EXPECT_EQ(GetElement(data, 5), 2);
  EXPECT_LT(PeakScratchBytes(), 4096);
}

TEST_P(MovementDrivers, ALargeTranspositionGoesInParts) {
  // The second part is one row of the output.
  constexpr size_t kRows = 8191;
  constexpr size_t kColumns = 4097;
  const Tensor source = Noise(kUint8, {kRows, kColumns}, 255);
  Tensor output = Blank(kUint8, {kColumns, kRows});
  TransposeMatrices(device_, source, kRows, kColumns, output);
  for (size_t i = 0; i < output.size(); i += 1009)
    ASSERT_EQ(GetElement(output, i), GetElement(source, i % kRows * kColumns + i / kRows));
}

TEST_P(MovementDrivers, TransposeMatrices) {
  const Tensor source = Guarded(Iota(kInt16, {3, 19, 37}));
  Tensor output = Blank(kInt16, {3, 37, 19});
  TransposeMatrices(device_, source, 19, 37, output);
  for (size_t i = 0; i < output.size(); ++i)
    ASSERT_EQ(GetElement(output, i), (i / (19 * 37) * 19 + i % 19) * 37 + i / 19 % 37);
  Tensor empty(kInt16, {3, 0, 19});
  EXPECT_NO_THROW(TransposeMatrices(device_, empty, 19, 0, empty));
}

TEST_P(MovementDrivers, TransposesOfWideElementsStayInTheirBuffers) {
  for (const ElementType type : {kInt32, kInt64}) {
    for (const size_t rows : {2, 3, 4, 8, 15, 16, 17, 50}) {
      for (const size_t columns : {4, 16, 23, 67}) {
        const Tensor source = Guarded(Iota(type, {static_cast<int64_t>(rows * columns)}));
        Tensor output = Blank(type, source.shape());
        TransposeMatrices(device_, source, rows, columns, output);
        for (size_t i = 0; i < output.size(); ++i)
          ASSERT_EQ(GetElement(output, i), i % rows * columns + i / rows);
      }
    }
  }
}

TEST_P(MovementDrivers, EverySecondElementIsCopiedWithoutReadingPastTheLast) {
  for (size_t runs = 1; runs < 70; ++runs) {
    const Tensor source = Guarded(Iota(kInt32, {static_cast<int64_t>(2 * runs - 1)}));
    Tensor output = Blank(kInt32, {static_cast<int64_t>(runs)});
    device_.kernels().movement.copy_runs({source.data(), 8, output.mutable_data(), 4, runs, 4});
    for (size_t i = 0; i < runs; ++i) ASSERT_EQ(GetElement(output, i), 2 * i);
  }
}

std::vector<ResizedAxis> AxesBetween(const Shape& from, const Shape& to) {
  std::vector<ResizedAxis> axes;
  for (size_t axis = 0; axis < from.rank(); ++axis)
    axes.push_back(
        {from[axis], to[axis], static_cast<double>(to[axis]), static_cast<double>(from[axis])});
  return axes;
}

// Element `index` of the input resized to `to` with asymmetric coordinates: by linear
// interpolation, or else by rounding the coordinates down.
double SampleAt(const Tensor& input, const Shape& to, bool interpolates, int64_t index,
                size_t axis = 0, int64_t offset = 0) {
  if (axis == to.rank()) return static_cast<double>(GetElement(input, static_cast<size_t>(offset)));
  const int64_t length = input.shape()[axis];
  const int64_t scaled = index / to.Product(axis + 1, to.rank()) % to[axis] * length;
  const auto along = [&](int64_t at) {
    return SampleAt(input, to, interpolates, index, axis + 1,
                    offset * length + std::min(at, length - 1));
  };
  const double below = along(scaled / to[axis]);
  if (!interpolates || scaled % to[axis] == 0) return below;
  return below + (along(scaled / to[axis] + 1) - below) * static_cast<double>(scaled % to[axis]) /
                     static_cast<double>(to[axis]);
}

TEST_P(MovementDrivers, ResampleInBands) {
  const std::pair<Shape, Shape> cases[] = {
      {{2, 701, 503}, {2, 67, 41}}, {{2, 67, 41}, {2, 701, 503}}, {{301, 401, 3}, {701, 97, 3}},
      {{37, 5, 7}, {37, 11, 3}},    {{5, 40'009}, {3, 40'009}},   {{3, 40'009}, {5, 40'009}},
      {{300'007}, {70'001}}};
  for (const auto& [from, to] : cases) {
    for (const ElementType type : {kUint8, kFloat16, kFloat32}) {
      for (const bool interpolates : {false, true}) {
        // Nearest mode places the elements of a long axis in float32, which the reference does not.
        if (!interpolates && from.rank() == 1) continue;
        const Tensor input = Noise(type, from, 100);
        Tensor output = Blank(type, to);
        std::vector<ResizedAxis> axes = AxesBetween(from, to);
        for (ResizedAxis& axis : axes) axis.by_size = true;
        Resample(device_, {interpolates ? Resampling::Mode::kLinear : Resampling::Mode::kNearest},
                 axes, input, output);
        const double tolerance = !interpolates      ? 0
                                 : type == kUint8   ? 0.5001
                                 : type == kFloat16 ? 0.032
                                                    : 1e-4;
        for (int64_t i = to.element_count() - 1; i >= 0; i -= 1 + to.element_count() / 1500) {
          ASSERT_NEAR(static_cast<double>(GetElement(output, static_cast<size_t>(i))),
                      SampleAt(input, to, interpolates, i), tolerance)
              << ToString(input) << " at " << i;
        }
      }
    }
  }
}

TEST_P(MovementDrivers, ResampleTakesLittleScratch) {
  // As float64 the large image would take 24 MiB.
  for (const auto& [large, small] : {std::pair{Shape{1, 3, 1024, 1024}, Shape{1, 3, 224, 224}},
                                     {Shape{1, 1024, 1024, 3}, Shape{1, 224, 224, 3}}}) {
    for (const ElementType type : {kUint8, kFloat16, kFloat32}) {
      Tensor photo = Blank(type, large);
      Tensor thumbnail = Blank(type, small);
      const Resampling how{.mode = Resampling::Mode::kLinear, .antialiases = true};
      Resample(serial_, how, AxesBetween(large, small), photo, thumbnail);
      Resample(serial_, how, AxesBetween(small, large), thumbnail, photo);
      EXPECT_LT(PeakScratchBytes(), 3 << 20) << ToString(photo);
      serial_.cache().Trim();
    }
  }
}

}  // namespace
}  // namespace lanewise
