// Convolutions.
#include <array>
#include <optional>

#include "dispatch/window/conv.h"
#include "opset/onnx/window/window_attributes.h"
#include "opset/operators.h"
#include "opset/precision.h"
#include "opset/schema/epilogue.h"

namespace lanewise {
namespace {

int64_t GroupCount(NodeSetup& node) {
  const int64_t groups = node.Int("group", 1);
  if (groups < 1 || groups > INT32_MAX)
    FailModel("the attribute 'group' is ", groups, ", but must be from 1 to 2^31");
  return groups;
}

// Input 1 as a Filter, which is made once if it is constant.
template <class Filter>
class Weights {
 public:
  // `options` follow the groups in the Filter's constructor, for a constant.
  template <typename... Options>
  explicit Weights(NodeSetup& node, Options... options)
      : groups_(GroupCount(node)),
        widen_(node.kernels(), node.input_type(0), ComputeType(node.input_type(0))) {
    const Tensor* constant = node.constant(1);
    if (constant == nullptr) return;
    shape_ = Checked(constant->shape());
    Tensor scratch;
    prepared_.emplace(node.device(), widen_(node.device(), *constant, scratch),
                      static_cast<size_t>(groups_), options...);
    node.Absorb(1);
  }

  int64_t groups() const { return groups_; }
  const Shape& shape(const KernelCall& call) const {
    return prepared_ ? shape_ : Checked(call.input(1).shape());
  }
  const std::optional<Filter>& prepared() const { return prepared_; }

  // Calls use(filter, input 0, bias or null), all in the compute type.
  template <class Use>
  void With(const KernelCall& call, int64_t outputs, const Use& use) const {
    Device& device = call.device();
    if (call.has_input(2) && call.input(2).shape() != Shape{outputs})
      FailArgument("the bias must be a list of ", outputs, ", but is ", call.input(2));
    std::array<Tensor, 3> scratch;
    const Tensor& input = widen_(device, call.input(0), scratch[0]);
    const void* bias =
        call.has_input(2) ? widen_(device, call.input(2), scratch[2]).data() : nullptr;
    if (prepared_) return use(*prepared_, input, bias);
    use(Filter(device, widen_(device, call.input(1), scratch[1]), static_cast<size_t>(groups_)),
        input, bias);
  }

 private:
  const Shape& Checked(const Shape& shape) const {
    if (shape.rank() < 3 || shape[0] % groups_ != 0)
      FailArgument("the weights ", shape, " need a rank of 3 or more, and a first axis that ",
                   Counted(static_cast<size_t>(groups_), "group"), " can share");
    return shape;
  }

  int64_t groups_;
  Converter widen_;
  Shape shape_;
  std::optional<Filter> prepared_;
};

[[noreturn]] void RefuseChannels(const Shape& input, const Shape& weights, int64_t groups) {
  FailArgument("the channels of the input ", input, " do not match the weights ", weights, " in ",
               Counted(static_cast<size_t>(groups), "group"));
}

}  // namespace

Kernel PrepareConv(NodeSetup& node) {
  const WindowAttributes attributes(node, {});
  const bool channels_last = node.fusion().channels_last;
  const Weights<ConvFilter> weights(node, attributes.steps_by_one()
                                              ? ConvFilter::Use::kOftenAtEveryPixel
                                              : ConvFilter::Use::kOften);
  Kernel kernel{[=, fused = FusedEpilogue(node)](const KernelCall& call) {
    const Shape shape =
        channels_last ? ChannelsFirst(call.input(0).shape()) : call.input(0).shape();
    const Shape& filters = weights.shape(call);
    const Window window = attributes.Over(shape, filters.dims().subspan(2));
    if (shape[1] % weights.groups() != 0 || shape[1] / weights.groups() != filters[1])
      RefuseChannels(shape, filters, weights.groups());
    const Shape result_shape = ImageShape(window, filters[0], shape.rank() - 2);
    // Rewrites give an epilogue only to a Conv with its channels last.
    fused.Run(call, channels_last ? ChannelsLast(result_shape) : result_shape,
              [&](Tensor& result, Epilogue epilogue) {
                weights.With(call, filters[0],
                             [&](const ConvFilter& filter, const Tensor& input, const void* bias) {
                               if (bias != nullptr) epilogue.finishing.bias = bias;
                               const auto convolve = [&](const Tensor& image, Tensor& output) {
                                 filter.Convolve(call.device(), window, image, epilogue, output);
                               };
                               channels_last
                                   ? convolve(input, result)
                                   : WithChannelsLast(call.device(), input, result, convolve);
                             });
              });
  }};
  if (weights.prepared()) kernel.method = weights.prepared()->algorithm();
  return kernel;
}

Kernel PrepareConvTranspose(NodeSetup& node) {
  const ElementType type = node.input_type(0);
  return {
      [attributes = WindowAttributes(node, {}),
       output_padding = WindowList(node, "output_padding", 0),
       output_shape = WindowList(node, "output_shape", 0),
       channels_last = node.fusion().channels_last, weights = Weights<TransposedConvFilter>(node),
       narrow = Converter(node.kernels(), ComputeType(type), type), type](const KernelCall& call) {
        Device& device = call.device();
        const Shape shape =
            channels_last ? ChannelsFirst(call.input(0).shape()) : call.input(0).shape();
        const Shape& filters = weights.shape(call);
        const Window window =
            attributes.Under(shape, filters.dims().subspan(2), output_padding, output_shape);
        if (shape[1] != filters[0]) RefuseChannels(shape, filters, weights.groups());
        const int64_t channels = Shape{filters[1], weights.groups()}.element_count();
        const Shape result_shape =
            ImageShape(window, channels, shape.rank() - 2, &WindowAxis::input);
        narrow.Into(
            device, call.Output(0, type, channels_last ? ChannelsLast(result_shape) : result_shape),
            [&](Tensor& result) {
              weights.With(
                  call, channels,
                  [&](const TransposedConvFilter& filter, const Tensor& input, const void* bias) {
                    const auto convolve = [&](const Tensor& image, Tensor& output) {
                      Strides along_channels{};
                      along_channels[output.rank() - 1] = 1;
                      bias != nullptr ? CopyView(device, bias, along_channels, output)
                                      : Fill(device, nullptr, output);
                      filter.Accumulate(device, window, image, output);
                    };
                    channels_last ? convolve(input, result)
                                  : WithChannelsLast(device, input, result, convolve);
                  });
            });
      }};
}

}  // namespace lanewise
