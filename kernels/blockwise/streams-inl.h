// Integer products of a few rows, which unpack the codes in registers as they arrive from memory.
#if defined(LANEWISE_KERNELS_BLOCKWISE_STREAMS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LANEWISE_KERNELS_BLOCKWISE_STREAMS_INL_H_
#undef LANEWISE_KERNELS_BLOCKWISE_STREAMS_INL_H_
#else
#define LANEWISE_KERNELS_BLOCKWISE_STREAMS_INL_H_
#endif

#include "kernels/blockwise/group_sums-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {

#if !HWY_HAVE_SCALABLE

// Computes one row of totals for each of kPanels panels, from the codes as they are stored. `step`
// is one group's share of a panel's bytes.
template <class Method, size_t kBits, size_t kPanels>
HWY_NOINLINE void SumStreams(const PanelProduct& p, const uint8_t* panel, size_t spacing,
                             size_t step, const QuantizedGroup* a, size_t groups, float* totals) {
  HWY_UNROLL(8)
  for (size_t i = 0; i < kPanels * kPanelVectors; ++i)
    Store(Zero(FloatTag()), FloatTag(), totals + i * kLanes);
  const BlockwiseFormat& format = p.format;
  const size_t group_depth = format.group_depth();
  PanelCursor cursor(format, panel);
  const int32_t* words = WordsOf(format, panel);
  // The prefetches move at an even pace, through the words and on into the next panel's scales.
  const size_t lead = p.prefetches_far ? 3072 : 512;
  uintptr_t ahead = reinterpret_cast<uintptr_t>(words) + lead;
  for (const QuantizedGroup* end = a + groups * kTileRows; a != end;
       a += kTileRows, ahead += step) {
    HWY_UNROLL(4)
    for (size_t i = 0; i < kPanels; ++i) {
      HWY_UNROLL(16)
      for (size_t line = 0; line <= 4 * kBits * kPanelWidth; line += kAlignment)
        Fetch<3>(ahead + i * spacing + line);
    }
    GroupSums<Method, 1, kPanels> sums(cursor, a, spacing);
    sums.template AddSixteen<kBits>(words, 0);
    if (HWY_LIKELY(group_depth == 32)) sums.template AddSixteen<kBits>(words, 16);
    sums.AddTo(cursor, totals);
    cursor.Advance(group_depth);
  }
}

// Multiplies kPanels * `each` panels from `first` on, as kPanels streams.
template <size_t kPanels>
HWY_NOINLINE void MultiplyStreams(decltype(&SumStreams<WideningCodes, 8, 1>) sum_row,
                                  const PanelProduct& p, const QuantizedRows& a, size_t terms,
                                  size_t first, size_t each) {
  const BlockwiseFormat& format = p.format;
  const size_t panel_bytes = format.panel_bytes(kPanelWidth);
  const size_t groups = format.groups();
  const size_t step = panel_bytes / HWY_MAX(groups, 1);
  constexpr size_t kWidth = kPanels * kPanelWidth;
  HWY_ALIGN float totals[2 * kWidth];
  for (size_t panel = first; panel < first + each; ++panel) {
    for (size_t row = 0; row < p.rows; ++row) {
      for (size_t term = 0; term < terms; ++term) {
        sum_row(p, p.panels + panel * panel_bytes, each * panel_bytes, step,
                a.groups + row * terms + term, groups, totals + term * kWidth);
      }
      for (size_t i = 0; i < kWidth; i += kLanes) {
        FinishAt(p, row, (panel + i / kPanelWidth * each) * kPanelWidth + i % kPanelWidth,
                 SumOfTerms(totals + i, kWidth, a.units + row * terms, terms));
      }
    }
  }
}

template <class Method, size_t kBits>
void MultiplyFewRows(const PanelProduct& p, const QuantizedRows& a, size_t terms) {
  const size_t panels = DivideUp(p.columns, kPanelWidth);
  size_t done = 0;
  // Without FMA the vectors are SSE's, which cannot keep up with even one stream from memory.
  if constexpr (HWY_NATIVE_FMA) {
    const size_t each = p.prefetches_far ? 0 : panels / kMemoryStreams;
    MultiplyStreams<kMemoryStreams>(SumStreams<Method, kBits, kMemoryStreams>, p, a, terms, 0,
                                    each);
    done = each * kMemoryStreams;
  }
  MultiplyStreams<1>(SumStreams<Method, kBits, 1>, p, a, terms, done, panels - done);
}

#endif  // !HWY_HAVE_SCALABLE

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // LANEWISE_KERNELS_BLOCKWISE_STREAMS_INL_H_
