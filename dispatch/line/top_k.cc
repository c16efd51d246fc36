#include "dispatch/line/top_k.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "dispatch/line/line_blocks.h"

namespace lanewise {
namespace {

// An element that may be among the best. The better of two compares as less.
struct Contender {
  uint64_t rank;
  int64_t position;

  bool operator<(const Contender& other) const {
    return rank != other.rank ? rank < other.rank : position < other.position;
  }
};

// An integer that orders as `value` does.
template <typename T>
uint64_t AscendingKey(T value) {
  constexpr uint64_t kSign = uint64_t{1} << 63;
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(value)) return UINT64_MAX;
    // Adding +0 turns -0 into +0.
    const auto bits = std::bit_cast<uint64_t>(static_cast<double>(value) + 0.0);
    return bits ^ (static_cast<uint64_t>(static_cast<int64_t>(bits) >> 63) | kSign);
  } else {
    return static_cast<uint64_t>(value) ^ (std::is_signed_v<T> ? kSign : 0);
  }
}

// The worst costs: of one comparison, of an element that becomes a contender, and of sorting and
// writing one result.
constexpr size_t kComparisonWork = 100;
constexpr size_t kContenderWork = 300;
constexpr size_t kTopResultWork = 2000;

// Moves the best `k` of `count` contenders to the front, with the worst of those last.
void KeepBest(Contender* contenders, size_t count, size_t k, bool sorts, WorkMeter& meter) {
  const auto select = [&](const auto& is_better) {
    std::nth_element(contenders, contenders + k - 1, contenders + count, is_better);
    if (sorts) std::sort(contenders, contenders + k, is_better);
  };
  if (count < kWorkBetweenChecks / kTopResultWork) return select(std::less());
  select([&](const Contender& a, const Contender& b) {
    meter.Add(kComparisonWork);
    return a < b;
  });
}

struct TopKTask {
  const Tensor& input;
  AxisSplit split;
  size_t k;
  bool largest;
  // May be null.
  void* values;
  int64_t* positions;
};

// One thread's search, in the type T. It keeps the best k elements so far, and about as many
// contenders again. A kernel skips to the next element that beats the worst of those k.
template <typename T>
class TopKSelector {
 public:
  TopKSelector(Device& device, const TopKTask& task)
      : kernels_(device.kernels()),
        task_(task),
        size_(ElementSize(task.input.type())),
        widen_(kernels_, task.input.type(), ElementTypeOf<T>()),
        room_(std::min(task.split.length, std::max(2 * task.k + 8, kLongestRankedLine))),
        contenders_(device),
        transposed_(device) {}

  void Run(size_t first_line, size_t last_line) {
    const size_t length = task_.split.length;
    const size_t inner = task_.split.inner;
    auto* best = static_cast<Contender*>(contenders_.Reserve(room_ * sizeof(Contender)));
    // Columns are transposed in blocks, unless they are so long that few would fit.
    const size_t fitting = inner == 1 || length <= 8 ? 0 : 4 * kConvertedBlockElements / length;
    for (size_t line = first_line; line < last_line;) {
      const void* first = AddBytes(task_.input.data(), task_.split.IndexOf(line, 0) * size_);
      if (fitting < 2) {
        SelectIn(line++, first, inner, best);
        continue;
      }
      const size_t width = std::min({fitting, size_t{64}, last_line - line, inner - line % inner});
      void* rows = transposed_.Reserve(width * length * size_);
      kernels_.transpose[size_]({first, length, width, inner}, rows, length);
      for (size_t i = 0; i < width; ++i)
        SelectIn(line++, AddBytes(rows, i * length * size_), 1, best);
    }
  }

 private:
  static constexpr size_t kPiece = 1024;
  static constexpr size_t kLongestRankedLine = 20;
  // Up to this k, the best are kept sorted by insertion, and there are no further contenders.
  static constexpr size_t kMostInserted = 16;

  // `count` elements that lie `stride` apart, as consecutive elements of type T.
  const T* Read(const void* first, size_t count, size_t stride) {
    if (stride != 1) {
      kernels_.movement.copy_runs({first, static_cast<ptrdiff_t>(stride * size_), gathered_,
                                   static_cast<ptrdiff_t>(size_), count, size_});
      first = gathered_;
    }
    if (!widen_.changes_bits()) return static_cast<const T*>(first);
    widen_(first, count, widened_);
    return widened_;
  }

