#include "dispatch/attention/many_queries.h"

#include <algorithm>
#include <optional>

#include "dispatch/attention/key_blocks.h"
#include "dispatch/attention/online_softmax.h"

namespace lanewise {
namespace {

// How the work is cut. It follows from the shapes alone.
struct QueryCuts {
  explicit QueryCuts(const AttentionLayout& layout)
      : keys(layout.MostKeysSeen()), blocks(DivideUp(keys, KeyBlocks::kKeys)) {
    // Two tiles high. A taller band would compute more scores that a causal mask hides.
    constexpr size_t kLeastBand = 12;
    const bool is_bounded =
        std::min(layout.attention.before, layout.attention.after) < Attention::kUnbounded;
    band = is_bounded || keys > 256 ? kLeastBand : keys > 128 ? 2 * kLeastBand : 4 * kLeastBand;
    constexpr size_t kRowsOfTask = 144;
    task = std::clamp<size_t>(kRowsOfTask / layout.heads_per_group / band * band, band, 96);
    tasks = DivideUp(layout.queries, task);
  }

  // The most keys that a group has, and the blocks that they fill.
  size_t keys;
  size_t blocks;
  // The queries of each head in a band and in a task.
  size_t band;
  size_t task;
  // The number of tasks in a group.
  size_t tasks;
};

// One thread's share of the work. `packed` is always the memory of the group's blocks.
class QueryTasks {
 public:
  QueryTasks(Device& device, const AttentionLayout& layout, const QueryCuts& cuts)
      : layout_(layout),
        cuts_(cuts),
        blocks_(device, layout),
        softmax_(device, layout),
        scratch_(device) {}

  size_t group_bytes() const { return cuts_.blocks * blocks_.block_bytes(); }

  void Pack(size_t group, size_t index, void* packed) {
    const size_t head = group * layout_.heads_per_group;
    const KeyBlocks::Block block = BlockOf(layout_.SeenByHead(head), index, packed);
    if (block.keys.size() != 0) blocks_.Pack(head, block);
    meter_.Add(PackingWork(layout_.depth + layout_.width, block.keys.size()));
  }

  void Run(size_t group, size_t task, void* packed) {
    const AttentionLayout& l = layout_;
    const size_t head = group * l.heads_per_group;
    const size_t first = task * cuts_.task;
    const size_t count = std::min(cuts_.task, l.queries - first);
    const size_t rows = l.heads_per_group * count;
    const auto bytes_of = [&](size_t elements) {
      return RoundUp(elements * l.wide_size, kAlignment);
    };
    const size_t score_bytes =
        bytes_of(cuts_.band * RoundUp(std::min(cuts_.keys, KeyBlocks::kKeys), l.lanes));
    const size_t q_bytes = bytes_of(rows * l.depth);
    const size_t totals_bytes = bytes_of(rows * l.totals_stride);
    void* scores = scratch_.Reserve(score_bytes + q_bytes + totals_bytes + bytes_of(rows));
    void* q = AddBytes(scores, score_bytes);
    const RunningTotals running{AddBytes(q, q_bytes + totals_bytes), AddBytes(q, q_bytes),
                                l.totals_stride};
    const auto q_at = [&](size_t row) { return AddBytes(q, row * l.depth * l.wide_size); };

    for (size_t i = 0; i < l.heads_per_group; ++i) {
      softmax_.LoadQueries({head + i, first, count}, q_at(i * count));
      softmax_.Start({head + i, first, count}, softmax_.From(running, i * count));
    }
    const Attention::Sequence sequence = l.SequenceOf(head);
    const KeyRange all = l.SeenByHead(head);
    const KeyRange needed = l.SeenBy(sequence, first, count);
    for (size_t index = (needed.first - all.first) / KeyBlocks::kKeys;
         all.first + index * KeyBlocks::kKeys < needed.end; ++index) {
      const KeyBlocks::Block block = BlockOf(all, index, packed);
      for (size_t query = 0; query < count; query += cuts_.band) {
        QueryBand band{head, first + query, std::min(cuts_.band, count - query)};
        const KeyRange seen = l.SeenBy(sequence, band.first, band.count).Within(block.keys);
        if (seen.size() == 0) continue;
        const KeyRange keys = blocks_.Covering(block, seen);
        const size_t stride = RoundUp(keys.size(), l.lanes);
        for (size_t row = query; row < rows; row += count, ++band.head) {
          const auto ahead =
              task == 0 && index == 0 ? RowsToPrefetch(group, query / cuts_.band) : std::nullopt;
          const RunningTotals own = softmax_.From(running, row);
          const void* bias = softmax_.AddedRow(band, keys, stride);
          blocks_.Score(block, keys, q_at(row), band.count, bias, scores, stride,
                        ahead ? &*ahead : nullptr);
          softmax_.kernels().weigh(bias != nullptr ? softmax_.BandOf(band, keys, scores, stride)
                                                   : softmax_.Adjust(band, keys, scores, stride),
                                   own);
          blocks_.AddValues(block, keys, seen, scores, band.count, stride, softmax_.ValuesOf(own));
          meter_.Add(band.count * (l.depth + l.width + 64) * (stride + 16) / l.lanes * 4);
        }
      }
    }
    for (size_t i = 0; i < l.heads_per_group; ++i)
      softmax_.Finish({head + i, first, count}, softmax_.From(running, i * count));
    meter_.Add(rows * (l.depth + l.width) * kUncachedWork);
  }

