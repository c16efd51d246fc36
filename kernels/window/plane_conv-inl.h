// The kernel of PlaneConvolution.
#if defined(LANEWISE_KERNELS_WINDOW_PLANE_CONV_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LANEWISE_KERNELS_WINDOW_PLANE_CONV_INL_H_
#undef LANEWISE_KERNELS_WINDOW_PLANE_CONV_INL_H_
#else
#define LANEWISE_KERNELS_WINDOW_PLANE_CONV_INL_H_
#endif

#include <utility>

#include "kernels/product/finishing-inl.h"
#include "kernels/window/plane_kernels.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {

using PlaneTag = CappedTag<float, kPlaneLanes>;
using PlaneVec = Vec<PlaneTag>;

// Sum i belongs to output first + i / kEach.
template <size_t kEach, size_t... kSum>
HWY_INLINE void FinishSums(const Finishing& finishing, size_t first, std::index_sequence<kSum...>,
                           Repeated<PlaneVec, kSum>&... sums) {
  const PlaneTag d;
  if (const auto* bias = static_cast<const float*>(finishing.bias))
    ((sums = Add(sums, Set(d, bias[first + kSum / kEach]))), ...);
  if (!finishing.clamps) return;
  const PlaneVec low = Splat(d, finishing.low);
  const PlaneVec high = Splat(d, finishing.high);
  ((sums = Clamped(sums, low, high)), ...);
}

// Goes through the vectors of all rows in order, and then stays on the last.
class RowWalk {
 public:
  explicit RowWalk(const PlaneConvolution& c) : c_(c), rows_left_(c.rows) {}

  bool done() const { return rows_left_ == 0; }

  // Gives the next vector's offsets in the input and in the output.
  HWY_INLINE void Next(size_t& from, size_t& to) {
    const size_t last = c_.length - Lanes(PlaneTag());
    from = input_row_ + HWY_MIN(x_, last);
    to = output_row_ + HWY_MIN(x_, last);
    x_ += Lanes(PlaneTag());
    if (x_ < c_.length || done() || --rows_left_ == 0) return;
    x_ = 0;
    input_row_ += c_.input_pitch;
    output_row_ += c_.output_pitch;
  }

 private:
  const PlaneConvolution& c_;
  size_t rows_left_;
  size_t x_ = 0;
  size_t input_row_ = 0;
  size_t output_row_ = 0;
};

// Sum i is for output i / kVectors after `first`, and for the walk's next vector i % kVectors.
template <size_t kVectors, size_t... kSum>
HWY_INLINE void ConvolveTile(const PlaneConvolution& c, size_t first, RowWalk& walk,
                             std::index_sequence<kSum...> indices,
                             Repeated<PlaneVec, kSum>... sums) {
  const PlaneTag d;
  size_t from[kVectors];
  size_t to[kVectors];
  HWY_UNROLL(8)
  for (size_t i = 0; i < kVectors; ++i) walk.Next(from[i], to[i]);
  const float* weights = c.weights + first;
  for (size_t k = 0; k < c.depth; ++k, weights += c.weight_stride) {
    const float* input = c.input + c.offsets[k];
    // The empty `asm` has all loads share this pointer.
    asm("" : "+r"(input));
    ((sums =
          MulAdd(Set(d, weights[kSum / kVectors]), LoadU(d, input + from[kSum % kVectors]), sums)),
     ...);
  }
  float* output = c.output + first * c.output_stride;
  if (c.accumulate) {
    TileCursor<kVectors, const float> before{output, c.output_stride};
    ((sums = Add(LoadU(d, before.template At<kSum>(0) + to[kSum % kVectors]), sums)), ...);
  }
  FinishSums<kVectors>(c.finishing, first, indices, sums...);
  TileCursor<kVectors, float> results{output, c.output_stride};
  (StoreU(sums, d, results.template At<kSum>(0) + to[kSum % kVectors]), ...);
}

template <size_t kVectors, size_t... kSum>
HWY_NOINLINE void ConvolveOutputs(const PlaneConvolution& given, size_t first,
                                  std::index_sequence<kSum...> sums) {
  // A copy cannot alias what is stored.
  const PlaneConvolution c = given;
  for (RowWalk walk(c); !walk.done();)
    ConvolveTile<kVectors>(c, first, walk, sums, (static_cast<void>(kSum), Zero(PlaneTag()))...);
}

