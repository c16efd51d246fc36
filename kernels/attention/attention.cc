// Rotary embedding, and the table of attention's kernels.

#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/attention/attention.cc"
#include "kernels/foreach_target_but_sse4.h"

#include "kernels/attention/attention_kernels.h"
#include "kernels/attention/softmax-inl.h"
#include "kernels/attention/thin-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {

namespace {

// Turns the pairs of one row from pair `i` on, while they fill a vector. Returns the next pair.
template <class D>
HWY_INLINE size_t RotateWhile(D d, const PairRotation& p, const float* from, float* to, size_t i) {
  for (; i + Lanes(d) <= p.pairs; i += Lanes(d)) {
    auto x = Zero(d);
    auto y = x;
    if (p.interleaved) {
      LoadInterleaved2(d, from + 2 * i, x, y);
    } else {
      x = LoadU(d, from + i);
      y = LoadU(d, from + p.pairs + i);
    }
    const auto cos = LoadU(d, p.cos + i);
    const auto sin = LoadU(d, p.sin + i);
    const auto turned_x = NegMulAdd(y, sin, Mul(x, cos));
    const auto turned_y = MulAdd(y, cos, Mul(x, sin));
    if (p.interleaved) {
      StoreInterleaved2(turned_x, turned_y, d, to + 2 * i);
    } else {
      StoreU(turned_x, d, to + i);
      StoreU(turned_y, d, to + p.pairs + i);
    }
  }
  return i;
}

void RotatePairs(const PairRotation& rotation) {
  const PairRotation p = rotation;
  const size_t turned = 2 * p.pairs;
  for (size_t row = 0; row < p.rows.rows; ++row) {
    const float* from = static_cast<const float*>(p.rows.data) + row * p.rows.stride;
    float* to = p.result + row * p.result_stride;
    size_t i = RotateWhile(ScalableTag<float>(), p, from, to, 0);
    i = RotateWhile(FourFloats(), p, from, to, i);
    RotateWhile(CappedTag<float, 1>(), p, from, to, i);
    if (turned != p.rows.columns && to != from)
      std::memcpy(to + turned, from + turned, (p.rows.columns - turned) * sizeof(float));
  }
}

template <typename T>
constexpr SoftmaxKernels kSoftmaxKernels = {ScaleEachRow<T>, HideScores<T>, WeighScores<T>,
                                            DivideByWeights<T>};

template <typename B>
constexpr ThinKernels kThinKernels = {MultiplyThinByRows<B>, MultiplyThinByColumns<B>};

consteval AttentionKernels MakeAttentionKernels() {
  AttentionKernels kernels{};
  kernels.softmax[TypeIndex(ElementType::kFloat32)] = kSoftmaxKernels<float>;
  kernels.softmax[TypeIndex(ElementType::kFloat64)] = kSoftmaxKernels<double>;
  kernels.thin[TypeIndex(ElementType::kFloat32)] = kThinKernels<float>;
  kernels.thin[TypeIndex(ElementType::kFloat16)] = kThinKernels<hwy::float16_t>;
  kernels.thin[TypeIndex(ElementType::kBFloat16)] = kThinKernels<hwy::bfloat16_t>;
  kernels.rotate = RotatePairs;
  return kernels;
}

}  // namespace

constinit const AttentionKernels kAttentionKernels = MakeAttentionKernels();

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
