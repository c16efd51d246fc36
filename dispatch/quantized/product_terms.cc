#include "dispatch/quantized/product_terms.h"

#include <algorithm>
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
    T* list = Take<T>(count);
    if (numbers.count > 1) {
      BlockCaster(kernels_, numbers.type, ElementTypeOf<T>())(numbers.data, count, list);
    } else {
      const T only = Scalar(numbers, fallback);
      kernels_.movement.repeat_runs(&only, 1, sizeof(T), count, list);
    }

    return list;
  }

  // The same, times `factor`. A list of the right type is not copied first.
  template <typename T>
  T* MakeTimes(size_t count, const Numbers& numbers, T fallback, T factor) {
    const bool is_usable = numbers.count > 1 && numbers.type == ElementTypeOf<T>();
    T* list = is_usable ? Take<T>(count) : Make(count, numbers, fallback);
    kernels_.FindElementwise(
        "Mul", ElementTypeOf<T>())({{is_usable ? numbers.data : list, &factor}, list, count, 0b10});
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

  bool AreWithin(const float* list, size_t count, float limit) const {
    const Extremes extremes = kernels_.quantize.find_extremes(list, count);
    return extremes.least >= -limit && extremes.greatest <= limit;
  }

 private:
  template <typename T>
  T* Take(size_t count) {
    auto* list = static_cast<T*>(next_);
    next_ = list + ElementsFor(count);
    std::fill_n(list + count, kMostLanes, 0);
    return list;
  }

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
  Numbers sums{weights.sums, ElementType::kInt32, columns};
  if (weights.shift && !AllEqual(quantization.b_zero_point, -*weights.shift)) {
    int32_t* zero_points = lists.Make<int32_t>(columns, quantization.b_zero_point);
    lists.Apply("Add", zero_points, columns, *weights.shift);
    b_zero_points_ = zero_points;
    int32_t* centred = lists.MakeTimes<int32_t>(columns, {zero_points, sums.type, columns}, 0,
                                                -static_cast<int32_t>(weights.depth));
    lists.Apply("Add", centred, columns, weights.sums);
    sums.data = centred;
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
    row_zero_points_ = {zero_points, lists.Make<int32_t>(columns, sums)};
    finishing_.offsets = lists.Make<int32_t>(columns, bias);
    return;
  }
  const auto zero_point = lists.Scalar<int32_t>(quantization.a_zero_point, 0);
  padding_ = static_cast<uint8_t>(zero_point);
  int32_t* offsets = lists.MakeTimes<int32_t>(columns, sums, 0, -(zero_point + a_shift));
  if (bias.count != 0) lists.Apply("Add", offsets, columns, lists.Make<int32_t>(columns, bias));
  finishing_.offsets = offsets;
}

void ProductTerms::FoldScales(Lists& lists, size_t columns,
                              const ProductQuantization& quantization) {
  const size_t rows = quantization.a_scale.count;
  if (rows > 1) row_scales_ = lists.Make<float>(rows, quantization.a_scale);
  const float a_scale = rows > 1 ? 1 : lists.Scalar<float>(quantization.a_scale, 1);
  float* scales = lists.MakeTimes<float>(columns, quantization.b_scale, 1, a_scale);
  finishing_.scales = scales;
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
  finishing_.may_be_huge = !lists.AreWithin(scales, columns, 0.25f) ||
                           (bias != nullptr && !lists.AreWithin(bias, columns, 0x1p30f));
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