  // Ranks a short line by counting the elements that beat each, with no branch on the data.
  void RankAll(const T* line, Contender* best) const {
    const size_t length = task_.split.length;
    const uint64_t flip = task_.largest ? UINT64_MAX : 0;
    std::array<uint64_t, kLongestRankedLine> keys;
    std::array<size_t, kLongestRankedLine> places;
    for (size_t i = 0; i < length; ++i) {
      const uint64_t key = keys[i] = AscendingKey(line[i]) ^ flip;
      size_t place = i;
      for (size_t earlier = 0; earlier < i; ++earlier) {
        const size_t beats = key < keys[earlier] ? 1 : 0;
        places[earlier] += beats;
        place -= beats;
      }
      places[i] = place;
    }
    for (size_t i = 0; i < length; ++i) best[places[i]].position = static_cast<int64_t>(i);
  }

  // The elements of the line numbered `line` lie `stride` apart, from `data` on. `best` has space
  // for room_ contenders.
  void SelectIn(size_t line, const void* data, size_t stride, Contender* best) {
    const size_t length = task_.split.length;
    length <= kLongestRankedLine ? RankAll(Read(data, length, stride), best)
                                 : Search(data, stride, best);
    const size_t inner = task_.split.inner;
    WithKnownSize(size_, [&](auto size) {
      size_t index = AxisSplit{task_.split.outer, task_.k, inner}.IndexOf(line, 0);
      for (size_t i = 0; i < task_.k; ++i, index += inner) {
        const int64_t position = task_.positions[index] = best[i].position;
        std::memcpy(AddBytes(task_.values, index * size),
                    AddBytes(data, static_cast<size_t>(position) * stride * size), size);
        meter_.Add(kContenderWork);
      }
    });
  }

  void Search(const void* data, size_t stride, Contender* best) {
    const FindBeyondFn find_beyond = kernels_.scan.find_beyond[TypeIndex(ElementTypeOf<T>())];
    const size_t length = task_.split.length;
    const size_t k = task_.k;
    const bool largest = task_.largest;
    const auto element = [&](auto position) {
      return AddBytes(data, static_cast<size_t>(position) * stride * size_);
    };
    size_t kept = 0;
    bool has_limit = false;
    T limit{};
    T sorted[kMostInserted];
    for (size_t start = 0; start < length; start += kPiece) {
      const size_t count = std::min(kPiece, length - start);
      const T* piece = Read(element(start), count, stride);
      for (size_t i = 0; i < count; ++i) {
        if (kept == room_) {
          KeepBest(best, std::exchange(kept, k), k, false, meter_);
          widen_(element(best[k - 1].position), 1, &limit);
          has_limit = true;
        }
        if (has_limit) i += find_beyond(piece + i, count - i, &limit, largest);
        if (i >= count) break;
        const uint64_t key = AscendingKey(piece[i]);
        const Contender contender{largest ? ~key : key, static_cast<int64_t>(start + i)};
        if (k > kMostInserted) {
          best[kept++] = contender;
          continue;
        }
        // The kernel also stops at elements that only may be better, such as NaN.
        if (kept == k && contender.rank >= best[k - 1].rank) continue;
        size_t place = kept < k ? kept++ : k - 1;
        for (; place > 0 && contender.rank < best[place - 1].rank; --place) {
          best[place] = best[place - 1];
          sorted[place] = sorted[place - 1];
        }
        best[place] = contender;
        sorted[place] = piece[i];
        has_limit = kept == k;
        limit = sorted[kept - 1];
      }
      meter_.Add(count * kContenderWork);
    }
    if (k > kMostInserted) KeepBest(best, kept, k, true, meter_);
  }

  alignas(kAlignment) T gathered_[kPiece];
  alignas(kAlignment) T widened_[kPiece];
  const KernelTable& kernels_;
  const TopKTask& task_;
  size_t size_;
  BlockCaster widen_;
  size_t room_;
  Scratch contenders_;
  Scratch transposed_;
  WorkMeter meter_;
};

template <typename T>
void SelectTopK(Device& device, const TopKTask& task) {
  const size_t length = task.split.length;
  ParallelForWithChecks(
      device, task.split.line_count(), 2 * length + 200 * task.k,
      kContenderWork * length + kTopResultWork * task.k,
      [&](size_t begin, size_t end) { TopKSelector<T>(device, task).Run(begin, end); });
}

void RunTopK(Device& device, const TopKTask& task) {
  using enum ElementType;
  const ElementType type = SearchType(task.input.type());
  const auto select = type == kFloat32   ? SelectTopK<float>
                      : type == kFloat64 ? SelectTopK<double>
                      : type == kInt32   ? SelectTopK<int32_t>
                      : type == kUint32  ? SelectTopK<uint32_t>
                      : type == kInt64   ? SelectTopK<int64_t>
                                         : SelectTopK<uint64_t>;
  select(device, task);
}

}  // namespace

void TopK(Device& device, const Tensor& input, const AxisSplit& split, size_t k, bool largest,
          Tensor& values, Tensor& indices) {
  if (values.size() == 0) return;
  RunTopK(device, {input, split, k, largest, values.mutable_data(),
                   indices.mutable_values<int64_t>().data()});
}

}  // namespace lanewise
