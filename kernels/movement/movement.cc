// Kernels that move data, keyed by size alone.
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
  const size_t run_bytes = repeats * sizeof(T);
  for (size_t i = 0; i < count; ++i, out += run_bytes) {
    T element;
    std::memcpy(&element, source + i * sizeof(T), sizeof(T));
    const auto bytes = BitCast(d8, Set(d, element));
    // What runs over is overwritten by the next element.
    size_t done = 0;
    for (; done + 4 * Lanes(d8) < run_bytes; done += 4 * Lanes(d8)) {
      for (size_t part = 0; part < 4; ++part) StoreU(bytes, d8, out + done + part * Lanes(d8));
    }
    for (; done < run_bytes; done += Lanes(d8)) StoreU(bytes, d8, out + done);
  }
}

// A chunk that fits in one vector of D.
template <class D>
HWY_INLINE void RepeatShortChunks(D d, const uint8_t* source, size_t chunks, size_t chunk_bytes,
                                  size_t repeats, uint8_t* out) {
  const uint8_t* const end = source + chunks * chunk_bytes;
  for (; source != end; source += chunk_bytes) {
    const auto left = static_cast<size_t>(end - source);
    const auto chunk = left >= Lanes(d) ? LoadU(d, source) : LoadPartial(d, Zero(d), source, left);
    for (size_t i = 0; i < repeats; ++i, out += chunk_bytes) StoreU(chunk, d, out);
  }
}

constexpr size_t kMostPermutedRepeats = 16;

// Runs shorter than a vector would cost a store each. Instead, load as many chunks as fit in one
// vector and permute it into each vector of the result. A chunk is `words` 32-bit lanes.
HWY_INLINE void RepeatByPermuting(const uint8_t* source, size_t chunks, size_t words,
                                  size_t repeats, uint8_t* out) {
  const UpToSlack<int32_t> d;
  const Rebind<float, decltype(d)> df;
  const Repartition<uint8_t, decltype(d)> d8;
  const size_t lanes = Lanes(d);
  const size_t group_bytes = lanes / words * words * 4;

  // Word i of the result is word i % words of chunk i / (words * repeats).
  HWY_ALIGN int32_t indices[kMostPermutedRepeats * kRepeatSlack / 4];
  const auto width = Splat(df, static_cast<double>(words));
  const auto run = Splat(df, static_cast<double>(words * repeats));
  for (size_t i = 0; i < repeats * lanes; i += lanes) {
    const auto position = Iota(df, static_cast<float>(i));
    const auto back = Sub(Trunc(Div(position, width)), Trunc(Div(position, run)));
    const auto index = ConvertInRangeTo(d, NegMulAdd(back, width, position));
    Store(Min(index, Set(d, static_cast<int32_t>(lanes - 1))), d, indices + i);
  }

  for (size_t left = chunks * words * 4; left != 0;) {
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

void RepeatChunks(const void* from, size_t chunks, size_t chunk_bytes, size_t repeats, void* to) {
  const auto* source = static_cast<const uint8_t*>(from);
  auto* out = static_cast<uint8_t*>(to);
  const UpToSlack<uint8_t> d8;
  if (chunk_bytes % 4 == 0 && 2 * chunk_bytes <= Lanes(d8) && repeats < kMostPermutedRepeats) {
    return RepeatByPermuting(source, chunks, chunk_bytes / 4, repeats, out);
  }
  if (chunk_bytes == 1) return RepeatElements<uint8_t>(source, chunks, repeats, out);
  if (chunk_bytes == 2) return RepeatElements<uint16_t>(source, chunks, repeats, out);
  if (chunk_bytes == 4) return RepeatElements<uint32_t>(source, chunks, repeats, out);
  if (chunk_bytes == 8) return RepeatElements<uint64_t>(source, chunks, repeats, out);
  if (chunk_bytes <= 16) {
    return RepeatShortChunks(CappedTag<uint8_t, 16>(), source, chunks, chunk_bytes, repeats, out);
  }
  if (chunk_bytes <= Lanes(d8))
    return RepeatShortChunks(d8, source, chunks, chunk_bytes, repeats, out);

  const size_t last = chunk_bytes - Lanes(d8);
  for (size_t chunk = 0; chunk < chunks; ++chunk, source += chunk_bytes) {
    for (size_t i = 0; i < repeats; ++i, out += chunk_bytes) {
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
  for (size_t i = 0; i < copy.runs; ++i, from += copy.source_step, to += copy.destination_step) {
    std::memcpy(to, from, kBytes);
    if (last != 0) std::memcpy(to + last, from + last, kBytes);
  }
}

void CopyRuns(const RunCopy& copy) {
  const UpToSlack<uint8_t> d;
  const size_t bytes = copy.run_bytes;
  if (bytes < 2) return CopyShortRuns<1>(copy);
  if (bytes < 4) return CopyShortRuns<2>(copy);
  if (bytes < 8) return CopyShortRuns<4>(copy);
  if (bytes < 16) return CopyShortRuns<8>(copy);
  if (bytes <= 32) return CopyShortRuns<16>(copy);
  if (bytes < 64) return CopyShortRuns<32>(copy);
  constexpr size_t kLeastWorthACall = 1024;
  const auto [source, source_step, destination, destination_step, runs, run_bytes] = copy;
  const auto* from = static_cast<const uint8_t*>(source);
  auto* to = static_cast<uint8_t*>(destination);
  const auto copy_line = [&](size_t at) HWY_ATTR {
    for (size_t i = 0; i < 64; i += Lanes(d)) StoreU(LoadU(d, from + at + i), d, to + at + i);
  };
  for (size_t run = 0; run < runs; ++run, from += source_step, to += destination_step) {
    if (bytes >= kLeastWorthACall) {
      std::memcpy(to, from, bytes);
      continue;
    }
    for (size_t at = 0; at + 64 < bytes; at += 64) copy_line(at);
    copy_line(bytes - 64);
  }
}

}  // namespace

constinit const MovementKernels kMovementKernels = {RepeatChunks, CopyRuns};

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
