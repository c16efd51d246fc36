#include "dispatch/window/resampling.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "core/memory.h"
#include "dispatch/elementwise/block_caster.h"
#include "dispatch/interruption.h"
#include "dispatch/movement/copy.h"
#include "dispatch/scratch.h"
#include "dispatch/window/resampling_taps.h"

namespace lanewise {
namespace {

// The elements of a band, at its largest stage. Two stages stay in L2 together.
constexpr size_t kBandElements = size_t{64} << 10;
// The worst cost of one tap of one element.
constexpr size_t kResamplingTapWork = 50;

// How elements get to the type that they are interpolated in, and back.
class ResamplingTypes {
 public:
  ResamplingTypes(const KernelTable& kernels, const Resampling& how, ElementType stored)
      : wide(how.mode == Resampling::Mode::kNearest ? stored
             : kFloatTypes.contains(stored)         ? ComputeType(stored)
                                                    : ElementType::kFloat64),
        converts(wide != stored),
        widen(kernels, stored, wide),
        narrow_(kernels, wide, stored),
        round_(converts && !kFloatTypes.contains(stored) ? kernels.FindElementwise("Round", wide)
                                                         : nullptr) {}

  // Overwrites `results`, which is dense.
  void Narrow(void* results, size_t rows, size_t columns, void* output, size_t stride) const {
    if (round_ != nullptr) round_({{results}, results, rows * columns, 0, {}});
    narrow_({results, rows, columns, columns}, output, stride);
  }

  ElementType wide;
  bool converts;
  BlockCaster widen;

 private:
  BlockCaster narrow_;
  ElementwiseFn round_;
};

// The tensors are seen as [images, rows, row], where the rows lie along the outermost axis that
// changes. A band is some output rows of one image, or all rows of some images. Each band goes
// through all passes, one for each axis, before the next band starts.
class BandResampler {
 public:
  BandResampler(Device& device, const Resampling& how, std::span<const ResizedAxis> axes,
                size_t row_axis, const Tensor& input, Tensor& output)
      : device_(device),
        how_(how),
        axes_(axes),
        row_axis_(row_axis),
        rows_(axes[row_axis]),
        input_(input),
        output_(output),
        types_(device.kernels(), how, input.type()),
        size_(ElementSize(input.type())),
        wide_size_(ElementSize(types_.wide)),
        input_row_(static_cast<size_t>(input.shape().Product(row_axis + 1, axes.size()))),
        output_row_(static_cast<size_t>(output.shape().Product(row_axis + 1, axes.size()))) {
    for (size_t axis = row_axis; axis < axes.size(); ++axis) {
      if (axes[axis].output < axes[axis].input) order_[passes_++] = axis;
    }
    for (size_t axis = axes.size(); axis-- > row_axis;) {
      if (axes[axis].changes() && axes[axis].output >= axes[axis].input) order_[passes_++] = axis;
      if (axes[axis].changes() && axis != row_axis)
        taps_[axis] = ResamplingTaps::Make(device, how, axes[axis], types_.wide, 0,
                                           static_cast<size_t>(axes[axis].output));
    }
    doubles_columns_ = how.mode == Resampling::Mode::kNearest && size_ == 4 &&
                       row_axis + 2 == axes.size() && output_row_ == 2 * input_row_ &&
                       RepeatsEach(taps_[row_axis + 1]);
  }

