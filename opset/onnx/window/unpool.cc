// MaxUnpool and Col2Im, which put the elements of windows back into an image.
#include <algorithm>
#include <cstring>
#include <vector>

#include "dispatch/elementwise/conversion.h"
#include "dispatch/interruption.h"
#include "dispatch/window/fold_patches.h"
#include "opset/onnx/window/window_attributes.h"
#include "opset/schema/axes.h"
#include "opset/schema/definition.h"

namespace lanewise {
namespace {

// The window only decides the result's shape, so it may have any number of axes.
class UnpoolShape {
 public:
  explicit UnpoolShape(NodeSetup& node)
      : taps_(WindowList(node, "kernel_shape", 1)),
        strides_(WindowList(node, "strides", 1)),
        pads_(WindowList(node, "pads", 0)) {
    if (strides_.empty()) strides_.resize(taps_.size(), 1);
    if (pads_.empty()) pads_.resize(2 * taps_.size());
    if (taps_.empty() || strides_.size() != taps_.size() || pads_.size() != 2 * taps_.size())
      FailModel("it needs 'kernel_shape', with one of 'strides' and two of 'pads' for each axis");
  }

  PartialShape operator()(const ShapeCall& call) const {
    Dims dims = RequireDims(call, 1, "I", call.dims(0));
    if (dims.rank() != 2 + taps_.size())
      FailArgument("a window of ", taps_, " does not fit the rank of the input, ", dims);
    if (call.has_input(2)) {
      RequireDims(call, 2, "output_shape", {static_cast<int64_t>(dims.rank())});
      return DimsFromList(call, 2, "output_shape");
    }
    for (size_t i = 0; i < taps_.size(); ++i) {
      int64_t& length = dims[2 + i];
      const int64_t lost = strides_[i] + pads_[i] + pads_[taps_.size() + i];
      length = IsKnown(length) ? DimSum(DimProduct(length, strides_[i]), taps_[i]) : kUnknownDim;
      if (!IsKnown(length)) continue;
      length -= lost;
      if (length < 0)
        FailArgument("the pads ", pads_, " leave nothing of the result for ", call.dims(0));
    }
    return dims;
  }

 private:
  std::vector<int64_t> taps_;
  std::vector<int64_t> strides_;
  std::vector<int64_t> pads_;
};

// Of several elements for one place, the last stays.
Routine PrepareMaxUnpool(NodeSetup& node) {
  return {[rule = UnpoolShape(node)](const RoutineCall& call) {
    const Tensor& data = call.input(0);
    Tensor& output = call.Output(0, data.type(), rule(call));
    const std::span places = call.input(1).values<int64_t>();
    WithKnownSize(ElementSize(data.type()), [&](auto size) {
      void* to = output.mutable_data();
      // The indices mostly rise, so the result is zeroed just ahead of them, and is still in L1.
      size_t zeroed = 0;
      WorkMeter meter;
      const auto zero_until = [&](size_t end) {
        while (zeroed < end) {
          const size_t count = std::min<size_t>(8192 / size, output.size() - zeroed);
          std::memset(AddBytes(to, zeroed * size), 0, count * size);
          zeroed += count;
          meter.Add(count * size * kUncachedWork / 4);
        }
      };
      ForEachWithChecks(places.size(), [&, from = data.data()](size_t i) {
        const auto place = static_cast<size_t>(places[i]);
        if (place >= zeroed) [[unlikely]] {
          if (place >= output.size())
            FailArgument("the index ", places[i], " is out of range for the result, ", output);
          zero_until(place + 1);
        }
        std::memcpy(AddBytes(to, place * size), AddBytes(from, i * size), size);
      });
      zero_until(output.size());
    });
  }};
}

class Col2ImShape {
 public:
  explicit Col2ImShape(NodeSetup& node)
      : attributes_(node, {.auto_pad = false, .kernel_shape = false}) {}

  PartialShape operator()(const ShapeCall& call) const {
    const Dims columns = RequireDims(call, 0, "input", {kUnknownDim, kUnknownDim, kUnknownDim});
    const PartialShape image = DimsFromList(call, 1, "image_shape");
    const PartialShape block = DimsFromList(call, 2, "block_shape");
    if (!image || !block) return std::nullopt;
    const Window window = Measure(call);
    const Dims windows = WindowGeometry(window, Dims{1, 1}.append(*image), 1).result;
    const int64_t taps = DimProduct(*block);
    const bool is_known = IsKnown(taps) && IsKnown(columns[1]);
    if ((is_known && columns[1] % taps != 0) || Differ(columns[2], DimProduct(windows)))
      FailArgument("the input ", columns, " does not hold the blocks ", *block, " of the image ",
                   *image);
    return Dims{columns[0], is_known ? columns[1] / taps : kUnknownDim}.append(*image);
  }

  // The window whose patches the input holds.
  Window Measure(const ShapeCall& call) const {
    return attributes_.ForConv(
        Dims{1, 1}.append(DimsFromList(call, 1, "image_shape").value_or(Dims())),
        DimsFromList(call, 2, "block_shape").value_or(Dims()));
  }

 private:
  WindowAttributes attributes_;
};

Routine PrepareCol2Im(NodeSetup& node) {
  const ElementType type = node.input_type(0);
  return {[=, rule = Col2ImShape(node),
           round = Converter(node.kernels(), ComputeType(type), type)](const RoutineCall& call) {
    Device& device = call.device();
    round.Into(device, call.Output(0, type, rule(call)), [&](Tensor& images) {
      if (images.size() != 0)
        FoldPatches(device, rule.Measure(call), ConvertedTo(device, call.input(0), images.type()),
                    images);
    });
  }};
}

}  // namespace

OperatorList UnpoolOperators() {
  return {
      {{"MaxUnpool", kFloatTypes, relations::kUnarySameElement, {2, 3}},
       kPure.ShapedBy(Input(2)),
       Infer<UnpoolShape>,
       PrepareMaxUnpool},
      {{"Col2Im", kAllTypes, relations::kUnarySameElement, {3}},
       kPure.ShapedBy(InputsFrom(1)),
       Infer<Col2ImShape>,
       PrepareCol2Im},
  };
}

}  // namespace lanewise