// With one output, a tile of ConvolveTile would load a vector for each multiply-add. This tile is
// kRows rows of two vectors, and loads each row of the input once for all the lines that read it.
template <size_t kLines>
struct StackedTile {
  static constexpr size_t kRows = kHasAvx512 ? 7 : 6;

  // Adds the rows of the input from kRow on. Sum i is for row i / 2 and vector i % 2.
  template <size_t kRow, size_t... kSum>
  static HWY_INLINE void AddRows(const PlaneConvolution& c, const float* input, size_t second,
                                 std::index_sequence<kSum...> indices,
                                 Repeated<PlaneVec, kSum>&... sums) {
    if constexpr (kRow < kRows + kLines - 1) {
      const PlaneTag d;
      const size_t line_step = c.depth * c.weight_stride;
      const float* weights = c.weights;
      size_t k = 0;
      do {
        const PlaneVec left = InRegister(LoadU(d, input + c.offsets[k]));
        const PlaneVec right = InRegister(LoadU(d, input + c.offsets[k] + second));
        // For a row of sums below this one, the line wraps around to a huge number.
        const auto add = [&](size_t line, PlaneVec x, PlaneVec sum) LANEWISE_INLINE_LAMBDA {
          return line < kLines ? MulAdd(Set(d, weights[line * line_step]), x, sum) : sum;
        };
        ((sums = add(kRow - kSum / 2, kSum % 2 == 0 ? left : right, sums)), ...);
        weights += c.weight_stride;
      } while (++k != c.depth);
      AddRows<kRow + 1>(c, input + c.input_pitch, second, indices, sums...);
    }
  }

  template <size_t... kSum>
  static HWY_INLINE void Compute(const PlaneConvolution& c, size_t row, size_t x, size_t second,
                                 std::index_sequence<kSum...> indices,
                                 Repeated<PlaneVec, kSum>... sums) {
    AddRows<0>(c, c.input + row * c.input_pitch + x, second, indices, sums...);
    FinishSums<2 * kRows>(c.finishing, 0, indices, sums...);
    TileCursor<2, float> results{c.output + row * c.output_pitch + x, c.output_pitch};
    (StoreU(sums, PlaneTag(), results.At<kSum>(second)), ...);
  }

  // The last tile in either direction overlaps the one before.
  template <size_t... kSum>
  static HWY_NOINLINE void Convolve(const PlaneConvolution& given,
                                    std::index_sequence<kSum...> indices) {
    PlaneConvolution c = given;
    // From here on, the depth is that of one line.
    c.depth /= kLines;
    const size_t lanes = Lanes(PlaneTag());
    const size_t second = HWY_MIN(lanes, c.length - lanes);
    for (size_t row = 0; row < c.rows; row += kRows) {
      for (size_t x = 0; x < c.length; x += 2 * lanes) {
        Compute(c, HWY_MIN(row, c.rows - kRows), HWY_MIN(x, c.length - lanes - second), second,
                indices, (static_cast<void>(kSum), Zero(PlaneTag()))...);
      }
    }
  }
};

inline void ConvolveRows(const PlaneConvolution& c) {
  if constexpr (HWY_NATIVE_FMA) {
    constexpr std::make_index_sequence<2 * StackedTile<3>::kRows> kSums;
    if (c.outputs == 1 && c.rows >= StackedTile<3>::kRows) {
      if (c.lines == 3) return StackedTile<3>::Convolve(c, kSums);
      if (c.lines == 5) return StackedTile<5>::Convolve(c, kSums);
      if (c.lines == 7) return StackedTile<7>::Convolve(c, kSums);
    }
  }
  size_t first = 0;
  if constexpr (kHasAvx512) {
    for (; first + 8 <= c.outputs; first += 8)
      ConvolveOutputs<3>(c, first, std::make_index_sequence<24>());
  }
  for (; first + 4 <= c.outputs; first += 4)
    ConvolveOutputs<3>(c, first, std::make_index_sequence<12>());
  const size_t left = c.outputs - first;
  if (left == 3) ConvolveOutputs<3>(c, first, std::make_index_sequence<9>());
  if (left == 2) ConvolveOutputs<4>(c, first, std::make_index_sequence<8>());
  if (left == 1) ConvolveOutputs<8>(c, first, std::make_index_sequence<8>());
}

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // LANEWISE_KERNELS_WINDOW_PLANE_CONV_INL_H_