  void Run() const {
    const auto images = static_cast<size_t>(input_.shape().Product(0, row_axis_));
    const auto rows = static_cast<size_t>(rows_.output);
    const size_t shrinkage = DivideUp(static_cast<size_t>(rows_.input), rows);
    const size_t row = std::max(input_row_, output_row_);
    // The input rows at the edge of a band are also read, and resampled, for its neighbour.
    constexpr size_t kLeastEnlargedBand = 16;
    const size_t fitting = kBandElements / (row * shrinkage);
    const size_t band = std::min(rows, std::max(fitting, shrinkage > 1 ? 1 : kLeastEnlargedBand));
    const size_t together = std::max<size_t>(fitting / rows, 1);
    const size_t row_taps = ResamplingTaps::Count(how_, rows_);
    // However wide its filter, a pass along another axis has about 4 taps for each element.
    const size_t taps = row_taps + 4 * (passes_ - 1);

    const auto run_bands = [&](size_t begin, size_t end) {
      Workspace space{{Scratch(device_), Scratch(device_)}, Scratch(device_)};
      // Images vary fastest, so that they share the taps of their rows.
      while (begin < end) {
        const size_t first_row = begin / images * band;
        const ResamplingTaps band_taps = ResamplingTaps::Make(
            device_, how_, rows_, types_.wide, first_row, std::min(band, rows - first_row));
        for (const size_t stop = std::min(end, RoundUp(begin + 1, images)); begin < stop;) {
          const size_t count = std::min(together, stop - begin);
          RunBand(begin % images, count, first_row, band_taps, space);
          begin += count;
        }
      }
    };
    const size_t products = taps * band * row;
    ParallelForWithChecks(device_, DivideUp(rows, band) * images,
                          how_.mode == Resampling::Mode::kNearest ? band * row : 2 * products,
                          products * kResamplingTapWork +
                              DivideUp(band * row_taps * ResamplingTaps::kWorkEach, images),
                          run_bands);
  }

 private:
  struct Workspace {
    // Each pass reads one and writes the other.
    std::array<Scratch, 2> stages;
    Scratch strip;
    WorkMeter meter{};
  };

  void RunBand(size_t first_image, size_t images, size_t first_row, const ResamplingTaps& row_taps,
               Workspace& space) const {
    const void* source = AddBytes(
        input_.data(), (first_image * static_cast<size_t>(rows_.input) + row_taps.first_input) *
                           input_row_ * size_);
    void* const output = AddBytes(
        output_.mutable_data(),
        (first_image * static_cast<size_t>(rows_.output) + first_row) * output_row_ * size_);
    if (doubles_columns_ && row_taps.outputs == 2 * row_taps.inputs && RepeatsEach(row_taps))
      return device_.kernels().movement.double_pixels(source, images * row_taps.inputs, input_row_,
                                                      output);
    // The band's lengths along the axes, as the passes change them.
    std::array<size_t, kMaxRank> lengths;
    for (size_t axis = row_axis_; axis < axes_.size(); ++axis)
      lengths[axis] = axis == row_axis_ ? row_taps.inputs : static_cast<size_t>(axes_[axis].input);

    for (size_t pass = 0; pass < passes_; ++pass) {
      const size_t axis = order_[pass];
      const ResamplingTaps& taps = axis == row_axis_ ? row_taps : taps_[axis];
      size_t outer = images;
      size_t inner = 1;
      for (size_t other = row_axis_; other < axes_.size(); ++other) {
        if (other != axis) (other < axis ? outer : inner) *= lengths[other];
      }
      lengths[axis] = taps.outputs;
      const bool is_last = pass + 1 == passes_;
      void* target =
          is_last ? output
                  : space.stages[pass % 2].Reserve(outer * taps.outputs * inner * wide_size_);
      RunPass(taps, outer, inner, source, types_.converts && pass == 0, target,
              types_.converts && is_last, space);
      source = target;
    }
  }

