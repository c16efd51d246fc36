#include "dispatch/window/direct_conv.h"

#include <algorithm>
#include <cstring>
#include <span>

#include "dispatch/cpu.h"
#include "dispatch/product/multiplier.h"

namespace lanewise {
namespace {

bool Holds(Interval interval, int64_t at) { return at >= interval.first && at < interval.last; }

class DirectConv {
 public:
  DirectConv(Device& device, const PackedMatrices& weights, size_t groups, const ConvCall& call)
      : device_(device),
        weights_(weights),
        groups_(groups),
        call_(call),
        window_(call.window),
        type_(weights.type()),
        size_(ElementSize(type_)),
        inputs_(call.input.size() / window_.batch / window_.Product(&WindowAxis::input)),
        outputs_(call.output.size() / window_.output_pixels()),
        depth_(window_.taps() * (inputs_ / groups)),
        boxes_(window_, inputs_ * size_, call.order.output_last ? 0 : outputs_ * size_,
               device.WorthThreads(window_.output_pixels(), depth_ * outputs_ / 8)
                   ? 4 * device.threads()
                   : 1),
        copier_(device, call),
        output_(call.output.mutable_data()) {}

  bool Run() {
    if (!boxes_.pay()) return false;
    const Extents& extents = boxes_.extents();
    const auto pixels = static_cast<size_t>(extents[0] * extents[1] * extents[2]);
    device_.ParallelFor(boxes_.count(), ProductWork(type_, pixels, depth_, outputs_),
                        [&](size_t begin, size_t end) {
                          Workspace space(device_, type_);
                          for (size_t i = begin; i < end; ++i) RunBox(boxes_[i], space);
                        });
    return true;
  }

 private:
  struct Workspace {
    Workspace(Device& device, ElementType type)
        : multiplier(device, type), input(device), output(device), runs(device) {}

    Multiplier multiplier;
    Scratch input;
    Scratch output;
    SmallScratch<1024> runs;
  };

  // Where the taps of one group lie, in an image with these strides.
  const DepthRun* FindRuns(const ImageStrides& strides, Workspace& space) const {
    const auto& [depth, height, width] = window_.axes;
    const size_t block = BlockDepth(depth_);
    const size_t length = inputs_ / groups_;
    auto* runs = static_cast<DepthRun*>(
        space.runs.Reserve((window_.taps() + depth_ / block + 1) * sizeof(DepthRun)));
    DepthRun* end = runs;
    size_t k = 0;
    const auto add_tap = [&](size_t offset) {
      for (size_t left = length, taken = 0; left != 0; left -= taken, offset += taken, k += taken) {
        taken = std::min(left, block - k % block);
        if (k % block == 0 || end[-1].offset + end[-1].length != offset) *end++ = {offset, 0};
        end[-1].length += taken;
      }
    };
    for (int64_t plane = 0; plane < depth.taps; ++plane) {
      for (int64_t line = 0; line < height.taps; ++line) {
        for (int64_t tap = 0; tap < width.taps; ++tap) {
          add_tap(static_cast<size_t>(plane * depth.dilation * strides.axes[0] +
                                      line * height.dilation * strides.axes[1] +
                                      tap * width.dilation * strides.axes[2]));
        }
      }
    }
    return runs;
  }

  void RunBox(const WindowBox& box, Workspace& space) const {
    if (call_.order.output_last) {
      const size_t offset = copier_.OutputOffset(box);
      return ComputeBox(box, AddBytes(output_, offset * size_), copier_.output_strides(),
                        call_.epilogue.At(offset, 0, type_), space);
    }
    const ImageStrides to = ImageStrides::Of(boxes_.extents(), outputs_, true);
    void* results = space.output.Reserve(type_, static_cast<size_t>(to.image));
    ComputeBox(box, results, to, call_.epilogue, space);
    copier_.Write(box, {0, static_cast<int64_t>(outputs_)}, results, to);
  }

  // `output` has its channels last, and starts at the box's corner.
  void ComputeBox(const WindowBox& box, void* output, const ImageStrides& to,
                  const Epilogue& epilogue, Workspace& space) const {
    const bool pads = copier_.ReadsPadding(box);
    const bool is_readable = call_.order.input_last && call_.parts.empty();
    if (is_readable && !pads) return MultiplyInPlace(box, output, to, epilogue, space);
    if (is_readable && window_.taps() == 1 && epilogue.finishing.residual == nullptr)
      return ComputeWithEvenBorder(box, output, to, epilogue, space);
    const ImageStrides from = ImageStrides::Of(boxes_.spans(), inputs_, true);
    void* copy = space.input.Reserve(type_, static_cast<size_t>(from.image));
    if (pads) std::memset(copy, 0, static_cast<size_t>(from.image) * size_);
    call_.parts.empty()
        ? copier_.Read(box, {0, static_cast<int64_t>(inputs_)}, {}, {1, 1, 1}, copy, from)
        : copier_.ReadParts(box, copy, from);
    MultiplyRows(box, copy, from, output, to, epilogue, space);
  }

