// The B of an integer product, packed in panels for the fastest method that is exact for it. It
// stays in bytes, which are signed: uint8 weights are stored 128 lower.
// kernels/quantized/integer_kernels.h defines the terms.
#ifndef LANEWISE_DISPATCH_QUANTIZED_INTEGER_WEIGHTS_H_
#define LANEWISE_DISPATCH_QUANTIZED_INTEGER_WEIGHTS_H_

#include <optional>

#include "core/memory.h"
#include "dispatch/device.h"
#include "dispatch/quantized/saturation.h"

namespace lanewise {

// What ProductTerms needs to know of packed weights.
struct WeightSums {
  const IntegerMethod* method;
  // Of all groups together.
  size_t columns;
  size_t depth;
  // For each column, the sum of its weights as they are packed.
  const int32_t* sums;
  // What packing added to each weight. Absent if it subtracted the zero points.
  std::optional<int32_t> shift;
};

// Thread-safe.
class IntegerWeights {
 public:
  // A matrix of int8 or uint8 for each group, side by side. One of the strides is 1.
  struct Source {
    const void* data;
    ElementType type;
    size_t groups = 1;
    size_t columns;
    size_t segments = 1;
    size_t segment_depth;
    size_t depth_stride;
    size_t column_stride;
  };

  enum class Use : uint8_t {
    // The weights serve one run, so they are packed quickly and into recycled memory.
    kOnce,
    kConstant,
  };

  // Runs on the calling thread.
  IntegerWeights(Device& device, const Source& source, Use use);

  // One column of ones with the same segments and method, whose product gives the sums of A's rows.
  IntegerWeights Ones(Device& device) const;

  const IntegerMethod& method() const { return *method_; }
  size_t groups() const { return groups_; }
  size_t columns() const { return columns_; }
  size_t segments() const { return segments_; }
  size_t segment_depth() const { return segment_depth_; }
  size_t padded_segment_depth() const { return RoundUp(segment_depth_, method_->depth_unit); }
  // The bytes that each column takes.
  size_t padded_depth() const { return segments_ * padded_segment_depth(); }
  WeightSums sums() const;

  // These start at a column that starts a panel.
  const int8_t* PanelsFrom(size_t group, size_t column) const {
    return static_cast<const int8_t*>(panels_.data()) +
           PaddedColumn(group, column) * padded_depth();
  }
  ExtraSteps ExtrasFrom(size_t group, size_t column) const;

 private:
  IntegerWeights(Device& device, const Source& source);

  size_t PaddedColumn(size_t group, size_t column) const {
    return group * RoundUp(columns_, lanes_) + column;
  }
  // With `most_extras`, it moves saturating weights to extra steps, and gives up and returns false
  // if those are more than that share of all steps.
  bool Pack(Device& device, const Source& source, const IntegerMethod& method, Use use,
            std::optional<double> most_extras = std::nullopt);
  void MoveToExtraSteps(int8_t* panel, size_t width);

  size_t groups_;
  size_t columns_;
  size_t segments_;
  size_t segment_depth_;
  size_t lanes_;
  int32_t shift_;
  const IntegerMethod* method_ = nullptr;
  Tensor panels_;
  Tensor sums_;
  ExtraStepList extras_;
};

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_QUANTIZED_INTEGER_WEIGHTS_H_