  // Resamples the middle axis of [outer, taps.inputs, inner]. The source is in the tensors' own
  // type if `widens`, and the target if `narrows`; else they are in the wide type.
  void RunPass(const ResamplingTaps& taps, size_t outer, size_t inner, const void* source,
               bool widens, void* target, bool narrows, Workspace& space) const {
    const size_t longer = std::max(taps.inputs, taps.outputs);
    const size_t column_work = taps.count * taps.outputs * kResamplingTapWork;
    // A matrix that is too large to convert at once, or to wait for, goes by strips of columns.
    const bool cuts = widens || narrows || Device::Exceeds(inner, column_work, kWorkBetweenChecks);
    const size_t fitting = kBandElements / longer;
    const size_t width = cuts ? std::min(inner, std::max<size_t>(fitting / 16 * 16, 16)) : inner;
    const size_t together = std::max<size_t>(fitting / inner, 1);
    const size_t source_size = widens ? size_ : wide_size_;
    const size_t target_size = narrows ? size_ : wide_size_;
    const BlockCaster copy(device_.kernels(), types_.wide, types_.wide);
    const bool stages_input = widens || width != inner;
    const bool stages_output = narrows || width != inner;

    for (size_t first = 0; first < outer; first += together) {
      const size_t count = std::min(together, outer - first);
      for (size_t column = 0; column < inner; column += width) {
        const size_t columns = std::min(width, inner - column);
        const void* from = AddBytes(source, (first * taps.inputs * inner + column) * source_size);
        void* const to = AddBytes(target, (first * taps.outputs * inner + column) * target_size);
        const size_t input_bytes =
            stages_input ? RoundUp(count * taps.inputs * columns * wide_size_, kAlignment) : 0;
        const size_t output_bytes = stages_output ? count * taps.outputs * columns * wide_size_ : 0;
        void* strip = cuts ? space.strip.Reserve(input_bytes + output_bytes) : nullptr;
        if (stages_input) {
          (widens ? types_.widen : copy)({from, count * taps.inputs, columns, inner}, strip,
                                         columns);
          from = strip;
        }
        void* results = stages_output ? AddBytes(strip, input_bytes) : to;
        ApplyTaps(taps, count, columns, from, results);
        if (narrows) {
          types_.Narrow(results, count * taps.outputs, columns, to, inner);
        } else if (stages_output) {
          copy({results, count * taps.outputs, columns, columns}, to, inner);
        }
        space.meter.Add(count * columns * column_work);
      }
    }
  }

  // From [count, taps.inputs, inner] to [count, taps.outputs, inner], both dense and wide.
  void ApplyTaps(const ResamplingTaps& taps, size_t count, size_t inner, const void* from,
                 void* to) const {
    if (how_.mode == Resampling::Mode::kNearest) {
      if (RepeatsEach(taps))
        return Repeat(count * taps.inputs, inner * wide_size_, taps.outputs / taps.inputs, from,
                      to);
      if (inner == 1 && TakesEveryOther(taps)) return TakeEveryOther(taps, count, from, to);
      return GatherSlicesSerially(from, {count, taps.inputs, inner}, wide_size_,
                                  taps.indices.values<int64_t>(), to);
    }
    device_.kernels().window.blend[TypeIndex(types_.wide)]({count, taps.inputs, taps.outputs, inner,
                                                            taps.count, taps.indices.data(),
                                                            taps.weights.data(), from, to});
  }

  // Whether nearest taps enlarge by a whole factor, and take each input that many times.
  static bool RepeatsEach(const ResamplingTaps& taps) {
    const size_t repeats = taps.outputs / taps.inputs;
    if (repeats < 2 || repeats * taps.inputs != taps.outputs) return false;
    const std::span indices = taps.indices.values<int64_t>();
    for (size_t i = 0; i < taps.outputs; ++i) {
      if (i - static_cast<size_t>(indices[i]) * repeats >= repeats) return false;
    }
    return true;
  }

  // Whether nearest taps halve a row that is long enough for the vector kernel.
  static bool TakesEveryOther(const ResamplingTaps& taps) {
    const std::span indices = taps.indices.values<int64_t>();
    const auto breaks_step = [](int64_t index, int64_t next) { return next != index + 2; };
    return indices.size() >= 32 &&
           std::ranges::adjacent_find(indices, breaks_step) == indices.end();
  }

  void TakeEveryOther(const ResamplingTaps& taps, size_t rows, const void* from, void* to) const {
    const auto first = static_cast<size_t>(taps.indices.values<int64_t>().front());
    const auto size = static_cast<ptrdiff_t>(wide_size_);
    for (size_t row = 0; row < rows; ++row) {
      device_.kernels().movement.copy_runs(
          {AddBytes(from, (row * taps.inputs + first) * wide_size_), 2 * size,
           AddBytes(to, row * taps.outputs * wide_size_), size, taps.outputs, wide_size_});
    }
  }

