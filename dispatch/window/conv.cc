#include "dispatch/window/conv.h"

#include <algorithm>

#include "core/memory.h"
#include "core/tensor_internals.h"
#include "dispatch/cpu.h"
#include "dispatch/movement/copy.h"
#include "dispatch/product/matmul.h"
#include "dispatch/window/conv_operands.h"
#include "dispatch/window/direct_conv.h"
#include "dispatch/window/image_order.h"
#include "dispatch/window/patches.h"
#include "dispatch/window/plane_conv.h"
#include "dispatch/window/slide.h"
#include "kernels/window/plane_kernels.h"

namespace lanewise {
namespace {

// How many pixels' patches are written at a time. They stay in L2, unless so few would fit that the
// weights are read too often. Huge patches are taken in fewer still, to bound memory and time.
size_t PixelsPerBlock(size_t pixels, size_t patch_bytes, size_t tile_rows) {
  constexpr size_t kMostBytes = size_t{32} << 20;
  const size_t bytes = std::max<size_t>(patch_bytes, 1);
  const size_t most = std::clamp<size_t>(L2CacheBytes() / 4 / bytes, 96, 264);
  const size_t even = RoundUp(DivideUp(pixels, DivideUp(pixels, most)), tile_rows);
  return std::clamp<size_t>(kMostBytes / bytes, 1, std::min(pixels, even));
}

// A pointwise window needs no rows, so each image becomes one.
Window AsLongRows(const Window& window) {
  if (!window.is_pointwise()) return window;
  const auto pixels = static_cast<int64_t>(window.Product(&WindowAxis::output));
  return {window.batch, {WindowAxis(), WindowAxis(), WindowAxis{pixels, pixels}}};
}

// Whether lanes along the width are quicker than lanes for channels, which need a result with its
// channels first to be transposed. Costs are in multiply-adds for each output, and are estimates.
bool PlanesSpareTransposes(const ConvCall& call, size_t inputs, size_t outputs) {
  constexpr double kTransposeCost = 25;
  // Against the plane kernel, when that wastes no lane.
  constexpr double kProductCost = 0.92;
  const Window& window = call.window;
  if (call.order.output_last || window.Product(&WindowAxis::output) < 256) return false;
  const auto width = static_cast<size_t>(window.width().output);
  const size_t pitch = width + static_cast<size_t>(window.width().reach() / window.width().stride);
  // Planes compute whole vectors, or else the padding between their rows.
  const double plane_cost = static_cast<double>(std::min(RoundUp(width, kPlaneLanes), pitch)) /
                            static_cast<double>(width);
  // The input elements for each output. Planes transpose them if their channels are last.
  const double reads = static_cast<double>(inputs * window.Product(&WindowAxis::stride)) /
                       static_cast<double>(outputs);
  const double spared_transposes = call.order.input_last ? 1 - reads : 1 + reads / 2;
  return (plane_cost - kProductCost) * static_cast<double>(window.taps() * inputs) <
         kTransposeCost * spared_transposes;
}

// Fills `by_tap`, which is [taps, outputs] in the compute type, from depthwise weights.
void TransposeAndWiden(Device& device, const Tensor& weights, Tensor& by_tap) {
  const Strides strides{1, by_tap.shape()[0]};
  if (weights.type() == by_tap.type()) return CopyView(device, weights.data(), strides, by_tap);
  Tensor narrow = device.cache().Allocate(weights.type(), by_tap.shape());
  CopyView(device, weights.data(), strides, narrow);
  const BlockCaster widen(device.kernels(), narrow.type(), by_tap.type());
  float* wide = by_tap.mutable_values<float>().data();
  device.ParallelFor(narrow.size(), 2, [&](size_t begin, size_t end) {
    widen(AddBytes(narrow.data(), begin * ElementSize(narrow.type())), end - begin, wide + begin);
  });
}

bool TakesWinograd(const Device& device, const Tensor& weights, size_t groups,
                   ConvFilter::Use use) {
  return use == ConvFilter::Use::kConstantWithUnitStride && groups == 1 &&
         device.allows_winograd() && WinogradFilter::Suits(device, weights);
}

}  // namespace

// The direct method on one thread: writes out patches, and multiplies them by the weights.
class ConvFilter::PatchMultiplier {
 public:
  PatchMultiplier(const ConvFilter& filter, Device& device, const Window& window,
                  const Tensor& input, const Epilogue& epilogue, ElementType output_type,
                  void* output)
      : filter_(filter),
        types_(input.type(), filter.packed_.type(), output_type),
        depth_(window.taps() * filter.group_inputs_),
        epilogue_(epilogue),
        output_(output),
        patches_(device),
        writer_(device, window, input, filter.group_inputs_),
        multiplier_(device, types_) {}

