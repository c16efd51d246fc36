#include "dispatch/quantized/integer_weights.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "core/tensor_internals.h"
#include "dispatch/interruption.h"
#include "dispatch/scratch.h"

namespace lanewise {

namespace {

// The share of extra steps at which `paired` is as slow as `single`, and `single` as `wide`.
constexpr double kMostExtrasOfPaired = 0.25;
constexpr double kMostExtrasOfSingle = 0.2;

// Writes the panels of one Source.
class PanelWriter {
 public:
  PanelWriter(Device& device, const IntegerWeights::Source& source, const IntegerWeights& weights)
      : kernels_(device.kernels()),
        source_(source),
        weights_(weights),
        zero_(source.type == ElementType::kUint8 ? 0x80 : 0),
        scratch_(device) {}

  // Packs `count` columns from `column` on, which counts through all groups.
  void Write(size_t column, size_t count, size_t width, int8_t* panel) {
    if (count < width) std::memset(panel, 0, width * weights_.padded_depth());
    const auto* first = static_cast<const uint8_t*>(source_.data) + column * source_.column_stride;
    source_.depth_stride == 1 ? Transpose(first, count, width, panel)
                              : Interleave(first, count, width, panel);
  }

 private:
  void Interleave(const uint8_t* first, size_t count, size_t width, int8_t* panel) const {
    const IntegerMethod& method = weights_.method();
    std::array<uint8_t, 4 * kMostLanes> zeros;
    zeros.fill(zero_);
    const size_t depth = source_.segment_depth;
    for (size_t segment = 0; segment < weights_.segments(); ++segment) {
      for (size_t k = 0; k < weights_.padded_segment_depth(); k += method.step_depth) {
        std::array<const uint8_t*, 4> rows;
        for (size_t i = 0; i < method.step_depth; ++i)
          rows[i] = k + i < depth ? first + (segment * depth + k + i) * source_.depth_stride
                                  : zeros.data();
        method.pack(rows.data(), count, zero_, panel);
        panel += width * method.step_depth;
      }
    }
  }

  // Pads each column in scratch, and then transposes whole steps.
  void Transpose(const uint8_t* first, size_t count, size_t width, int8_t* panel) {
    const size_t depth = weights_.padded_depth();
    const size_t step = weights_.method().step_depth;
    auto* columns = static_cast<uint8_t*>(scratch_.Reserve(count * depth));
    if (weights_.padded_segment_depth() != source_.segment_depth)
      std::memset(columns, zero_, count * depth);
    for (size_t segment = 0; segment < weights_.segments(); ++segment) {
      kernels_.movement.copy_runs({first + segment * source_.segment_depth,
                                   static_cast<ptrdiff_t>(source_.column_stride),
                                   columns + segment * weights_.padded_segment_depth(),
                                   static_cast<ptrdiff_t>(depth), count, source_.segment_depth});
    }
    if (zero_ != 0) {
      kernels_.FindElementwise(
          "BitwiseXor", ElementType::kUint8)({{columns, &zero_}, columns, count * depth, 0b10});
    }
    kernels_.transpose[step]({columns, count, depth / step, depth / step}, panel, width);
  }