  // The kernel writes past its result, so the last runs are copied one by one.
  void Repeat(size_t runs, size_t bytes, size_t repeats, const void* from, void* to) const {
    const MovementKernels& movement = device_.kernels().movement;
    const size_t early = runs - std::min(runs, DivideUp(kRepeatSlack, bytes * repeats));
    movement.repeat_runs(from, early, bytes, repeats, to);
    for (size_t run = early; run < runs; ++run)
      movement.copy_runs({AddBytes(from, run * bytes), 0, AddBytes(to, run * repeats * bytes),
                          static_cast<ptrdiff_t>(bytes), repeats, bytes});
  }

  Device& device_;
  const Resampling& how_;
  std::span<const ResizedAxis> axes_;
  size_t row_axis_;
  const ResizedAxis& rows_;
  const Tensor& input_;
  Tensor& output_;
  ResamplingTypes types_;
  size_t size_;
  size_t wide_size_;
  // The elements in a row.
  size_t input_row_;
  size_t output_row_;
  // The axis of each pass.
  std::array<size_t, kMaxRank> order_{};
  size_t passes_ = 0;
  // For the axes after the rows' that change.
  std::array<ResamplingTaps, kMaxRank> taps_;
  // Whether a row is 4-byte pixels that are each taken twice, as in most feature pyramids.
  bool doubles_columns_ = false;
};

// With no axis to resample, the elements still pass through the wide type, which rounds an int64.
void ResampleNoAxis(Device& device, const Resampling& how, const Tensor& input, Tensor& output) {
  const ResamplingTypes types(device.kernels(), how, input.type());
  const size_t size = ElementSize(input.type());
  WorkMeter meter;
  double block[1024];
  for (size_t first = 0; first < input.size(); first += std::size(block)) {
    const size_t count = std::min(std::size(block), input.size() - first);
    types.widen(AddBytes(input.data(), first * size), count, block);
    types.Narrow(block, 1, count, AddBytes(output.mutable_data(), first * size), count);
    meter.Add(count * kUncachedWork);
  }
}

// Overwrites the outputs that a crop takes from outside the input.
void Extrapolate(Device& device, const Resampling& how, std::span<const ResizedAxis> axes,
                 Tensor& output) {
  uint64_t value = 0;
  BlockCaster(device.kernels(), ElementType::kFloat64, output.type())(&how.extrapolation_value, 1,
                                                                      &value);
  const size_t size = ElementSize(output.type());
  const Strides strides = DenseStrides(output.shape());
  WorkMeter meter;
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    if (!axes[axis].changes()) continue;
    const auto is_outside = [&](int64_t at) {
      meter.Add(ResamplingTaps::kWorkEach);
      const double position = how.Position(axes[axis], at);
      return !(position >= 0 && position <= static_cast<double>(axes[axis].input - 1));
    };
    for (int64_t at = 0; at < axes[axis].output; ++at) {
      const int64_t first = at;
      while (at < axes[axis].output && is_outside(at)) ++at;
      if (at == first) continue;
      CopyNest(size)
          .Axes(WithDim(output.shape(), axis, at - first), {}, strides)
          .Run(device, &value,
               AddBytes(output.mutable_data(), static_cast<size_t>(first * strides[axis]) * size));
    }
  }
}

}  // namespace

void Resample(Device& device, const Resampling& how, std::span<const ResizedAxis> axes,
              const Tensor& input, Tensor& output) {
  const auto changing = std::ranges::find_if(axes, &ResizedAxis::changes);
  if (changing == axes.end()) return ResampleNoAxis(device, how, input, output);
  BandResampler(device, how, axes, static_cast<size_t>(changing - axes.begin()), input, output)
      .Run();
  if (how.coordinates == Resampling::Coordinates::kCrop) Extrapolate(device, how, axes, output);
}

}  // namespace lanewise
