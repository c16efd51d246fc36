// The kernels that copy runs of bytes, whatever their type:
//
//   copy_runs:      run i of the destination = run i of the source, each side with its own step
//   repeat_runs:    run i of the destination = run i / repeats of the source, both sides dense
//   double_pixels:  element (i, j) of the destination = element (i / 2, j / 2) of the source
//
// The two sides may not overlap, and the destination of repeat_runs needs kRepeatSlack spare bytes.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/movement/movement.cc"
#include <hwy/foreach_target.h>

#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {
namespace {

template <typename T>
using UpToSlack = CappedTag<T, kRepeatSlack / sizeof(T)>;

// Sources are aligned only for their own elements, which may be narrower than T.
template <typename T>
HWY_INLINE void RepeatElements(const uint8_t* source, size_t count, size_t repeats, uint8_t* out) {
  const UpToSlack<T> d;
  const Repartition<uint8_t, decltype(d)> d8;
  const size_t span_bytes = repeats * sizeof(T);
  const auto spread = [&](size_t i) LANEWISE_INLINE_LAMBDA {
    T element;
    std::memcpy(&element, source + i * sizeof(T), sizeof(T));
    return BitCast(d8, Set(d, element));
  };
  // A store past the end of a span is overwritten by the next element.
  if (span_bytes <= 2 * Lanes(d8)) {
    const size_t second = span_bytes > Lanes(d8) ? Lanes(d8) : 0;
    for (size_t i = 0; i < count; ++i, out += span_bytes) {
      const auto bytes = spread(i);
      StoreU(bytes, d8, out);
      StoreU(bytes, d8, out + second);
    }
    return;
  }

  for (size_t i = 0; i < count; ++i, out += span_bytes) {
    const auto bytes = spread(i);

    size_t done = 0;
    for (; done + 4 * Lanes(d8) < span_bytes; done += 4 * Lanes(d8)) {
      for (size_t part = 0; part < 4; ++part) StoreU(bytes, d8, out + done + part * Lanes(d8));
    }
    const size_t left = span_bytes - done;
    StoreU(bytes, d8, out + done);
    if (left > Lanes(d8)) StoreU(bytes, d8, out + done + Lanes(d8));
    if (left > 2 * Lanes(d8)) StoreU(bytes, d8, out + done + 2 * Lanes(d8));
    if (left > 3 * Lanes(d8)) StoreU(bytes, d8, out + done + 3 * Lanes(d8));
  }
}

// A run that fits in one vector of D.
template <class D>
HWY_INLINE void RepeatShortRuns(D d, const uint8_t* source, size_t runs, size_t run_bytes,
                                size_t repeats, uint8_t* out) {
  const uint8_t* const end = source + runs * run_bytes;
  for (; source != end; source += run_bytes) {
    const auto left = static_cast<size_t>(end - source);
    const auto run = left >= Lanes(d) ? LoadU(d, source) : LoadPartial(d, Zero(d), source, left);
    for (size_t i = 0; i < repeats; ++i, out += run_bytes) StoreU(run, d, out);
  }
}

constexpr size_t kMostPermutedRepeats = 16;

// Runs shorter than a vector would cost a store each. Instead, load as many runs as fit in one
// vector and permute it into each vector of the result. A run is `words` 32-bit lanes.
HWY_INLINE void RepeatByPermuting(const uint8_t* source, size_t runs, size_t words, size_t repeats,
                                  uint8_t* out) {
  const UpToSlack<int32_t> d;
  const Rebind<float, decltype(d)> df;
  const Repartition<uint8_t, decltype(d)> d8;
  const size_t lanes = Lanes(d);
  const size_t group_bytes = lanes / words * words * 4;

  // Word i of the result is word i % words of run i / (words * repeats).
  HWY_ALIGN int32_t indices[kMostPermutedRepeats * kRepeatSlack / 4];
  const auto width = Splat(df, static_cast<double>(words));
  const auto span = Splat(df, static_cast<double>(words * repeats));
  for (size_t i = 0; i < repeats * lanes; i += lanes) {
    const auto position = Iota(df, static_cast<float>(i));
    const auto back = Sub(Trunc(Div(position, width)), Trunc(Div(position, span)));
    const auto index = ConvertInRangeTo(d, NegMulAdd(back, width, position));
    Store(Min(index, Set(d, static_cast<int32_t>(lanes - 1))), d, indices + i);
  }

  size_t left = runs * words * 4;
  // Doubling is common, and its two permutations stay in registers.
  if (repeats == 2 && group_bytes == Lanes(d8)) {
    const auto low = IndicesFromVec(d, Load(d, indices));
    const auto high = IndicesFromVec(d, Load(d, indices + lanes));
    for (; left >= group_bytes;
         left -= group_bytes, source += group_bytes, out += 2 * group_bytes) {
      const auto group = BitCast(d, LoadU(d8, source));
      StoreU(BitCast(d8, TableLookupLanes(group, low)), d8, out);
      StoreU(BitCast(d8, TableLookupLanes(group, high)), d8, out + group_bytes);
    }
  }
  while (left != 0) {
    const size_t taken = HWY_MIN(left, group_bytes);
    const auto group =
        BitCast(d, left >= Lanes(d8) ? LoadU(d8, source) : LoadPartial(d8, Zero(d8), source, left));
    for (size_t done = 0; done < taken * repeats; done += Lanes(d8)) {
      const auto order = IndicesFromVec(d, Load(d, indices + done / 4));
      StoreU(BitCast(d8, TableLookupLanes(group, order)), d8, out + done);
    }
    source += taken;
    out += taken * repeats;
    left -= taken;
  }
}

void RepeatRuns(const void* from, size_t runs, size_t run_bytes, size_t repeats, void* to) {
  const auto* source = static_cast<const uint8_t*>(from);
  auto* out = static_cast<uint8_t*>(to);
  const UpToSlack<uint8_t> d8;
  if (run_bytes % 4 == 0 && 2 * run_bytes <= Lanes(d8) && repeats < kMostPermutedRepeats) {
    return RepeatByPermuting(source, runs, run_bytes / 4, repeats, out);
  }
  if (run_bytes == 1) return RepeatElements<uint8_t>(source, runs, repeats, out);
  if (run_bytes == 2) return RepeatElements<uint16_t>(source, runs, repeats, out);
  if (run_bytes == 4) return RepeatElements<uint32_t>(source, runs, repeats, out);
  if (run_bytes == 8) return RepeatElements<uint64_t>(source, runs, repeats, out);
  if (run_bytes <= 16) {
    return RepeatShortRuns(CappedTag<uint8_t, 16>(), source, runs, run_bytes, repeats, out);
  }
  if (run_bytes <= Lanes(d8)) return RepeatShortRuns(d8, source, runs, run_bytes, repeats, out);

  const size_t last = run_bytes - Lanes(d8);
  for (size_t run = 0; run < runs; ++run, source += run_bytes) {
    for (size_t i = 0; i < repeats; ++i, out += run_bytes) {
      for (size_t done = 0; done < last; done += Lanes(d8))
        StoreU(LoadU(d8, source + done), d8, out + done);
      StoreU(LoadU(d8, source + last), d8, out + last);
    }
  }
}

// Each run as two moves of kBytes, which may overlap.
template <size_t kBytes>
HWY_INLINE void CopyShortRuns(const RunCopy copy) {
  const auto* from = static_cast<const uint8_t*>(copy.source);
  auto* to = static_cast<uint8_t*>(copy.destination);
  const size_t last = copy.run_bytes - kBytes;
  if (last == 0) {
    HWY_UNROLL(4)
    for (size_t i = 0; i < copy.runs; ++i, from += copy.source_step, to += copy.destination_step)
      std::memcpy(to, from, kBytes);
    return;
  }
  for (size_t i = 0; i < copy.runs; ++i, from += copy.source_step, to += copy.destination_step) {
    std::memcpy(to, from, kBytes);
    std::memcpy(to + last, from + last, kBytes);
  }
}

// Copies every second 4-byte element, as a stride of 2 asks for. `count` is more than the lanes.
HWY_INLINE void CopyEvenElements(const uint8_t* from, size_t count, uint8_t* to) {
  const ScalableTag<uint32_t> d;
  const Repartition<uint8_t, decltype(d)> d8;
  // The element after the last may not be readable, so the last is copied by itself.
  const size_t last = count - 1;
  for (size_t next = 0; next < last; next += Lanes(d)) {
    const size_t i = HWY_MIN(next, last - Lanes(d));
    const auto low = BitCast(d, LoadU(d8, from + 8 * i));
    const auto high = BitCast(d, LoadU(d8, from + 8 * i + Lanes(d8)));
    StoreU(BitCast(d8, ConcatEven(d, high, low)), d8, to + 4 * i);
  }
  std::memcpy(to + 4 * last, from + 8 * last, 4);
}

void CopyRuns(const RunCopy& copy) {
  const UpToSlack<uint8_t> d;
  const size_t bytes = copy.run_bytes;
  if (bytes < 2) return CopyShortRuns<1>(copy);
  if (bytes < 4) return CopyShortRuns<2>(copy);
  if (bytes == 4 && copy.source_step == 8 && copy.destination_step == 4 &&
      copy.runs > Lanes(ScalableTag<uint32_t>())) {
    return CopyEvenElements(static_cast<const uint8_t*>(copy.source), copy.runs,
                            static_cast<uint8_t*>(copy.destination));
  }
  if (bytes < 8) return CopyShortRuns<4>(copy);
  if (bytes < 16) return CopyShortRuns<8>(copy);
  if (bytes <= 32) return CopyShortRuns<16>(copy);
  if (bytes < 64) return CopyShortRuns<32>(copy);
  constexpr size_t kLeastWorthACall = 1024;
  const auto [source, source_step, destination, destination_step, runs, run_bytes] = copy;
  const auto* from = static_cast<const uint8_t*>(source);
  auto* to = static_cast<uint8_t*>(destination);
  const auto copy_cache_line = [&](size_t at) HWY_ATTR {
    for (size_t i = 0; i < 64; i += Lanes(d)) StoreU(LoadU(d, from + at + i), d, to + at + i);
  };
  for (size_t run = 0; run < runs; ++run, from += source_step, to += destination_step) {
    if (bytes >= kLeastWorthACall) {
      std::memcpy(to, from, bytes);
      continue;
    }
    for (size_t at = 0; at + 64 < bytes; at += 64) copy_cache_line(at);
    copy_cache_line(bytes - 64);
  }
}

void DoublePixels(const void* from, size_t rows, size_t columns, void* to) {
  const ScalableTag<uint32_t> d;
  const size_t lanes = Lanes(d);
  const size_t width = 2 * columns;
  const auto* source = static_cast<const uint32_t*>(from);
  auto* out = static_cast<uint32_t*>(to);
  for (size_t row = 0; row < 2 * rows; ++row, out += width) {
    // Each row is made twice, since stores that go in order are the quickest.
    const uint32_t* pixels = source + row / 2 * columns;
    size_t i = 0;
    for (; i + lanes <= columns; i += lanes) {
      const auto x = LoadU(d, pixels + i);
      StoreU(InterleaveWholeLower(d, x, x), d, out + 2 * i);
      StoreU(InterleaveWholeUpper(d, x, x), d, out + 2 * i + lanes);
    }
    for (; i < columns; i += lanes / 2) {
      const auto x = LoadPartial(d, Zero(d), pixels + i, columns - i);
      StorePartial(InterleaveWholeLower(d, x, x), d, out + 2 * i, width - 2 * i);
    }
  }
}

}  // namespace

constinit const MovementKernels kMovementKernels = {RepeatRuns, CopyRuns, DoublePixels};

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
