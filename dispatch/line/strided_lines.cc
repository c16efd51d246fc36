#include "dispatch/line/strided_lines.h"

#include <algorithm>
#include <functional>

#include "core/tensor_internals.h"
#include "dispatch/line/line_blocks.h"
#include "dispatch/movement/copy.h"

namespace lanewise {
namespace {

// The lines along the longest reduced axis of a view.
class ViewLines {
 public:
  ViewLines(const Tensor& input, const Strides& strides, AxisMask reduced) : input_(input) {
    if (!SortAxes(strides, reduced)) return;
    Merge([](const Axis& a, const Axis& b) { return a.is_reduced == b.is_reduced; });
    const auto line = std::ranges::max_element(
        axes(), {}, [](const Axis& axis) { return axis.is_reduced ? axis.length : 0; });
    if (line == axes().end() || !line->is_reduced || axes().back().stride != 1) return;
    for (const Axis& axis : axes()) {
      others_reduced_ |= AxisMask{axis.is_reduced} << results_.rank();
      results_.push_back(&axis == &*line ? 1 : axis.length);
    }
    line->is_line = true;
    Merge([](const Axis& a, const Axis& b) { return !a.is_line && !b.is_line; });
    Split();
  }

  bool fit() const { return fit_; }
  // The shape of the lines' results, and the axes in it that are still to be reduced.
  const Shape& results() const { return results_; }
  AxisMask others_reduced() const { return others_reduced_; }

  // Calls body(part, split, first_line) on parts that together hold all lines.
  void ForEachPart(const std::function<void(const Tensor&, const AxisSplit&, size_t)>& body) const {
    const Shape shape{static_cast<int64_t>(split_.line_count() * split_.length)};
    for (int64_t part = 0; part < parts_.element_count(); ++part) {
      const int64_t offset = OffsetAt(parts_, parts_.rank(), part_strides_, part);
      const void* first =
          AddBytes(input_.data(), static_cast<size_t>(offset) * ElementSize(input_.type()));
      body(TensorInternals::Over(const_cast<void*>(first), input_.type(), shape), split_,
           static_cast<size_t>(part) * split_.line_count());
    }
  }

 private:
  struct Axis {
    int64_t length;
    int64_t stride;
    bool is_reduced;
    bool is_line;
  };

  std::span<Axis> axes() { return {axes_.data(), rank_}; }

  // Returns false if a stride is not positive, or two kept axes change places.
  bool SortAxes(const Strides& strides, AxisMask reduced) {
    for (size_t i = 0; i < input_.rank(); ++i) {
      const Axis axis{input_.shape()[i], strides[i], HasAxis(reduced, i), false};
      if (axis.length == 1) continue;
      if (axis.stride <= 0) return false;
      size_t place = rank_++;
      for (; place > 0 && axes_[place - 1].stride < axis.stride; --place) {
        if (!axis.is_reduced && !axes_[place - 1].is_reduced) return false;
        axes_[place] = axes_[place - 1];
      }
      axes_[place] = axis;
    }
    return true;
  }

  void Merge(bool (*may_join)(const Axis&, const Axis&)) {
    size_t merged = 0;
    for (Axis axis : axes()) {
      if (merged > 0 && may_join(axes_[merged - 1], axis) &&
          axes_[merged - 1].stride == axis.stride * axis.length)
        axis.length *= axes_[--merged].length;
      axes_[merged++] = axis;
    }
    rank_ = merged;
  }

  void Split() {
    size_t left = rank_;
    const Axis inner = axes_[left - 1].is_line ? Axis{1, 1} : axes_[--left];
    const Axis line = axes_[--left];
    if (!line.is_line) return;
    const Axis outer = left == 0 ? Axis{1, line.length * line.stride} : axes_[--left];
    split_ = {static_cast<size_t>(outer.length), static_cast<size_t>(line.length),
              static_cast<size_t>(inner.length), static_cast<size_t>(outer.stride),
              static_cast<size_t>(line.stride)};
    for (size_t i = 0; i < left; ++i) {
      parts_.push_back(axes_[i].length);
      part_strides_[i] = axes_[i].stride;
    }
    // A call of the driver costs as much as gathering about this many elements.
    constexpr size_t kLeastPart = 1024;
    fit_ = left == 0 || split_.line_count() * split_.length >= kLeastPart;
  }

  const Tensor& input_;
  std::array<Axis, kMaxRank> axes_;
  size_t rank_ = 0;
  bool fit_ = false;
  Shape results_;
  AxisMask others_reduced_ = 0;
  AxisSplit split_{};
  Shape parts_;
  Strides part_strides_;
};

}  // namespace

void ReduceView(Device& device, Reduction reduction, const Tensor& input, const Strides& strides,
                AxisMask reduced, Tensor& output) {
  const ViewLines lines(input, strides, reduced);
  if (!lines.fit())
    return Reduce(device, reduction, Gathered(device, input, strides), reduced, output);
  const bool is_one_pass = std::cmp_equal(lines.results().element_count(), output.size());
  Tensor results = is_one_pass ? output : device.cache().Allocate(output.type(), lines.results());
  lines.ForEachPart([&](const Tensor& part, const AxisSplit& split, size_t first_line) {
    Tensor some = TensorInternals::Over(
        AddBytes(results.mutable_data(), first_line * ElementSize(output.type())), output.type(),
        {static_cast<int64_t>(split.line_count())});
    ReduceAxis(device, reduction, part, split, some);
  });
  if (!is_one_pass)
    Reduce(device, ReductionOfPartials(reduction), results, lines.others_reduced(), output);
}

void LocateExtremesInView(Device& device, Reduction extreme, bool last, const Tensor& input,
                          const Strides& strides, size_t axis, int64_t* positions) {
  const auto locate = [&](const Tensor& part, const AxisSplit& split, size_t first_line) {
    LocateExtremes(device, extreme, last, part, split, positions + first_line);
  };
  const ViewLines lines(input, strides, AxisMask{1} << axis);
  if (lines.fit()) return lines.ForEachPart(locate);
  locate(Gathered(device, input, strides), AxisSplit::Of(input.shape(), axis, axis + 1), 0);
}

}  // namespace lanewise
