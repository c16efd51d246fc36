#include "dispatch/recurrent/gate_multiplier.h"

#include <algorithm>

#include "dispatch/cpu.h"
#include "dispatch/quantized/integer_product.h"

namespace lanewise {
namespace {

// Up to this many rows, a product's time is that of reading its weights.
constexpr size_t kMostRowsForSharedColumns = 6;
// Weights up to this size stay in the last-level cache from one step, or short run, to the next.
constexpr size_t kMostCachedBytes = size_t{8} << 20;

// Computes the columns from `first` up to `last` in blocks of `block`.
void MultiplyInBlocks(Multiplier& multiplier, const Product& product, size_t first, size_t last,
                      size_t block, bool backward) {
  const size_t blocks = DivideUp(last - first, block);
  for (size_t i = 0; i < blocks; ++i) {
    const size_t column = first + (backward ? blocks - 1 - i : i) * block;
    multiplier.Run(product, 0, product.rows, column, std::min(column + block, last));
  }
}

}  // namespace

void GateMultiplier::Run(const GateWeights& weights, const GateProduct& given, bool backward) {
  if (weights.bytes != nullptr) return RunOnBytes(weights, given);
  const size_t bytes = weights.floats->byte_size();
  const Product product{.types = {type_, weights.floats->type(), type_},
                        .rows = given.rows,
                        .depth = weights.depth,
                        .columns = weights.columns,
                        .a = {given.values, given.value_stride},
                        .b = (*weights.floats)[0],
                        .c = given.sums,
                        .c_stride = given.sum_stride,
                        .epilogue = {{given.bias, given.addend}},
                        .b_is_cached = bytes <= kMostCachedBytes};

  if (given.rows > kMostRowsForSharedColumns || bytes <= L2CacheBytes() / 2)
    return shares_ && given.rows > 1 ? Multiply(device_, product) : multiplier_.Run(product);

  const size_t block = RoundUp(DivideUp(weights.columns, DivideUp(bytes, L2CacheBytes() / 8)),
                               4 * ChooseProductKernel(device_, product.types).panel_width());
  const size_t blocks = DivideUp(weights.columns, block);
  const size_t parts = shares_ ? std::min(device_.threads(), blocks) : 1;
  if (parts == 1)
    return MultiplyInBlocks(multiplier_, product, 0, weights.columns, block, backward);
  // A thread that takes the same part at each step keeps it in its own cache.
  device_.ParallelFor(parts, Device::kLeastParallelWork, [&](size_t begin, size_t end) {
    Multiplier multiplier(device_, type_);
    MultiplyInBlocks(multiplier, product, blocks * begin / parts * block,
                     std::min(blocks * end / parts * block, weights.columns), block, backward);
  });
}

void GateMultiplier::RunOnBytes(const GateWeights& weights, const GateProduct& given) {
  using enum ElementType;
  const size_t count = given.rows * weights.depth;
  const Shape shape{static_cast<int64_t>(count)};
  Tensor codes = device_.cache().Allocate(kUint8, shape);
  const ByteQuantization found = QuantizeDynamically(
      device_, Tensor::Borrow(kFloat32, shape, given.values, count * sizeof(float)), codes);
  const ProductTerms terms(device_, weights.bytes->sums(),
                           {.a_type = kUint8,
                            .result_type = kFloat32,
                            .a_scale = {&found.scale, kFloat32, 1},
                            .a_zero_point = {&found.zero_point, kInt32, 1},
                            .b_scale = weights.scale,
                            .b_zero_point = weights.zero_point});
  const IntegerProduct product{.rows = given.rows,
                               .a = codes.data(),
                               .a_type = kUint8,
                               .b = *weights.bytes,
                               .terms = terms,
                               .result = given.sums,
                               .epilogue = {{given.bias, given.addend}}};
  if (shares_ && given.rows > 1) {
    Multiply(device_, product);
  } else {
    MultiplySerially(device_, product);
  }
}

}  // namespace lanewise
