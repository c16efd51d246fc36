// The products of a recurrent layer:
//
//   sums = values * weights + bias + addend
//
// Weights are floats, or bytes. For bytes, each product first quantises its values as
// DynamicQuantizeLinear does.
#ifndef LANEWISE_DISPATCH_RECURRENT_GATE_MULTIPLIER_H_
#define LANEWISE_DISPATCH_RECURRENT_GATE_MULTIPLIER_H_

#include "dispatch/product/matmul.h"
#include "dispatch/quantized/product_terms.h"

namespace lanewise {

// Refers to one packed matrix, which the caller keeps alive.
struct GateWeights {
  size_t depth = 0;
  size_t columns = 0;
  // One of these two is set.
  const PackedMatrices* floats = nullptr;
  const IntegerWeights* bytes = nullptr;
  Numbers scale{};
  Numbers zero_point{};
  // See kLstmBlock.
  bool is_in_lstm_blocks = false;
};

// All in the compute type. With weights of bytes, rows adjoin.
struct GateProduct {
  size_t rows;
  const void* values;
  size_t value_stride;
  void* sums;
  size_t sum_stride;
  // Either may be null. The addend is laid out like the sums.
  const void* bias = nullptr;
  const void* addend = nullptr;
};

// Each thread needs its own.
class GateMultiplier {
 public:
  // With `shares`, it hands parts of a product to the device's other threads.
  GateMultiplier(Device& device, ElementType type, bool shares)
      : device_(device), type_(type), shares_(shares), multiplier_(device, type) {}

  // Weights that are too large for L2 are read backward if `backward` is set. A caller that
  // alternates it finds the columns that the last step ended on still in the cache. No bit depends
  // on it.
  void Run(const GateWeights& weights, const GateProduct& product, bool backward = false);

 private:
  void RunOnBytes(const GateWeights& weights, const GateProduct& product);

  Device& device_;
  ElementType type_;
  bool shares_;
  Multiplier multiplier_;
};

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_RECURRENT_GATE_MULTIPLIER_H_
