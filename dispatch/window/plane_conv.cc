#include "dispatch/window/plane_conv.h"

#include <algorithm>

#include "dispatch/elementwise/elementwise.h"
#include "dispatch/interruption.h"
#include "dispatch/product/product.h"
#include "dispatch/scratch.h"
#include "kernels/window/plane_kernels.h"

namespace lanewise {
namespace {

// How many input channels a task takes, in whole groups: enough to fill a cache line of a pixel, or
// with channels first, enough planes to be worth a task.
size_t ChannelsTogether(const ConvCall& call) {
  if (call.order.input_last || call.order.output_last) return 16;
  return DivideUp(2048, call.window.Product(&WindowAxis::input));
}

class PlaneConv {
 public:
  PlaneConv(Device& device, const PlaneWeights& weights, const ConvCall& call)
      : device_(device),
        weights_(weights),
        call_(call),
        window_(call.window),
        inputs_(call.input.size() / window_.batch / window_.Product(&WindowAxis::input) /
                weights.groups),
        outputs_(call.output.size() / window_.output_pixels() / weights.groups),
        depth_(window_.taps() * inputs_),
        together_(std::min(weights.groups, DivideUp(ChannelsTogether(call), inputs_))),
        batches_(DivideUp(weights.groups, together_)),
        boxes_(window_, together_ * inputs_ * sizeof(float), together_ * outputs_ * sizeof(float),
               device.WorthThreads(call.output.size(), depth_ / 4 + 4)
                   ? DivideUp(4 * device.threads(), batches_)
                   : 1),
        copier_(device, call) {}

  bool Run() {
    if (!boxes_.pay() || depth_ > kMostDepth) return false;
    LayOutPlanes();
    const size_t work = together_ * length_ * (outputs_ * (depth_ / 4 + 4) + 4 * inputs_);
    device_.ParallelFor(boxes_.count() * batches_, work, [&](size_t begin, size_t end) {
      Scratch scratch(device_);
      const size_t results = together_ * outputs_ * static_cast<size_t>(sums_.channel);
      const size_t planes =
          together_ * inputs_ * static_cast<size_t>(planes_.channel) + kPlaneLanes;
      const size_t size = planes + (call_.epilogue.finishing.residual != nullptr ? 2 : 1) * results;
      auto* input = static_cast<float*>(scratch.Reserve(size * sizeof(float)));
      // Whatever is computed and dropped must not meet subnormal numbers, which are slow.
      std::fill_n(input, has_late_steps() ? size : planes, 0.0f);
      WorkMeter meter;
      for (size_t task = begin; task < end; ++task) {
        const WindowBox box = boxes_[task / batches_];
        // Every batch of groups fills the same places, so padding is cleared once for a box.
        if (task != begin && task % batches_ == 0 && copier_.ReadsPadding(box))
          std::fill_n(input, planes, 0.0f);
        RunBatch(box, task % batches_ * together_, input, input + planes, input + planes + results,
                 meter);
      }
    });
    return true;
  }

 private:
  static constexpr size_t kMostDepth = size_t{1} << 16;

  // Whether steps of the epilogue remain for the sums in scratch, after the kernel has finished.
  bool has_late_steps() const {
    return call_.epilogue.finishing.residual != nullptr || call_.epilogue.activation != nullptr;
  }

  void LayOutPlanes() {
    const Extents& extents = boxes_.extents();
    Extents sides;
    for (size_t i = 0; i < Window::kAxes; ++i) {
      const WindowAxis& axis = window_.axes[i];
      steps_[i] = axis.stride;
      phases_[i] = std::min(axis.stride, axis.Span(1));
      sides[i] = extents[i] + axis.reach() / axis.stride;
    }
    sums_ = planes_ = ImageStrides::Of(sides, 1, false);
    phase_size_ = planes_.channel;
    planes_.channel *= phases_[0] * phases_[1] * phases_[2];
    length_ = RoundUp(static_cast<size_t>((extents[0] - 1) * sums_.axes[0] +
                                          (extents[1] - 1) * sums_.axes[1] + extents[2]),
                      kPlaneLanes);
    // An odd number of cache lines spreads the planes over L1.
    sums_.channel = static_cast<int64_t>(length_ | 16);

    offsets_ = static_cast<size_t*>(table_.Reserve(depth_ * sizeof(size_t)));
    for (size_t tap = 0; tap < window_.taps(); ++tap) {
      int64_t offset = 0;
      auto rest = static_cast<int64_t>(tap);
      int64_t phase_stride = phase_size_;
      for (size_t i = Window::kAxes; i-- > 0; phase_stride *= phases_[i]) {
        const WindowAxis& axis = window_.axes[i];
        const int64_t distance = rest % axis.taps * axis.dilation;
        offset += distance % axis.stride * phase_stride + distance / axis.stride * planes_.axes[i];
        rest /= axis.taps;
      }
      for (size_t input = 0; input < inputs_; ++input, offset += planes_.channel)
        offsets_[tap * inputs_ + input] = static_cast<size_t>(offset);
    }
  }

