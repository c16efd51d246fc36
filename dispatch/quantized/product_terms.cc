#include "dispatch/quantized/product_terms.h"

#include <cstring>
#include <string_view>

#include "core/type_sets.h"
#include "dispatch/elementwise/block_caster.h"

namespace lanewise {

namespace {

// Whether all zero points, which are bytes, have that value.
bool AllEqual(const Numbers& zero_points, int32_t value) {
  if (zero_points.count == 0) return value == 0;
  const auto* bytes = static_cast<const uint8_t*>(zero_points.data);
  return bytes[0] == value && std::memcmp(bytes, bytes + 1, zero_points.count - 1) == 0;
}

}  // namespace

// Lists of int32 and float32, with vector arithmetic: a dynamic model needs them anew in each run.
class ProductTerms::Lists {
 public:
  Lists(const KernelTable& kernels, void* memory) : kernels_(kernels), next_(memory) {}

  static size_t ElementsFor(size_t count) { return RoundUp(count, 16) + kMostLanes; }

  template <typename T>
  T Scalar(const Numbers& numbers, T fallback) const {
    if (numbers.count != 0)
      BlockCaster(kernels_, numbers.type, ElementTypeOf<T>())(numbers.data, 1, &fallback);
    return fallback;
  }

  // A new list of `count` elements, which are `numbers` or repeat its only one.
  template <typename T>
  T* Make(size_t count, const Numbers& numbers, T fallback = 0) {
    auto* list = static_cast<T*>(next_);
    next_ = list + ElementsFor(count);
    if (numbers.count > 1) {
      BlockCaster(kernels_, numbers.type, ElementTypeOf<T>())(numbers.data, count, list);
    } else {
      const T only = Scalar(numbers, fallback);
      kernels_.movement.repeat_runs(&only, 1, sizeof(T), count, list);
    }
    std::memset(list + count, 0, kMostLanes * sizeof(T));
    return list;
  }

  // list[i] = op(list[i], operand), or with operand[i] if that is a list.
  template <typename T, typename Operand>
  void Apply(std::string_view op, T* list, size_t count, Operand operand) const {
    const ElementwiseFn kernel = kernels_.FindElementwise(op, ElementTypeOf<T>());
    if constexpr (std::is_pointer_v<Operand>) {
      kernel({{list, operand}, list, count});
    } else {
      const T scalar = operand;
      kernel({{list, &scalar}, list, count, 0b10});
    }
  }

 private:
  const KernelTable& kernels_;
  void* next_;
};

ProductTerms::ProductTerms(Device& device, const WeightSums& weights,
                           const ProductQuantization& quantization) {
  constexpr size_t kMostColumnLists = 6;
  const size_t elements = kMostColumnLists * Lists::ElementsFor(weights.columns) +
                          Lists::ElementsFor(quantization.a_zero_point.count) +
                          Lists::ElementsFor(quantization.a_scale.count);
  device.cache().Allocate(memory_, ElementType::kInt32, {static_cast<int64_t>(elements)});
  finishing_.type = quantization.result_type;
  if (weights.columns == 0) return;
  Lists lists(device.kernels(), memory_.mutable_data());
  FoldZeroPoints(lists, weights, quantization);
  if (finishing_.type != ElementType::kInt32) FoldScales(lists, weights.columns, quantization);
}

void ProductTerms::FoldZeroPoints(Lists& lists, const WeightSums& weights,
                                  const ProductQuantization& quantization) {
  const size_t columns = weights.columns;
  // The sums of b - b_zero_point.
  int32_t* sums = lists.Make<int32_t>(columns, {weights.sums, ElementType::kInt32, columns});
  if (weights.shift && !AllEqual(quantization.b_zero_point, -*weights.shift)) {
    int32_t* zero_points = lists.Make<int32_t>(columns, quantization.b_zero_point);
    lists.Apply("Add", zero_points, columns, *weights.shift);
    b_zero_points_ = zero_points;
    int32_t* totals = lists.Make<int32_t>(columns, {zero_points, ElementType::kInt32, columns});
    lists.Apply("Mul", totals, columns, static_cast<int32_t>(weights.depth));
    lists.Apply("Sub", sums, columns, totals);
  }

  // What converting A adds to each of its codes.
  const int32_t a_shift = weights.method->FlipOf(quantization.a_type) == 0 ? 0
                          : weights.method->has_signed_a                   ? -128
                                                                           : 128;
  const Numbers bias =
      quantization.bias.type == ElementType::kInt32 ? quantization.bias : Numbers();
  if (const size_t rows = quantization.a_zero_point.count; rows > 1) {
    int32_t* zero_points = lists.Make<int32_t>(rows, quantization.a_zero_point);
    lists.Apply("Add", zero_points, rows, a_shift);
    row_zero_points_ = {zero_points, sums};
    finishing_.offsets = lists.Make<int32_t>(columns, bias);
    return;
  }
  const auto zero_point = lists.Scalar<int32_t>(quantization.a_zero_point, 0);
  padding_ = static_cast<uint8_t>(zero_point);
  lists.Apply("Mul", sums, columns, -(zero_point + a_shift));
  if (bias.count != 0) lists.Apply("Add", sums, columns, lists.Make<int32_t>(columns, bias));
  finishing_.offsets = sums;
}

void ProductTerms::FoldScales(Lists& lists, size_t columns,
                              const ProductQuantization& quantization) {
  float* scales = lists.Make<float>(columns, quantization.b_scale, 1);
  finishing_.scales = scales;
  if (const size_t rows = quantization.a_scale.count; rows > 1) {
    row_scales_ = lists.Make<float>(rows, quantization.a_scale);
  } else if (rows == 1) {
    lists.Apply("Mul", scales, columns, lists.Scalar<float>(quantization.a_scale, 1));
  }
  if (quantization.alpha != 1) lists.Apply("Mul", scales, columns, quantization.alpha);

  float* bias = kFloatTypes.contains(quantization.bias.type)
                    ? lists.Make<float>(columns, quantization.bias)
                    : nullptr;
  if (finishing_.type == ElementType::kFloat32) {
    finishing_.floats.bias = bias;
    return;
  }
  const ByteQuantization result{finishing_.type, lists.Scalar<float>(quantization.result_scale, 1),
                                lists.Scalar<int32_t>(quantization.result_zero_point, 0)};
  lists.Apply("Div", scales, columns, result.scale);
  if (bias != nullptr) lists.Apply("Div", bias, columns, result.scale);
  finishing_.shifts = bias;
  finishing_.bytes = result.Coding(quantization.range);
}

IntegerFinishing ProductTerms::FinishingAt(size_t column, size_t offset,
                                           const Epilogue& epilogue) const {
  IntegerFinishing part = finishing_;
  part.offsets += column;
  if (part.scales != nullptr) part.scales += column;
  if (part.shifts != nullptr) part.shifts += column;
  if (part.type == ElementType::kFloat32) {
    Epilogue floats = epilogue;
    if (part.floats.bias != nullptr) floats.finishing.bias = part.floats.bias;
    part.floats = floats.At(offset, column, part.type).finishing;
  }
  return part;
}

}  // namespace lanewise