  // Computes `count` pixels from `first` on, for these of the group's output channels.
  void Run(size_t group, size_t first, size_t count, size_t first_channel, size_t last_channel) {
    const size_t outputs = filter_.group_outputs_;
    const size_t channels = filter_.groups_ * outputs;
    const size_t offset = first * channels + group * outputs;
    void* patches = patches_.Reserve(types_.a, count * depth_);
    if (depth_ != 0) writer_.Write(group, first, count, patches);
    multiplier_.Run({.types = types_,
                     .rows = count,
                     .depth = depth_,
                     .columns = outputs,
                     .a = {patches, depth_},
                     .b = filter_.packed_[group],
                     .c = AddBytes(output_, offset * ElementSize(types_.c)),
                     .c_stride = channels,
                     .epilogue = epilogue_.At(offset, group * outputs, types_.c)},
                    0, count, first_channel, last_channel);
  }

 private:
  const ConvFilter& filter_;
  ProductTypes types_;
  size_t depth_;
  const Epilogue& epilogue_;
  void* output_;
  Scratch patches_;
  PatchWriter writer_;
  Multiplier multiplier_;
};

ConvFilter::ConvFilter(Device& device, const Tensor& weights, size_t groups, Use use)
    : groups_(groups),
      group_inputs_(static_cast<size_t>(weights.shape()[1])),
      group_outputs_(static_cast<size_t>(weights.shape()[0]) / groups) {
  const int64_t outputs = weights.shape()[0];
  const int64_t taps = weights.shape().Product(2, weights.rank());

  if (is_depthwise()) {
    const ElementType type = ComputeType(weights.type());
    by_tap_ = use == Use::kOnce ? device.cache().Allocate(type, {taps, outputs})
                                : device.weights().Allocate(type, {taps, outputs});
    TransposeAndWiden(device, weights, by_tap_);
    return;
  }
  const Tensor reordered = InOrderOfPatches(device, weights);
  const auto depth = static_cast<size_t>(taps) * group_inputs_;
  packed_ = PackedMatrices(
      device, use == Use::kOnce ? PackedMatrices::Use::kOnce : PackedMatrices::Use::kConstant,
      {weights.type(), {reordered.data(), 1, depth}, depth, group_outputs_}, groups,
      [&](size_t group) { return group * group_outputs_ * depth; });
  if (TakesWinograd(device, weights, groups, use)) winograd_.emplace(device, reordered);
}

std::string_view ConvFilter::algorithm() const {
  if (is_depthwise()) return "depthwise";
  if (winograd_) return winograd_->is_scaled() ? "Winograd, int16" : "Winograd";
  return packed_.is_scaled() ? "matrix product, int16" : "matrix product";
}

void ConvFilter::Convolve(Device& device, const Window& window, const Tensor& input,
                          const Epilogue& epilogue, Tensor& output, ImageOrder order) const {
  if (output.size() == 0) return;
  LANEWISE_ASSERT(output.size() == window.output_pixels() * outputs());
  LANEWISE_ASSERT(input.size() ==
                  window.batch * window.Product(&WindowAxis::input) * groups_ * group_inputs_);
  LANEWISE_ASSERT(order.output_last || epilogue.finishing.residual == nullptr);
  if (!winograd_ && ConvolveInBoxes(device, {AsLongRows(window), input, order, epilogue, output}))
    return;
  const auto convolve = [&](const Tensor& image, Tensor& result) {
    ConvolveWhole(device, window, image, epilogue, result);
  };
  if (order.all_last()) return convolve(input, output);
  std::optional<ScopedReordering> reordering;
  if (is_depthwise() && !order.input_last && !order.output_last)
    reordering.emplace(input.byte_size() + output.byte_size(), output.size() * window.taps() / 3);
  WithImagesInOrder(device, order, true, input, output, std::cref(convolve));
}

bool ConvFilter::ReadsParts(const Device& device, const Tensor& weights, size_t groups, Use use) {
  // Only the direct method reads parts. Eight outputs or fewer take lanes along the width instead.
  const Shape& shape = weights.shape();
  const size_t outputs = static_cast<size_t>(shape[0]) / groups;
  const auto depth = static_cast<size_t>(shape.Product(1, shape.rank()));
  return outputs > 8 && shape[1] > 1 && !ScalesProduct(device, weights.type(), depth, outputs) &&
         !TakesWinograd(device, weights, groups, use);
}

bool ConvFilter::ConvolveParts(Device& device, const Window& window,
                               std::span<const Tensor* const> parts, const Epilogue& epilogue,
                               Tensor& output) const {
  LANEWISE_ASSERT(!winograd_ && !is_depthwise());
  if (output.size() == 0) return false;
  const size_t count = window.batch * window.Product(&WindowAxis::input) * groups_ * group_inputs_;
  // A pointwise window would not copy its input, so it gains only if that would leave L2.
  if (window.is_pointwise() && count * sizeof(float) < device.threads() * L2CacheBytes())
    return false;
  const Tensor joined =
      TensorInternals::Over(nullptr, parts[0]->type(), {static_cast<int64_t>(count)});
  return ConvolveDirectly(device, packed_, groups_,
                          {AsLongRows(window), joined, {}, epilogue, output, parts});
}

bool ConvFilter::ConvolveInBoxes(Device& device, const ConvCall& call) const {
  if (ConvolveAlongWidth(device, call)) return true;
  const bool is_one_product = groups_ == 1 && call.window.is_pointwise() && call.order.all_last();
  return !is_depthwise() && !is_one_product && ConvolveDirectly(device, packed_, groups_, call);
}

bool ConvFilter::ConvolveAlongWidth(Device& device, const ConvCall& call) const {
  constexpr ElementType kType = ElementType::kFloat32;
  const Window& window = call.window;
  if ((is_depthwise() ? by_tap_.type() : packed_.type()) != kType || call.input.type() != kType ||
      call.output.type() != kType || call.input.size() == 0 ||
      window.Product(&WindowAxis::output) < 32)
    return false;
  const bool all_first = !call.order.input_last && !call.order.output_last;
  if (is_depthwise()) {
    // Planes multiply their padding, which the other kernel leaves out. That shows if a weight is
    // not finite, so the choice must not depend on the ISA.
    const bool spares_transposes =
        all_first && window.Product(&WindowAxis::stride) == 1 && window.width().output >= 24;
    return (outputs() < 8 || spares_transposes) &&
           ConvolvePlanes(
               device,
               {static_cast<const float*>(by_tap_.data()), groups_, group_outputs_, outputs()},
               call);
  }
  const MatMulKernel& kernel = device.kernels().matmul[TypeIndex(kType)];
  const size_t lanes = kernel.lanes();
  const bool fills_few_lanes =
      group_outputs_ <= (all_first ? lanes : lanes / 2) &&
      !(window.is_pointwise() && call.order.input_last && groups_ == 1 && group_inputs_ >= 8);
  if (!fills_few_lanes && !PlanesSpareTransposes(call, group_inputs_, group_outputs_)) return false;
  return ConvolvePlanes(
      device,
      {static_cast<const float*>(packed_[0].data), groups_, packed_.matrix_bytes() / sizeof(float),
       PackedWidth(lanes, kernel.panel_width(), group_outputs_)},
      call);
}

void ConvFilter::ConvolveWhole(Device& device, const Window& window, const Tensor& input,
                               const Epilogue& epilogue, Tensor& output) const {
  if (is_depthwise()) return ConvolveDepthwise(device, window, input, epilogue, output);
  const auto directly = [&](const WinogradSquares& squares) {
    ConvolveSquares(device, window, squares, input, epilogue, output);
  };
  if (winograd_ &&
      winograd_->Convolve(device, window, input, epilogue, output, std::cref(directly)))
    return;
  if (groups_ > 1 || !window.is_pointwise())
    return ConvolvePatches(device, window, input, epilogue, output);
  Multiply(device, {.types = {input.type(), packed_.type(), output.type()},
                    .rows = window.output_pixels(),
                    .depth = group_inputs_,
                    .columns = group_outputs_,
                    .a = {input.data(), group_inputs_},
                    .b = packed_[0],
                    .c = output.mutable_data(),
                    .c_stride = group_outputs_,
                    .epilogue = epilogue});
}

void ConvFilter::ConvolveDepthwise(Device& device, const Window& window, const Tensor& input,
                                   const Epilogue& epilogue, Tensor& output) const {
  Slide(device, device.kernels().window.depthwise[TypeIndex(by_tap_.type())], window,
        {by_tap_.type(), by_tap_.data(), epilogue},
        WithChannelsRepeated(device, input, group_outputs_), output);
}

void ConvFilter::ConvolvePatches(Device& device, const Window& window, const Tensor& input,
                                 const Epilogue& epilogue, Tensor& output) const {
  const ProductTypes types{input.type(), packed_.type(), output.type()};
  const ProductKernel kernel = ChooseProductKernel(device, types);
  const size_t depth = window.taps() * group_inputs_;
  const size_t pixels = window.output_pixels();
  const size_t block = PixelsPerBlock(pixels, depth * ElementSize(types.a), kernel.tile_rows());
  const size_t blocks = DivideUp(pixels, block) * groups_;
  // Where blocks are too few to share evenly, each thread takes some of the output channels, and
  // writes its own copy of the patches.
  const size_t cuts =
      blocks >= 4 * device.threads() || blocks % device.threads() == 0 ? 1 : device.threads();
  const size_t columns = RoundUp(DivideUp(group_outputs_, cuts), kernel.panel_width());
  const size_t parts = DivideUp(group_outputs_, columns);
  void* results = output.mutable_data();
  device.ParallelFor(
      blocks * parts, ProductWork(types.c, block, depth, columns), [&](size_t begin, size_t end) {
        PatchMultiplier multiplier(*this, device, window, input, epilogue, types.c, results);
        for (size_t task = begin; task < end; ++task) {
          const size_t first = task % blocks / groups_ * block;
          const size_t column = task / blocks * columns;
          multiplier.Run(task % blocks % groups_, first, std::min(block, pixels - first), column,
                         std::min(column + columns, group_outputs_));
        }
      });
}

// Computes the squares that Winograd's method has set aside.
void ConvFilter::ConvolveSquares(Device& device, const Window& window,
                                 const WinogradSquares& squares, const Tensor& input,
                                 const Epilogue& epilogue, Tensor& output) const {
  void* results = output.mutable_data();
  const size_t work =
      4 * ProductWork(output.type(), 4, window.taps() * group_inputs_, group_outputs_);
  device.ParallelFor(squares.count() - squares.chosen(), work, [&](size_t begin, size_t end) {
    PatchMultiplier multiplier(*this, device, window, input, epilogue, output.type(), results);
    for (size_t i = begin; i < end; ++i) {
      const auto [image, lines, columns] = squares[squares.chosen() + i];
      for (int64_t line = lines.first; line < lines.last; ++line) {
        const int64_t first =
            (image * window.axes[1].output + line) * window.width().output + columns.first;
        multiplier.Run(0, static_cast<size_t>(first), static_cast<size_t>(columns.size()), 0,
                       group_outputs_);
      }
    }
  });
}

}  // namespace lanewise
