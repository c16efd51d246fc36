// Convolutions and pools of narrow types, and of windows that take several kernel calls.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "dispatch/window/conv.h"
#include "dispatch/window/pool.h"
#include "tests/support/guarded_buffer.h"
#include "tests/support/testing.h"

namespace lanewise {
namespace {

// An axis with equal padding on both sides, and as many outputs as fit.
WindowAxis PaddedAxis(int64_t input, int64_t taps, int64_t stride = 1, int64_t dilation = 1,
                      int64_t pad = 0) {
  const int64_t output = (input + 2 * pad - (taps - 1) * dilation - 1) / stride + 1;
  return {input, output, taps, stride, dilation, pad, pad};
}

Shape PixelsOf(const Window& window, int64_t WindowAxis::* extent, size_t channels) {
  return {static_cast<int64_t>(window.batch * window.Product(extent)),
          static_cast<int64_t>(channels)};
}

// Calls visit(output pixel, tap, input pixel) for each tap that is not in the padding, in order.
template <class Visit>
void VisitTaps(const Window& window, const Visit& visit) {
  for (size_t pixel = 0; pixel < window.output_pixels(); ++pixel) {
    for (size_t tap = 0; tap < window.taps(); ++tap) {
      auto at = static_cast<int64_t>(pixel);
      auto step = static_cast<int64_t>(tap);
      int64_t source = 0;
      int64_t passed = 1;
      bool inside = true;
      for (size_t i = Window::kAxes; i-- > 0;) {
        const WindowAxis& axis = window.axes[i];
        const int64_t x =
            at % axis.output * axis.stride + step % axis.taps * axis.dilation - axis.pad_before;
        inside = inside && x >= 0 && x < axis.input;
        source += x * passed;
        passed *= axis.input;
        at /= axis.output;
        step /= axis.taps;
      }
      if (inside) visit(pixel, tap, static_cast<size_t>(at * passed + source));
    }
  }
}

class WindowsOfNarrowTypes : public IsaTest {
 protected:
  Tensor As(ElementType type, const Tensor& tensor) const {
    return Run("Cast", {tensor}, {{"to", static_cast<int64_t>(type)}});
  }
  Tensor Whole(ElementType type, const Shape& shape) {
    return Guarded(As(type, Uniform(kInt8, shape, random_, 9)));
  }
  Tensor Rounded(ElementType type, const Shape& shape, const std::vector<float>& values) const {
    return As(type, Tensor::From<float>(shape, values));
  }
  Window RandomWindow() {
    const auto below = [&](uint64_t limit) { return static_cast<int64_t>(random_() % limit); };
    Window window{.batch = 2};
    for (size_t i = random_() % 3; i < Window::kAxes; ++i) {
      const int64_t taps = 1 + below(3);
      const int64_t dilation = 1 + below(2);
      const int64_t pad = below(3);
      const int64_t least = std::max<int64_t>((taps - 1) * dilation + 1 - 2 * pad, 1);
      window.axes[i] = PaddedAxis(least + below(i == 2 ? 9 : 2), taps, 1 + below(2), dilation, pad);
    }
    return window;
  }

  // Sums of whole numbers are exact, so the only rounding is that to the output type.
  void CheckConvolutions(const Window& window, ElementType type, ElementType weight_type,
                         size_t groups, size_t group_inputs, size_t group_outputs) {
    const size_t inputs = groups * group_inputs;
    const size_t outputs = groups * group_outputs;
    const Tensor weights =
        Whole(weight_type, {static_cast<int64_t>(outputs), static_cast<int64_t>(group_inputs),
                            static_cast<int64_t>(window.taps())});
    const Tensor image = Whole(type, PixelsOf(window, &WindowAxis::input, inputs));
    // This is the residual of the convolution, and the input of the transposed one.
    const Tensor other = Whole(type, PixelsOf(window, &WindowAxis::output, outputs));
    std::vector<float> bias(std::max(inputs, outputs));
    for (size_t i = 0; i < bias.size(); ++i) bias[i] = static_cast<float>(i % 37) / 64;

    const std::vector<double> w = Doubles(weights);
    const std::vector<double> x = Doubles(image);
    const std::vector<double> y = Doubles(other);
    std::vector<float> forward(y.size());
    std::vector<float> backward(x.size());
    for (size_t i = 0; i < y.size(); ++i) forward[i] = bias[i % outputs] + static_cast<float>(y[i]);
    for (size_t i = 0; i < x.size(); ++i) backward[i] = bias[i % inputs];
    VisitTaps(window, [&](size_t pixel, size_t tap, size_t source) {
      for (size_t i = 0; i < outputs * group_inputs; ++i) {
        const size_t to = pixel * outputs + i / group_inputs;
        const size_t from =
            source * inputs + i / group_inputs / group_outputs * group_inputs + i % group_inputs;
        forward[to] += static_cast<float>(w[i * window.taps() + tap] * x[from]);
        backward[from] += static_cast<float>(w[i * window.taps() + tap] * y[to]);
      }
    });
    for (float& sum : forward) sum = -std::clamp(sum, -90.0f, 500.0f);

    ProgramBuilder builder(device_.kernels());
    const ElementwiseProgram negate = builder.Finish(builder.Apply("Neg", {builder.Input(type)}));
    Tensor output = Guarded(Tensor(type, other.shape()));
    ConvFilter(device_, weights, groups)
        .Convolve(device_, window, image, {{bias.data(), other.data(), true, -90, 500}, &negate},
                  output);
    EXPECT_TRUE(Same(output, Rounded(type, other.shape(), forward)));
    output = Guarded(Tensor(type, image.shape()));
    TransposedConvFilter(device_, weights, groups)
        .Convolve(device_, window, other, bias.data(), output);
    EXPECT_TRUE(Same(output, Rounded(type, image.shape(), backward)));
  }

