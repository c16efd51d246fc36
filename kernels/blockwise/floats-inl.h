// Blockwise weights as float32, for an A that is not rounded.
#if defined(LANEWISE_KERNELS_BLOCKWISE_FLOATS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LANEWISE_KERNELS_BLOCKWISE_FLOATS_INL_H_
#undef LANEWISE_KERNELS_BLOCKWISE_FLOATS_INL_H_
#else
#define LANEWISE_KERNELS_BLOCKWISE_FLOATS_INL_H_
#endif

#include "kernels/blockwise/panel-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {

#if !HWY_HAVE_SCALABLE

// The code at `index` of each word, plus Lift(index), as a float. The code stays where it lies in
// its half of the word, and gets the exponent that makes its lowest bit worth 1.
template <size_t kBits>
struct LiftedCodes {
  static constexpr size_t kPerHalf = 16 / kBits;

  static constexpr float Lift(size_t index) {
    return static_cast<float>(1 << (23 - index % kPerHalf * kBits));
  }

  static HWY_INLINE FloatVec At(LaneVec words, size_t index) {
    const LaneTag d;
    const LaneVec half = index < kPerHalf ? words : ShiftRight<16>(words);
    const LaneVec mask = Set(d, ((1 << kBits) - 1) << (index % kPerHalf * kBits));
    return BitCast(FloatTag(), OrAnd(BitCast(d, Set(FloatTag(), Lift(index))), half, mask));
  }
};

// One row of A times one panel. In each group, the even depths and the odd ones are a chain each.
template <size_t kBits>
HWY_NOINLINE void MultiplyFloatRow(const PanelProduct& p, const uint8_t* panel, const float* a,
                                   WeightStream& shared_stream, float* result) {
  using Codes = LiftedCodes<kBits>;
  constexpr size_t kPerWord = 32 / kBits;
  const FloatTag d;
  const size_t group_depth = p.format.group_depth();
  WeightStream stream = shared_stream;
  PanelCursor cursor(p.format, panel);
  const int32_t* words = WordsOf(p.format, panel);
  FloatVec totals[kPanelVectors] = {Zero(d), Zero(d)};
  for (const float* end = a + p.format.padded_depth(); a != end; cursor.Advance(group_depth)) {
    stream.Step();
    FloatVec zero_points[kPanelVectors];
    cursor.LoadZeroPoints(p.format, zero_points);
    FloatVec sums[kPanelVectors][2] = {{Zero(d), Zero(d)}, {Zero(d), Zero(d)}};
    for (const float* last = a + group_depth; a != last; a += kPerWord, words += kPanelWidth) {
      HWY_UNROLL(16)
      for (size_t k = 0; k < kPerWord; ++k) {
        HWY_UNROLL(2)
        for (size_t v = 0; v < kPanelVectors; ++v) {
          const FloatVec weight = Sub(Codes::At(Load(LaneTag(), words + v * kLanes), k),
                                      Add(zero_points[v], Set(d, Codes::Lift(k))));
          sums[v][k % 2] = MulAdd(Set(d, a[k]), weight, sums[v][k % 2]);
        }
      }
    }
    FloatVec scales[kPanelVectors];
    cursor.LoadScales(scales);
    HWY_UNROLL(2)
    for (size_t v = 0; v < kPanelVectors; ++v)
      totals[v] = MulAdd(Add(sums[v][0], sums[v][1]), scales[v], totals[v]);
  }
  shared_stream = stream;
  Store(totals[0], d, result);
  Store(totals[1], d, result + kLanes);
}

inline void MultiplyFloats(const PanelProduct& p, const float* a, size_t a_stride) {
  const auto multiply = p.format.bits == 4   ? MultiplyFloatRow<4>
                        : p.format.bits == 8 ? MultiplyFloatRow<8>
                                             : MultiplyFloatRow<2>;
  WeightStream stream = WeightStream::JustAhead(p.format, p.panels, p.rows);
  const uint8_t* panel = p.panels;
  for (size_t column = 0; column < p.columns; column += kPanelWidth) {
    for (size_t row = 0; row < p.rows; ++row) {
      HWY_ALIGN float totals[kPanelWidth];
      multiply(p, panel, a + row * a_stride, stream, totals);
      for (size_t i = 0; i < kPanelWidth; i += kLanes)
        FinishAt(p, row, column + i, Load(FloatTag(), totals + i));
    }
    panel += p.format.panel_bytes(kPanelWidth);
  }
}

template <size_t kBits>
HWY_NOINLINE void DequantizeCodes(const BlockwiseFormat& format, const uint8_t* panel, size_t first,
                                  size_t depth, float* b, size_t stride) {
  constexpr size_t kPerWord = 32 / kBits;
  const FloatTag d;
  PanelCursor cursor(format, panel, first);
  const int32_t* words = WordsOf(format, panel) + first / kPerWord * kPanelWidth;
  for (size_t done = 0; done < depth; done += 16, cursor.Advance(16)) {
    FloatVec zero_points[kPanelVectors];
    FloatVec scales[kPanelVectors];
    cursor.LoadZeroPoints(format, zero_points);
    cursor.LoadScales(scales);
    for (size_t word = 0; word < 16 / kPerWord; ++word, words += kPanelWidth) {
      LaneVec rest[kPanelVectors] = {Load(LaneTag(), words), Load(LaneTag(), words + kLanes)};
      HWY_UNROLL(4)
      for (size_t k = 0; k < kPerWord; ++k, b += stride) {
        HWY_UNROLL(2)
        for (size_t v = 0; v < kPanelVectors; ++v) {
          const FloatVec codes = ConvertTo(d, And(rest[v], Set(LaneTag(), (1 << kBits) - 1)));
          StoreU(Mul(Sub(codes, zero_points[v]), scales[v]), d, b + v * kLanes);
          rest[v] = ShiftRight<kBits>(rest[v]);
        }
      }
    }
  }
}

inline void DequantizePanel(const BlockwiseFormat& format, const uint8_t* panel, size_t first,
                            size_t depth, float* b, size_t stride) {
  (format.bits == 4   ? DequantizeCodes<4>
   : format.bits == 8 ? DequantizeCodes<8>
                      : DequantizeCodes<2>)(format, panel, first, depth, b, stride);
}

#endif  // !HWY_HAVE_SCALABLE

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // LANEWISE_KERNELS_BLOCKWISE_FLOATS_INL_H_