  void RunBatch(const WindowBox& box, size_t first_group, float* input, float* sums,
                float* residual, WorkMeter& meter) const {
    const size_t groups = std::min(together_, weights_.groups - first_group);
    const auto channels = [&](size_t each) {
      return Interval{static_cast<int64_t>(first_group * each),
                      static_cast<int64_t>((first_group + groups) * each)};
    };
    for (int64_t phase = 0; phase < phases_[0] * phases_[1] * phases_[2]; ++phase) {
      const Extents first{phase / phases_[2] / phases_[1], phase / phases_[2] % phases_[1],
                          phase % phases_[2]};
      copier_.Read(box, channels(inputs_), first, steps_, input + phase * phase_size_, planes_);
    }
    const auto planes_of = [&](size_t group) {
      return input + group * inputs_ * static_cast<size_t>(planes_.channel);
    };
    if (WritesDirectly(box)) {
      for (size_t group = 0; group < groups; ++group)
        ConvolveIntoImage(box, first_group + group, planes_of(group), meter);
      return;
    }
    for (size_t group = 0; group < groups; ++group) {
      ConvolveIntoScratch(first_group + group, planes_of(group),
                          sums + group * outputs_ * static_cast<size_t>(sums_.channel), meter);
    }
    const size_t count = groups * outputs_ * static_cast<size_t>(sums_.channel);
    if (Finishing rest = call_.epilogue.finishing; rest.residual != nullptr) {
      copier_.ReadResidual(box, channels(outputs_), residual, sums_);
      rest.bias = nullptr;
      rest.residual = residual;
      device_.kernels().matmul[TypeIndex(ElementType::kFloat32)].FinishInPlace(sums, 1, count, 0,
                                                                               rest);
    }
    if (call_.epilogue.activation != nullptr)
      TransformInPlace(device_.kernels(), *call_.epilogue.activation, sums, count);
    copier_.Write(box, channels(outputs_), sums, sums_);
  }

  // Writing rows straight to the output spares a copy, which costs about as much as 8 depths, but
  // rounds each row up to whole vectors.
  bool WritesDirectly(const WindowBox& box) const {
    const auto width = static_cast<size_t>(box.outputs[2].size());
    const auto pitch = static_cast<size_t>(planes_.axes[1]);
    return !call_.order.output_last && !has_late_steps() && depth_ == BlockDepth(depth_) &&
           width >= kPlaneLanes &&
           (outputs_ == 1 || RoundUp(width, kPlaneLanes) * depth_ <= pitch * (depth_ + 8));
  }

  void ConvolveIntoImage(const WindowBox& box, size_t group, const float* input,
                         WorkMeter& meter) const {
    const ImageStrides& to = copier_.output_strides();
    const auto& [depth, height, width] = window_.axes;
    const bool stacks = depth.taps == 1 && height.stride == 1 && height.dilation == 1;
    float* output = static_cast<float*>(copier_.output()) + copier_.OutputOffset(box) +
                    group * outputs_ * static_cast<size_t>(to.channel);
    for (int64_t plane = 0; plane < box.outputs[0].size(); ++plane) {
      Convolve(group,
               {.rows = static_cast<size_t>(box.outputs[1].size()),
                .length = static_cast<size_t>(box.outputs[2].size()),
                .lines = stacks ? static_cast<size_t>(height.taps) : 1,
                .input = input + plane * planes_.axes[0],
                .input_pitch = static_cast<size_t>(planes_.axes[1]),
                .output = output + plane * to.axes[0],
                .output_pitch = static_cast<size_t>(to.axes[1]),
                .output_stride = static_cast<size_t>(to.channel)},
               meter);
    }
  }

  // Convolves all rows of the box as one long row.
  void ConvolveIntoScratch(size_t group, const float* input, float* sums, WorkMeter& meter) const {
    Convolve(group,
             {.rows = 1,
              .length = length_,
              .lines = 1,
              .input = input,
              .output = sums,
              .output_stride = static_cast<size_t>(sums_.channel)},
             meter);
  }

  // Completes `call` with each panel and each block of the group's weights, and makes it.
  void Convolve(size_t group, PlaneConvolution call, WorkMeter& meter) const {
    const size_t block = BlockDepth(depth_);
    const size_t panel = weights_.panel_width;
    call.weight_stride = panel;
    for (size_t first = 0; first < outputs_; first += panel) {
      Finishing finishing =
          call_.epilogue.At(0, group * outputs_ + first, ElementType::kFloat32).finishing;
      // A residual is added later, and the clamp has to wait for it.
      if (finishing.residual != nullptr) finishing = {.bias = finishing.bias};
      call.outputs = std::min(panel, outputs_ - first);
      for (size_t k = 0; k < depth_; k += block) {
        call.depth = std::min(block, depth_ - k);
        call.offsets = offsets_ + k;
        call.weights = weights_.data + group * weights_.group_stride + first * depth_ + k * panel;
        call.accumulate = k != 0;
        call.finishing = k + call.depth == depth_ ? finishing : Finishing{};
        device_.kernels().plane.convolve(call);
        meter.Add(call.outputs * call.rows * call.length * call.depth);
      }
      call.output += call.outputs * call.output_stride;
    }
  }

  Device& device_;
  const PlaneWeights& weights_;
  const ConvCall& call_;
  const Window& window_;
  // These three are those of one group.
  size_t inputs_;
  size_t outputs_;
  size_t depth_;
  size_t together_;
  size_t batches_;
  WindowBoxes boxes_;
  BoxCopier copier_;

  Extents steps_{};
  Extents phases_{};
  int64_t phase_size_ = 0;
  // Of the input and the output in scratch.
  ImageStrides planes_{};
  ImageStrides sums_{};
  // From a box's first output to its last, with the padding between its rows, in whole vectors.
  size_t length_ = 0;
  Scratch table_{device_};
  // Where each depth's input lies.
  size_t* offsets_ = nullptr;
};

}  // namespace

bool ConvolvePlanes(Device& device, const PlaneWeights& weights, const ConvCall& call) {
  return PlaneConv(device, weights, call).Run();
}

}  // namespace lanewise
