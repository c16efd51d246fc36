#include "opset/onnx/window/window_attributes.h"

#include <algorithm>
#include <utility>

namespace lanewise {
namespace {

constexpr int64_t kLargestWindowValue = int64_t{1} << 31;
// Low enough that adding padding, or multiplying by a stride, cannot overflow.
constexpr int64_t kLongestImageAxis = int64_t{1} << 48;

void SplitPadding(WindowAxis& axis, int64_t total, bool more_after) {
  axis.pad_before = more_after ? total / 2 : total - total / 2;
  axis.pad_after = total - axis.pad_before;
}

void RequireLength(std::span<const int64_t> list, size_t length, std::string_view name,
                   const Dims& input) {
  if (!list.empty() && list.size() != length)
    FailArgument(Quoted(name), " is ", ToString(list), ", but the input ", input, " needs ",
                 Counted(length, "value"));
}

void RequireSupportedRank(size_t rank) {
  if (rank > Window::kAxes)
    FailUnsupported("a window of ", rank, " dimensions is above the limit of ", Window::kAxes);
}

}  // namespace

std::vector<int64_t> WindowList(NodeSetup& node, std::string_view name, int64_t least) {
  const auto* list = node.Find<std::vector<int64_t>>(name);
  if (list == nullptr) return {};
  for (const int64_t value : *list) {
    if (value < least || value > kLargestWindowValue)
      FailModel("the attribute ", Quoted(name), " has ", value, ", but each must be from ", least,
                " to 2^31");
  }
  return *list;
}

WindowAttributes::WindowAttributes(NodeSetup& node, Has has)
    : kernel_shape_(has.kernel_shape ? WindowList(node, "kernel_shape", 1)
                                     : std::vector<int64_t>()),
      strides_(WindowList(node, "strides", 1)),
      dilations_(has.dilations ? WindowList(node, "dilations", 1) : std::vector<int64_t>()),
      pads_(WindowList(node, "pads", 0)),
      padding_(has.auto_pad ? ReadPadding(node) : Padding::kGiven),
      rounds_up_(has.ceil_mode && node.Flag("ceil_mode")),
      may_overhang_(has.overhang) {
  RequireSupportedRank(kernel_shape_.size());
  // ONNX forbids having both, but converters write them, and mean `auto_pad`.
  if (padding_ != Padding::kGiven) pads_.clear();
}

WindowAttributes::Padding WindowAttributes::ReadPadding(NodeSetup& node) {
  if (const auto* text = node.Find<std::string>("auto_pad"); text != nullptr && text->empty())
    return Padding::kGiven;
  return static_cast<Padding>(
      node.Choice("auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"}));
}

bool WindowAttributes::has_unit_steps() const {
  const auto is_one = [](int64_t value) { return value == 1; };
  return std::ranges::all_of(strides_, is_one) && std::ranges::all_of(dilations_, is_one);
}

Window WindowAttributes::PartialWindow(const Dims& input, const Dims& taps) const {
  const size_t rank = taps.rank();
  if (rank == 0 || input.rank() != rank + 2)
    FailArgument("a window of ", taps, " does not fit the rank of the input, ", input);
  RequireSupportedRank(rank);
  if (!kernel_shape_.empty() && !MayEqual(DimSpan(kernel_shape_), taps))
    FailArgument("'kernel_shape' is ", kernel_shape_, ", but the weights have ", taps);
  if (DimProduct(taps) == 0) FailArgument("the window ", taps, " is empty");
  RequireLength(strides_, rank, "strides", input);
  RequireLength(dilations_, rank, "dilations", input);
  RequireLength(pads_, 2 * rank, "pads", input);
  Window window{static_cast<size_t>(input[0])};
  for (size_t i = 0; i < rank; ++i) {
    if (taps[i] > kLargestWindowValue || input[2 + i] > kLongestImageAxis)
      FailArgument("the window ", taps, " or the input ", input, " is too large");
    window.axes[Window::kAxes - rank + i] = {input[2 + i],
                                             0,
                                             taps[i],
                                             strides_.empty() ? 1 : strides_[i],
                                             dilations_.empty() ? 1 : dilations_[i],
                                             pads_.empty() ? 0 : pads_[i],
                                             pads_.empty() ? 0 : pads_[rank + i]};
  }
  return window;
}

Window WindowAttributes::ForConv(const Dims& input, const Dims& taps) const {
  Window window = PartialWindow(input, taps);
  for (WindowAxis& axis : std::span(window.axes).last(taps.rank())) {
    axis.output = kUnknownDim;
    if (!IsKnown(axis.input) || !IsKnown(axis.taps)) continue;
    if (padding_ == Padding::kSameUpper || padding_ == Padding::kSameLower) {
      axis.output = (axis.input + axis.stride - 1) / axis.stride;
      SplitPadding(axis, std::max<int64_t>(axis.Span(axis.output) - axis.input, 0),
                   padding_ == Padding::kSameUpper);
      continue;
    }
    const bool rounds_up = rounds_up_ && padding_ == Padding::kGiven;
    const int64_t room = axis.pad_before + axis.input + axis.pad_after - axis.Span(1);
    // As in ONNX Runtime, floor mode truncates. A pool's window that is too long by less than a
    // stride thus gives one output, of what it covers.
    axis.output = (rounds_up && room > 0 ? room + axis.stride - 1 : room) / axis.stride + 1;
    if (may_overhang_ ? axis.output < 0 : room < 0)
      FailArgument("the window ", taps, " reaches beyond the padded input, ", input);
    // No window may start in the padding after the input.
    if (rounds_up && axis.output > 0 && axis.Position(axis.output - 1, 0) >= axis.input)
      --axis.output;
  }
  return window;
}

Window WindowAttributes::ForConvTranspose(const Dims& input, const Dims& taps,
                                          std::span<const int64_t> output_padding,
                                          std::span<const int64_t> output_shape) const {
  Window window = PartialWindow(input, taps);
  const size_t rank = taps.rank();
  if (output_shape.size() == rank + 2) output_shape = output_shape.last(rank);
  RequireLength(output_padding, rank, "output_padding", input);
  RequireLength(output_shape, rank, "output_shape", input);
  for (size_t i = 0; i < rank; ++i) {
    WindowAxis& axis = window.axes[Window::kAxes - rank + i];
    axis.output = std::exchange(axis.input, kUnknownDim);
    if (!IsKnown(axis.output) || !IsKnown(axis.taps)) continue;
    if (axis.output > kLongestImageAxis / axis.stride)
      FailArgument("the result for ", input, " is too large");
    const int64_t whole = axis.Span(axis.output) + (output_padding.empty() ? 0 : output_padding[i]);
    if (!output_shape.empty() || padding_ == Padding::kSameUpper ||
        padding_ == Padding::kSameLower) {
      axis.input = output_shape.empty() ? axis.output * axis.stride : output_shape[i];
      SplitPadding(axis, std::max<int64_t>(whole - axis.input, 0), padding_ == Padding::kSameUpper);
    } else {
      axis.input = whole - axis.pad_before - axis.pad_after;
      if (axis.input < 0)
        FailArgument("the pads ", pads_, " leave nothing of the result for ", input);
    }
  }
  return window;
}

WindowGeometry::WindowGeometry(const Window& measured, const Dims& input, int64_t channels,
                               int64_t WindowAxis::* extent)
    : window(measured), result{input[0], channels} {
  for (const WindowAxis& axis : std::span(window.axes).last(input.rank() - 2))
    result.push_back(axis.*extent);
}

}  // namespace lanewise