  const KernelTable& kernels_;
  const IntegerWeights::Source& source_;
  const IntegerWeights& weights_;
  // The source's code for what is packed as 0.
  uint8_t zero_;
  Scratch scratch_;
};

}  // namespace

IntegerWeights::IntegerWeights(Device& device, const Source& source)
    : groups_(source.groups),
      columns_(source.columns),
      segments_(source.segment_depth == 0 ? 0 : source.segments),
      segment_depth_(source.segment_depth),
      lanes_(device.kernels().integer.wide->lanes()),
      shift_(source.type == ElementType::kUint8 ? -128 : 0),
      sums_(device.cache().Allocate(ElementType::kInt32,
                                    {static_cast<int64_t>(groups_ * columns_ + kMostLanes)})) {}

IntegerWeights::IntegerWeights(Device& device, const Source& source, Use use)
    : IntegerWeights(device, source) {
  const IntegerKernels& kernels = device.kernels().integer;
  if (device.has_dot_products()) {
    Pack(device, source, *kernels.dot, use);
  } else if (use == Use::kConstant && kernels.paired != nullptr &&
             (Pack(device, source, *kernels.paired, Use::kOnce, kMostExtrasOfPaired) ||
              Pack(device, source, *kernels.single, Use::kOnce, kMostExtrasOfSingle))) {
    // The weight arena never frees, so each attempt packs into the cache, and a success is copied.
    Tensor kept = device.weights().Allocate(panels_.type(), panels_.shape());
    CopyElements(panels_, kept);
    panels_ = std::move(kept);
  } else {
    Pack(device, source, *kernels.wide, use);
  }
}

IntegerWeights IntegerWeights::Ones(Device& device) const {
  const std::vector<int8_t> ones(segments_ * segment_depth_, 1);
  const Source source{ones.data(), ElementType::kInt8, 1, 1, segments_, segment_depth_, 1, 0};
  IntegerWeights packed(device, source);
  packed.Pack(device, source, *method_, Use::kOnce);
  return packed;
}

bool IntegerWeights::Pack(Device& device, const Source& source, const IntegerMethod& method,
                          Use use, std::optional<double> most_extras) {
  method_ = &method;
  extras_ = {};
  panels_ = {};
  const Shape size{static_cast<int64_t>(PaddedColumn(groups_, 0)),
                   static_cast<int64_t>(padded_depth())};
  panels_ = use == Use::kOnce ? device.cache().Allocate(ElementType::kInt8, size)
                              : device.weights().Allocate(ElementType::kInt8, size);
  int8_t* panel = panels_.mutable_values<int8_t>().data();
  int32_t* sums = sums_.mutable_values<int32_t>().data();
  if (panels_.size() == 0) {
    std::fill_n(sums, sums_.size(), 0);
    return true;
  }

  PanelWriter writer(device, source, *this);
  WorkMeter meter;
  size_t steps = 0;
  for (size_t group = 0; group < groups_; ++group) {
    for (size_t column = 0, width = 0; column < columns_; column += width) {
      width = IntegerPanelWidth(columns_ - column, lanes_, method.tile_vectors);
      writer.Write(group * columns_ + column, std::min(width, columns_ - column), width, panel);
      method.sum_columns(panel, padded_depth() / method.step_depth, width,
                         sums + group * columns_ + column);
      if (most_extras) {
        MoveToExtraSteps(panel, width);
        // The first panels may need unusually many extra steps, so the limit runs 1/16 ahead.
        steps += width / lanes_ * padded_depth() / 4;
        const size_t all_steps = panels_.size() / lanes_ / 4;
        if (static_cast<double>(extras_.steps.size()) >
            *most_extras * static_cast<double>(std::min(steps + all_steps / 16, all_steps)))
          return false;
      }
      panel += width * padded_depth();
      meter.Add(10 * width * padded_depth());
    }
  }
  return true;
}

void IntegerWeights::MoveToExtraSteps(int8_t* panel, size_t width) {
  if (extras_.starts.empty()) extras_.starts.push_back(0);
  const auto unit = static_cast<uint32_t>(method_->depth_unit);
  for (size_t column = 0; column < width; column += lanes_) {
    int8_t* weights = panel + 4 * column;
    for (uint32_t segment = 0; segment < segments_; ++segment) {
      for (uint32_t offset = 0; offset < padded_segment_depth();
           offset += unit, weights += unit * width)
        MoveSaturatingWeights(weights, lanes_, unit / 4, 4 * width, {segment, offset}, extras_);
    }
    extras_.starts.push_back(static_cast<uint32_t>(extras_.steps.size()));
  }
}

WeightSums IntegerWeights::sums() const {
  return {method_, groups_ * columns_, segments_ * segment_depth_, sums_.values<int32_t>().data(),
          shift_};
}

ExtraSteps IntegerWeights::ExtrasFrom(size_t group, size_t column) const {
  if (extras_.steps.empty()) return {};
  return {&extras_.starts[PaddedColumn(group, column) / lanes_], extras_.steps.data(),
          extras_.weights.data()};
}

}  // namespace lanewise
