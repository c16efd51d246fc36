// Float32 operators through the Operator interface, beside scalar loops, and the drivers for matrix
// products and depthwise convolutions, called directly.
#include <algorithm>
#include <cmath>

#include "bench/suites.h"
#include "core/fail.h"
#include "dispatch/product/matmul.h"
#include "dispatch/window/conv.h"
#include "lanewise/operator.h"

namespace lanewise::bench {
namespace {

constexpr int64_t kRow = 256;

// On `rows` rows of kRow. `b` is the second input, if there is one.
using ScalarLoop = void (*)(const float* a, const float* b, int64_t rows, float* out);

enum class Second { kNone, kAlike, kWeights };

struct Case {
  std::string_view op;
  Attributes attributes;
  Second second;
  ScalarLoop scalar;
};

template <class Fold>
void FoldRows(const float* a, const float* b, int64_t rows, float* out) {
  for (int64_t row = 0; row < rows; ++row) {
    float total = 0;
    for (int64_t i = row * kRow; i < (row + 1) * kRow; ++i) total = Fold()(total, a[i], b[i]);
    out[row] = total;
  }
}

void ScalarAdd(const float* a, const float* b, int64_t rows, float* out) {
  for (int64_t i = 0; i < rows * kRow; ++i) out[i] = a[i] + b[i];
}

void ScalarSoftmax(const float* a, const float*, int64_t rows, float* out) {
  for (int64_t row = 0; row < rows; ++row, a += kRow, out += kRow) {
    const float max = *std::max_element(a, a + kRow);
    float sum = 0;
    for (int64_t i = 0; i < kRow; ++i) sum += out[i] = std::exp(a[i] - max);
    for (int64_t i = 0; i < kRow; ++i) out[i] /= sum;
  }
}

void ScalarMatMul(const float* a, const float* b, int64_t rows, float* out) {
  std::fill_n(out, rows * kRow, 0.0f);
  for (int64_t i = 0; i < rows * kRow; ++i) {
    for (int64_t j = 0; j < kRow; ++j) out[i / kRow * kRow + j] += a[i] * b[i % kRow * kRow + j];
  }
}

void ScalarTranspose(const float* a, const float*, int64_t rows, float* out) {
  for (int64_t i = 0; i < rows * kRow; ++i) out[i % kRow * rows + i / kRow] = a[i];
}

void ScalarCast(const float* a, const float*, int64_t rows, float* out) {
  auto* whole = reinterpret_cast<int32_t*>(out);
  for (int64_t i = 0; i < rows * kRow; ++i) whole[i] = static_cast<int32_t>(a[i]);
}

std::vector<Case> Cases() {
  const Attributes last_axis = {{"axes", std::vector<int64_t>{1}}};
  const auto sum = [](float total, float a, float) { return total + a; };
  const auto max = [](float total, float a, float) { return std::max(total, a); };
  const auto dot = [](float total, float a, float b) { return total + a * b; };
  return {{"Add", {}, Second::kAlike, ScalarAdd},
          {"ReduceSum", last_axis, Second::kNone, FoldRows<decltype(sum)>},
          {"ReduceMax", last_axis, Second::kNone, FoldRows<decltype(max)>},
          {"Dot", {}, Second::kAlike, FoldRows<decltype(dot)>},
          {"Softmax", {}, Second::kNone, ScalarSoftmax},
          {"MatMul", {}, Second::kWeights, ScalarMatMul},
          {"Transpose", {}, Second::kNone, ScalarTranspose},
          {"Cast", {{"to", 6}}, Second::kNone, ScalarCast}};
}

// Without an ISA, times the scalar loop.
void Run(benchmark::State& state, const Case& benchmark, std::optional<Isa> isa,
         const Footprint& footprint) {
  const int64_t rows = footprint.bytes / 4 / kRow;
  // The last opset in which all reductions take their axes as an attribute.
  constexpr int64_t kOpset = 12;
  const Tensor a = Sample(ElementType::kFloat32, {rows, kRow});
  const Tensor b =
      Sample(ElementType::kFloat32, {benchmark.second == Second::kWeights ? kRow : rows, kRow});
  std::vector<const Tensor*> inputs = {&a};
  if (benchmark.second != Second::kNone) inputs.push_back(&b);
  const Operator op(Context({.isa = isa, .threads = 1}), benchmark.op,
                    std::vector(inputs.size(), a.type()), benchmark.attributes, 1, kOpset);
  Tensor output;
  op.Run(inputs, {&output, 1});
  const size_t bytes = a.byte_size() + (inputs.size() - 1) * b.byte_size() + output.byte_size();
  if (isa) return Measure(state, footprint, bytes, [&] { op.Run(inputs, {&output, 1}); });
  Measure(state, bytes, [&] {
    benchmark.scalar(a.values<float>().data(), b.values<float>().data(), rows,
                     static_cast<float*>(output.mutable_data()));
  });
}

// A product of square matrices. B is packed beforehand, as a Session's constant would be.
void Square(benchmark::State& state, Isa isa, int64_t size) {
  Device device({.isa = isa, .threads = 1});
  const Tensor a = Sample(ElementType::kFloat32, {size, size});
  Tensor c = a.Clone();
  const auto n = static_cast<size_t>(size);
  const PackedMatrices b(device, PackedMatrices::Use::kConstant, {a.type(), {a.data(), n}, n, n});
  const Product product{
      {a.type(), b.type(), a.type()}, n, n, n, {a.data(), n}, b[0], c.mutable_data(), n};
  MeasureProduct(state, isa, size * size * size, [&] { Multiply(device, product); });
}

struct DepthwiseLayer {
  int64_t channels;
  int64_t side;
  int64_t taps;
  int64_t stride;
};

// From MobileNet, EfficientNet and ConvNeXt.
constexpr DepthwiseLayer kDepthwiseLayers[] = {{32, 112, 3, 1}, {144, 56, 3, 1}, {144, 56, 3, 2},
                                               {192, 28, 3, 1}, {384, 14, 3, 1}, {960, 7, 3, 1},
                                               {256, 28, 3, 1}, {240, 28, 5, 1}, {672, 14, 5, 1},
                                               {96, 56, 7, 1},  {384, 14, 7, 1}};

// A depthwise Conv as it runs within a model: channels last, with a bias and a clamp. Taps in the
// padding are not counted as multiply-adds.
void Depthwise(benchmark::State& state, Isa isa, const DepthwiseLayer& layer) {
  const auto [channels, side, taps, stride] = layer;
  Device device({.isa = isa, .threads = 1});
  const WindowAxis axis{.input = side,
                        .output = side / stride,
                        .taps = taps,
                        .stride = stride,
                        .pad_before = taps / 2,
                        .pad_after = taps / 2};
  const Tensor image = Sample(ElementType::kFloat32, {1, side, side, channels});
  const Tensor bias = Sample(image.type(), {channels});
  Tensor result(image.type(), {1, axis.output, axis.output, channels});
  const ConvFilter filter(device, Sample(image.type(), {channels, 1, taps, taps}), bias.size(),
                          ConvFilter::Use::kConstant);
  const Epilogue epilogue{{.bias = bias.data(), .clamps = true, .high = 6}};
  int64_t taps_along_axis = 0;
  for (int64_t at = 0; at < axis.output; ++at) taps_along_axis += axis.TapsOf(at).size();
  MeasureProduct(state, isa, taps_along_axis * taps_along_axis * channels, [&] {
    filter.Convolve(device, {1, {WindowAxis(), axis, axis}}, image, epilogue, result);
  });
}

}  // namespace

void RegisterStructured() {
  for (const Isa isa : AvailableIsas()) {
    for (const DepthwiseLayer& layer : kDepthwiseLayers) {
      Register(Text("Depthwise/float32/", isa, "/", layer.channels, "x", layer.side, "x",
                    layer.side, "/", layer.taps, "by", layer.stride),
               [=](benchmark::State& state) { Depthwise(state, isa, layer); });
    }
    for (const int64_t size : kSquareSizes) {
      Register(Text("Square/float32/", isa, "/", size),
               [=](benchmark::State& state) { Square(state, isa, size); });
    }
  }
  const std::vector<Isa> available = AvailableIsas();
  std::vector<std::optional<Isa>> implementations = {std::nullopt};
  implementations.insert(implementations.end(), available.begin(), available.end());
  for (const Case& benchmark : Cases()) {
    for (const std::optional<Isa> isa : implementations) {
      for (const Footprint& footprint : kFootprints) {
        Register(Text(benchmark.op, "Operator/float32/", isa ? ToString(*isa) : "scalar", "/",
                      footprint.name),
                 [=](benchmark::State& state) { Run(state, benchmark, isa, footprint); });
      }
    }
  }
}

}  // namespace lanewise::bench