  // The reference adds in float32 and in order of taps, so its averages have the same bits.
  void CheckPools(const Window& window, ElementType type, size_t channels) {
    const Tensor image =
        Guarded(Uniform(type, PixelsOf(window, &WindowAxis::input, channels), random_, 100));
    const std::vector<double> x = Doubles(image);
    Tensor output = Guarded(Tensor(type, PixelsOf(window, &WindowAxis::output, channels)));
    std::vector<float> maxima(output.size(), -HUGE_VALF);
    std::vector<float> sums(output.size());
    std::vector<float> counts(window.output_pixels());
    VisitTaps(window, [&](size_t pixel, size_t, size_t source) {
      ++counts[pixel];
      for (size_t c = 0; c < channels; ++c) {
        const auto value = static_cast<float>(x[source * channels + c]);
        maxima[pixel * channels + c] = std::max(maxima[pixel * channels + c], value);
        sums[pixel * channels + c] += value;
      }
    });
    Pool(device_, Pooling::kMax, window, image, output);
    EXPECT_TRUE(Same(output, Rounded(type, output.shape(), maxima)));
    for (const Pooling pooling : {Pooling::kAverage, Pooling::kAverageCountingPadding}) {
      std::vector<float> means = sums;
      for (size_t i = 0; i < means.size(); ++i) {
        means[i] /=
            pooling == Pooling::kAverage ? counts[i / channels] : static_cast<float>(window.taps());
      }
      Pool(device_, pooling, window, image, output);
      EXPECT_TRUE(Same(output, Rounded(type, output.shape(), means)));
    }
  }

  // With 350 channels or more, each of these windows reads more input than a driver converts to
  // float32 at once.
  static std::array<Window, 4> LargeWindows() {
    return {Window{1, {PaddedAxis(5, 5), PaddedAxis(7, 7), PaddedAxis(7, 7, 1, 1, 1)}},
            Window{1, {WindowAxis(), PaddedAxis(17, 17), PaddedAxis(17, 13)}},
            Window{1, {WindowAxis(), PaddedAxis(2, 2), PaddedAxis(205, 3, 1, 100, 2)}},
            Window{1, {WindowAxis(), WindowAxis(), PaddedAxis(200, 500, 150, 1, 300)}}};
  }