 private:
  // Where heads alternate within the rows of Q, K and V, each head's part is scattered. So a head's
  // first band prefetches its result and the next head's Q. Its second takes the next K and V.
  std::optional<std::array<RowsAhead, 2>> RowsToPrefetch(size_t group, size_t band) const {
    const AttentionLayout& l = layout_;
    if (band > 1 || l.heads_per_group != 1 || group + 1 == l.groups) return std::nullopt;
    const Matrix q = l.q.At(group + 1, 0);
    if (q.column_stride != 1 || q.row_stride == l.depth) return std::nullopt;
    const auto rows_of = [](const auto& operand, size_t head, size_t rows, size_t length) {
      const Matrix matrix = operand.At(head, 0);
      const size_t size = ElementSize(operand.type());
      return RowsAhead{matrix.data, rows, length * size,
                       std::max(matrix.row_stride, matrix.column_stride) * size};
    };
    if (band == 0)
      return {{rows_of(l.result, group, l.queries, l.width),
               rows_of(l.q, group + 1, l.queries, l.depth)}};
    return {{rows_of(l.k, group + 1, l.keys, l.depth), rows_of(l.v, group + 1, l.keys, l.width)}};
  }

  KeyBlocks::Block BlockOf(KeyRange all, size_t index, void* packed) const {
    return {AddBytes(packed, index * blocks_.block_bytes()), all.Part(index, KeyBlocks::kKeys)};
  }

  const AttentionLayout& layout_;
  const QueryCuts& cuts_;
  KeyBlocks blocks_;
  OnlineSoftmax softmax_;
  Scratch scratch_;
  WorkMeter meter_;
};

}  // namespace

void AttendWithManyQueries(Device& device, const AttentionLayout& layout) {
  const QueryCuts cuts(layout);
  const auto work_of = [&](size_t queries) {
    return ProductWork(layout.wide, layout.heads_per_group * queries,
                       layout.depth + layout.width + 32, cuts.keys);
  };
  // Where whole groups keep all threads busy, each packs its own just before it needs them.
  if (layout.groups % device.threads() == 0 || layout.groups >= 4 * device.threads() ||
      !device.WorthThreads(layout.groups * cuts.tasks, work_of(cuts.task))) {
    return device.ParallelFor(layout.groups, work_of(layout.queries),
                              [&](size_t begin, size_t end) {
                                QueryTasks tasks(device, layout, cuts);
                                Scratch scratch(device);
                                void* packed = scratch.Reserve(tasks.group_bytes());
                                for (size_t group = begin; group < end; ++group) {
                                  for (size_t block = 0; block < cuts.blocks; ++block)
                                    tasks.Pack(group, block, packed);
                                  for (size_t task = 0; task < cuts.tasks; ++task)
                                    tasks.Run(group, task, packed);
                                }
                              });
  }
  Scratch scratch(device);
  const size_t group_bytes = QueryTasks(device, layout, cuts).group_bytes();
  void* packed = scratch.Reserve(layout.groups * group_bytes);
  device.ParallelFor(
      layout.groups * cuts.blocks,
      PackingWork(layout.depth + layout.width, std::min(cuts.keys, KeyBlocks::kKeys)),
      [&](size_t begin, size_t end) {
        QueryTasks tasks(device, layout, cuts);
        for (size_t i = begin; i < end; ++i) {
          const size_t group = i / cuts.blocks;
          tasks.Pack(group, i % cuts.blocks, AddBytes(packed, group * group_bytes));
        }
      });
  device.ParallelFor(layout.groups * cuts.tasks, work_of(cuts.task), [&](size_t begin, size_t end) {
    QueryTasks tasks(device, layout, cuts);
    for (size_t i = begin; i < end; ++i) {
      // Under a causal mask the early queries are the quickest, so they come last.
      const size_t group = i / cuts.tasks;
      tasks.Run(group, cuts.tasks - 1 - i % cuts.tasks, AddBytes(packed, group * group_bytes));
    }
  });
}

}  // namespace lanewise
