// Turns the scales, zero points and bias of a quantised product into what its kernels apply:
//
//   sum    = the sum over k of (a[k] - a_zero_point) * (b[k] - b_zero_point), plus an int32 bias
//   real   = float(sum) * (a_scale * b_scale * alpha), plus a float bias
//   result = sum as int32, real as float32, or real quantised to the result's type
//
// The kernels multiply a and b as they are. Multiplying out the brackets leaves terms in the sums
// of B's columns, which are known, and in the sums of A's rows, which the driver computes if B has
// zero points. A result's scale is divided into the factor and the bias, so a quantised result may
// be one step from the exact one where that lies very near a tie.
#ifndef LANEWISE_DISPATCH_QUANTIZED_PRODUCT_TERMS_H_
#define LANEWISE_DISPATCH_QUANTIZED_PRODUCT_TERMS_H_

#include <optional>

#include "dispatch/product/epilogue.h"
#include "dispatch/quantized/integer_weights.h"
#include "dispatch/quantized/quantization.h"

namespace lanewise {

// One number for all, one for each row or column, or none.
struct Numbers {
  const void* data = nullptr;
  ElementType type = ElementType::kUndefined;
  size_t count = 0;

  static Numbers Of(const Tensor* tensor) {
    return tensor != nullptr ? Numbers{tensor->data(), tensor->type(), tensor->size()} : Numbers();
  }
};

// An absent scale counts as 1, and an absent zero point or bias as 0. A's lists run along the rows,
// and B's along the columns, as does the bias.
struct ProductQuantization {
  ElementType a_type;
  ElementType result_type;
  Numbers a_scale;
  Numbers a_zero_point;
  Numbers b_scale;
  Numbers b_zero_point;
  Numbers result_scale;
  Numbers result_zero_point;
  Numbers bias;
  float alpha = 1;
  std::optional<CodeRange> range;
};

// The lists below have an element for each column of all groups, unless they are for rows.
class ProductTerms {
 public:
  // Runs on the calling thread. The caller has checked the counts.
  ProductTerms(Device& device, const WeightSums& weights, const ProductQuantization& quantization);

  // The finishing of a block, which starts at `column` and at `offset` elements into the result.
  IntegerFinishing FinishingAt(size_t column, size_t offset, const Epilogue& epilogue) const;

  // A's code for 0, where one serves for all rows.
  uint8_t padding() const { return padding_; }
  // The factors of the sums of A's rows. Null if all are 0.
  const int32_t* b_zero_points() const { return b_zero_points_; }
  // These are null unless A has a zero point, or a scale, for each row.
  RowTerms::Correction row_zero_points() const { return row_zero_points_; }
  const float* row_scales() const { return row_scales_; }

 private:
  class Lists;

  void FoldZeroPoints(Lists& lists, const WeightSums& weights,
                      const ProductQuantization& quantization);
  void FoldScales(Lists& lists, size_t columns, const ProductQuantization& quantization);

  // Holds all the lists.
  Tensor memory_;
  IntegerFinishing finishing_;
  uint8_t padding_ = 0;
  const int32_t* b_zero_points_ = nullptr;
  RowTerms::Correction row_zero_points_;
  const float* row_scales_ = nullptr;
};

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_QUANTIZED_PRODUCT_TERMS_H_