  Device device_{options()};
};
LANEWISE_ON_EACH_ISA(WindowsOfNarrowTypes);

TEST_P(WindowsOfNarrowTypes, ConvolutionsRoundOnceAfterTheEpilogue) {
  for (size_t trial = 0; trial < 36; ++trial) {
    SCOPED_TRACE(trial);
    const ElementType type = trial % 2 == 0 ? kFloat16 : kBFloat16;
    const ElementType weight_type = trial % 3 == 0 ? kFloat32 : type;
    const Window pointwise{2, {WindowAxis(), WindowAxis(), PaddedAxis(11, 1)}};
    if (trial < 4) CheckConvolutions(pointwise, type, weight_type, 1, 5, 19);
    trial % 4 < 2
        ? CheckConvolutions(RandomWindow(), type, weight_type, 2 + trial, 1, 1 + trial / 4 % 2)
        : CheckConvolutions(RandomWindow(), type, weight_type, 1 + trial / 4 % 2, 3, 1 + trial / 2);
  }
}

TEST_P(WindowsOfNarrowTypes, LongRowsAndLargeWindowsAreConvolvedInParts) {
  for (const ElementType type : {kFloat16, kFloat32})
    CheckConvolutions({1, {WindowAxis(), WindowAxis(), PaddedAxis(1201, 5, 2, 3, 4)}}, type, type,
                      1, 3, 2);
  for (const Window& window : LargeWindows())
    CheckConvolutions(window, kFloat16, kFloat16, 351, 1, 1);
}

TEST_P(WindowsOfNarrowTypes, WinogradHasTheBitsOfFloat32) {
  for (const ElementType type : {kFloat16, kBFloat16}) {
    const Window window{2, {WindowAxis(), PaddedAxis(9, 3, 1, 1, 1), PaddedAxis(7, 3, 1, 1, 5)}};
    const Tensor weights = Uniform(type, {48, 32, 3, 3}, random_);
    const Tensor image = Guarded(Uniform(type, PixelsOf(window, &WindowAxis::input, 32), random_));
    const Tensor residual =
        Guarded(Uniform(type, PixelsOf(window, &WindowAxis::output, 48), random_));
    const Tensor bias = Uniform(kFloat32, {48}, random_);
    const auto convolve = [&](ElementType as) {
      const ConvFilter filter(device_, As(as, weights), 1,
                              ConvFilter::Use::kConstantWithUnitStride);
      EXPECT_EQ(filter.algorithm(), "Winograd");
      Tensor output = Guarded(Tensor(as, residual.shape()));
      filter.Convolve(device_, window, Guarded(As(as, image)),
                      {{bias.data(), Guarded(As(as, residual)).data()}}, output);
      return output;
    };
    EXPECT_TRUE(Same(convolve(type), As(type, convolve(kFloat32))));
  }
}

TEST_P(WindowsOfNarrowTypes, PoolsOfEachType) {
  for (size_t trial = 0; trial < 40; ++trial) {
    SCOPED_TRACE(trial);
    CheckPools(RandomWindow(), std::array{kFloat16, kBFloat16, kInt8, kUint8}[trial % 4],
               1 + trial);
  }
}

TEST_P(WindowsOfNarrowTypes, LargeWindowsArePooledInParts) {
  for (const Window& window : LargeWindows()) CheckPools(window, kFloat16, 351);
}

TEST_P(WindowsOfNarrowTypes, IndicesNameTheFirstMaximumOrNan) {
  const Window window{1, {WindowAxis(), PaddedAxis(2, 2), PaddedAxis(4, 2, 2, 1, 2)}};
  const auto check = [&](const Tensor& image, bool by_columns, const std::vector<Real>& expected) {
    Tensor maxima(image.type(), {4});
    Tensor indices(kInt64, {4});
    Pool(device_, Pooling::kMax, window, image, maxima);
    FindPoolIndices(device_, window, by_columns, image, maxima, indices);
    EXPECT_TRUE(Same(indices, Make(kInt64, {4}, expected))) << ToString(image);
  };
  for (const ElementType type : (kFloatTypes | kByteTypes).members()) {
    const Tensor image = Make(type, {8}, {1, 2, 3, 9, 7, 7, 9, 0});
    check(image, false, {-1, 4, 3, -1});
    check(image, true, {-1, 1, 6, -1});
    if (kFloatTypes.contains(type))
      check(Make(type, {8}, {-1, -0.0, kInf, 1, 0, -2, kNan, kNan}), false, {-1, 1, 6, -1});
  }
}

TEST_P(WindowsOfNarrowTypes, NoImageIsWidenedWhole) {
  // In float32, the input would take 8 MiB.
  constexpr int64_t kSide = 256;
  constexpr int64_t kChannels = 32;
  Tensor image(kFloat16, {kSide * kSide, kChannels});
  std::memset(image.mutable_data(), 0, image.byte_size());
  Tensor output(kFloat16, image.shape());
  const WindowAxis axis = PaddedAxis(kSide, 3, 1, 1, 1);
  const Window window{1, {WindowAxis(), axis, axis}};
  const Tensor weights = Uniform(kFloat16, {kChannels, kChannels, 3, 3}, random_);
  const ConvFilter winograd(device_, weights, 1, ConvFilter::Use::kConstantWithUnitStride);
  const size_t before = device_.cache().total_bytes();
  winograd.Convolve(device_, window, image, {}, output);
  ConvFilter(device_, weights, 1).Convolve(device_, window, image, {}, output);
  ConvFilter(device_, Whole(kFloat16, {kChannels, 1, 3, 3}), kChannels)
      .Convolve(device_, window, image, {}, output);
  TransposedConvFilter(device_, weights, 1).Convolve(device_, window, image, nullptr, output);
  Pool(device_, Pooling::kMax, window, image, output);
  Tensor mean(kFloat16, {kChannels});
  const WindowAxis all = PaddedAxis(kSide, kSide);
  Pool(device_, Pooling::kAverage, {1, {WindowAxis(), all, all}}, image, mean);
  EXPECT_LT(device_.cache().total_bytes() - before, size_t{3} << 20);
}

}  // namespace
}  // namespace lanewise
