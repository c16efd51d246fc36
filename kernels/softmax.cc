// Softmax: e^(x - max), over its sum.
#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/softmax.cc"
#include <hwy/foreach_target.h>

#include "kernels/math/exp-inl.h"
#include "kernels/reduce-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {
namespace {

// A NaN may get lost here, as it reaches the sum anyway.
struct QuickMaxOf : MaxOf {
  template <class V>
  static HWY_INLINE V Combine(V a, V b) {
    return Max(a, b);
  }
};

struct ShiftedExp {
  template <class D, class V>
  HWY_INLINE V operator()(D d, V x, V max) const {
    return ExpOfNonPositive(d, Sub(x, max));
  }
};

struct Scale {
  template <class D, class V>
  HWY_INLINE V operator()(D, V x, V factor) const {
    return Mul(x, factor);
  }
};

// out[row][i] = f(in[row][i], others[kPerRow ? row : i]). `others` is padded to whole vectors.
template <bool kPerRow, class F, typename T>
HWY_INLINE void Apply(F f, const MatrixView& in, const T* others, T* out) {
  const ScalableTag<T> d;
  const size_t columns = in.columns;
  const auto* x = static_cast<const T*>(in.data);
  for (size_t row = 0; row < in.rows; ++row, x += in.stride, out += in.stride) {
    const auto of_row = Set(d, others[kPerRow ? row : 0]);
    size_t i = 0;
    for (; i + Lanes(d) <= columns; i += Lanes(d)) {
      StoreU(f(d, LoadU(d, x + i), kPerRow ? of_row : LoadU(d, others + i)), d, out + i);
    }
    if (i == columns) continue;
    const auto other = kPerRow ? of_row : LoadU(d, others + i);
    StorePartial(f(d, LoadPartial(d, other, x + i, columns - i), other), d, out + i, columns - i);
  }
}

// At most kStrip<T> rows or columns. Each pass covers all of them, so that the latency of one's
// reduction overlaps the next's.
template <bool kPerRow, typename T>
void SoftmaxBlock(const MatrixView& in, T* out) {
  const ScalableTag<T> d;
  const size_t count = kPerRow ? in.rows : in.columns;
  HWY_ALIGN T totals[kStrip<T>];
  // The padding takes part in arithmetic, where leftovers could be slow subnormals.
  Store(Splat(d, 1), d, totals + (count - 1) / Lanes(d) * Lanes(d));
  const MatrixView written{out, in.rows, in.columns, in.stride};
  const ReduceKernel& sum =
      kReduceKernels
          .by_reduction[static_cast<size_t>(Reduction::kSum)][TypeIndex(ElementTypeOf<T>())];

  (kPerRow ? ReduceEachRow<QuickMaxOf, T> : ReduceEachColumn<QuickMaxOf, T>)(in, totals);
  Apply<kPerRow>(ShiftedExp(), in, totals, out);
  (kPerRow ? sum.each_row : sum.each_column)(written, totals);
  for (size_t i = 0; i < count; i += Lanes(d))
    Store(Div(Splat(d, 1), Load(d, totals + i)), d, totals + i);
  Apply<kPerRow>(Scale(), written, totals, out);
}

template <typename T>
void SoftmaxEachRow(const MatrixView& matrix, void* output) {
  if (matrix.columns == 0) return;
  constexpr size_t kBlockBytes = 8192;
  const size_t step = std::clamp<size_t>(kBlockBytes / sizeof(T) / matrix.columns, 1, kStrip<T>);
  for (size_t row = 0; row < matrix.rows; row += step) {
    const size_t offset = row * matrix.stride;
    SoftmaxBlock<true>({static_cast<const T*>(matrix.data) + offset,
                        HWY_MIN(step, matrix.rows - row), matrix.columns, matrix.stride},
                       static_cast<T*>(output) + offset);
  }
}

template <typename T>
void SoftmaxEachColumn(const MatrixView& matrix, void* output) {
  for (size_t first = 0; first < matrix.columns; first += kStrip<T>) {
    SoftmaxBlock<false>({static_cast<const T*>(matrix.data) + first, matrix.rows,
                         HWY_MIN(kStrip<T>, matrix.columns - first), matrix.stride},
                        static_cast<T*>(output) + first);
  }
}

consteval ByType<SoftmaxKernel> MakeSoftmaxKernels() {
  ByType<SoftmaxKernel> kernels{};
  kernels[TypeIndex(ElementType::kFloat32)] = {SoftmaxEachRow<float>, SoftmaxEachColumn<float>};
  kernels[TypeIndex(ElementType::kFloat64)] = {SoftmaxEachRow<double>, SoftmaxEachColumn<double>};
  return kernels;
}

}  // namespace

constinit const ByType<SoftmaxKernel> kSoftmaxKernels = MakeSoftmaxKernels();

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