  // With one tap, all pixels that read padding are equal, so one is computed and then repeated.
  void ComputeWithEvenBorder(const WindowBox& box, void* output, const ImageStrides& to,
                             const Epilogue& epilogue, Workspace& space) const {
    void* zeros = std::memset(space.input.Reserve(type_, inputs_ + outputs_), 0, inputs_ * size_);
    void* border = AddBytes(zeros, inputs_ * size_);
    MultiplyRows({0, {{{0, 1}, {0, 1}, {0, 1}}}}, zeros, {}, border, to, epilogue, space);
    WindowBox inner = box;
    for (size_t i = 0; i < Window::kAxes; ++i)
      inner.outputs[i] = box.outputs[i] & window_.axes[i].OutputsOf(0);
    const auto pixel = [&](const Extents& at) {
      int64_t offset = 0;
      for (size_t i = 0; i < Window::kAxes; ++i)
        offset += (at[i] - box.outputs[i].first) * to.axes[i];
      return AddBytes(output, static_cast<size_t>(offset) * size_);
    };
    const auto& [planes, lines, columns] = inner.outputs;
    for (int64_t plane = box.outputs[0].first; plane < box.outputs[0].last; ++plane) {
      for (int64_t line = box.outputs[1].first; line < box.outputs[1].last; ++line) {
        const bool is_inner = Holds(planes, plane) && Holds(lines, line);
        for (int64_t column = box.outputs[2].first; column < box.outputs[2].last; ++column) {
          if (!is_inner || !Holds(columns, column))
            std::memcpy(pixel({plane, line, column}), border, outputs_ * size_);
        }
      }
    }
    if (planes.size() > 0 && lines.size() > 0 && columns.size() > 0)
      MultiplyInPlace(inner, pixel({planes.first, lines.first, columns.first}), to, epilogue,
                      space);
  }

  // For a box that reads no padding, in an input with its channels last.
  void MultiplyInPlace(const WindowBox& box, void* output, const ImageStrides& to,
                       const Epilogue& epilogue, Workspace& space) const {
    MultiplyRows(box, AddBytes(call_.input.data(), copier_.InputOffset(box) * size_),
                 copier_.input_strides(), output, to, epilogue, space);
  }

  void MultiplyRows(const WindowBox& box, const void* input, const ImageStrides& from, void* output,
                    const ImageStrides& to, const Epilogue& epilogue, Workspace& space) const {
    const auto& [depth, height, width] = window_.axes;
    Product product{.types = type_,
                    .rows = static_cast<size_t>(box.outputs[2].size()),
                    .depth = depth_,
                    .columns = outputs_ / groups_,
                    .a = {nullptr, static_cast<size_t>(width.stride) * inputs_},
                    .c_stride = outputs_,
                    .a_runs = window_.taps() == 1 ? nullptr : FindRuns(from, space)};
    for (int64_t plane = 0; plane < box.outputs[0].size(); ++plane) {
      for (size_t group = 0; group < groups_; ++group) {
        const size_t column = group * product.columns;
        product.b = weights_[group];
        for (int64_t line = 0; line < box.outputs[1].size(); ++line) {
          const auto source = static_cast<size_t>(plane * depth.stride * from.axes[0] +
                                                  line * height.stride * from.axes[1]);
          const size_t target =
              static_cast<size_t>(plane * to.axes[0] + line * to.axes[1]) + column;
          product.a.data = AddBytes(input, (source + group * (inputs_ / groups_)) * size_);
          product.c = AddBytes(output, target * size_);
          product.epilogue = epilogue.At(target, column, type_);
          space.multiplier.Run(product);
        }
      }
    }
  }

  Device& device_;
  const PackedMatrices& weights_;
  size_t groups_;
  const ConvCall& call_;
  const Window& window_;
  ElementType type_;
  size_t size_;
  size_t inputs_;
  size_t outputs_;
  size_t depth_;
  WindowBoxes boxes_;
  BoxCopier copier_;
  void* output_;
};

}  // namespace

bool ConvolveDirectly(Device& device, const PackedMatrices& weights, size_t groups,
                      const ConvCall& call) {
  const ElementType type = weights.type();
  // Each row reads all of a group's weights, so rows must be long, and those weights stay in L2.
  constexpr int64_t kLeastWidth = 20;
  if (type != ComputeType(type) || call.input.type() != type || call.output.type() != type ||
      call.input.size() == 0 || call.window.width().output < kLeastWidth ||
      weights.byte_size() / groups > L2CacheBytes() / 3)
    return false;
  return DirectConv(device, weights, groups, call).Run();
}

}  // namespace lanewise
