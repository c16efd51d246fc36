#include "dispatch/attention/attention.h"

#include <algorithm>

#include "dispatch/attention/few_queries.h"
#include "dispatch/attention/many_queries.h"
#include "dispatch/attention/online_softmax.h"
#include "dispatch/product/multiplier.h"

namespace lanewise {

void Attend(Device& device, const Attention& attention, const View& result, void* output) {
  // With more queries than this, packing K and V pays.
  constexpr size_t kFewQueries = 4;
  // It also does for so many in all the heads that share K and V.
  constexpr size_t kFewInGroup = 1024;
  const AttentionLayout layout(device, attention, result, output);
  const bool has_few =
      layout.queries <= kFewQueries && layout.heads_per_group * layout.queries <= kFewInGroup &&
      layout.wide == ElementType::kFloat32 && ComputeType(attention.v.type) == layout.wide;
  has_few ? AttendWithFewQueries(device, layout) : AttendWithManyQueries(device, layout);
}

void WriteScores(Device& device, const Attention& attention, ScoreStage stage, Tensor& scores) {
  // The scores take the place of the result.
  const AttentionLayout l(device, attention,
                          View(WithDim(attention.q.view.shape, attention.q.view.shape.rank() - 1,
                                       attention.k.view.shape.back())),
                          scores.mutable_data());
  constexpr size_t kBand = 48;
  const size_t bands = DivideUp(l.queries, kBand);
  const size_t most_rows = std::min(kBand, l.queries);
  const size_t stride = RoundUp(l.keys, l.lanes);
  const size_t work = ProductWork(l.wide, most_rows, l.depth + 64, l.keys);
  device.ParallelFor(l.heads * bands, work, [&](size_t begin, size_t end) {
    OnlineSoftmax softmax(device, l);
    Multiplier multiplier(device, l.wide);
    std::array<Scratch, 4> scratch{Scratch(device), Scratch(device), Scratch(device),
                                   Scratch(device)};
    void* q = scratch[0].Reserve(l.wide, most_rows * l.depth);
    void* rows = scratch[1].Reserve(l.wide, most_rows * stride);
    const RunningTotals running{scratch[2].Reserve(l.wide, most_rows),
                                scratch[3].Reserve(l.wide, most_rows * kWeightSums), kWeightSums};
    for (size_t task = begin; task < end; ++task) {
      const size_t first = task % bands * kBand;
      const QueryBand band{task / bands, first, std::min(kBand, l.queries - first)};
      const KeyRange keys{0, static_cast<size_t>(l.SequenceOf(band.head).keys)};
      softmax.LoadQueries(band, q);
      multiplier.Run({{l.wide, l.k.type(), l.wide},
                      band.count,
                      l.depth,
                      keys.size(),
                      {q, l.depth},
                      l.k.Contiguous(band.head),
                      rows,
                      stride});
      const ScoreBand adjusted = softmax.Adjust(band, keys, rows, stride);
      if (stage == ScoreStage::kAfterSoftmax) {
        softmax.Start(band, running);
        softmax.kernels().weigh(adjusted, running);
        softmax.Finish(band, running, rows, stride);
        continue;
      }
      softmax.kernels().hide(adjusted);
      BlockCaster(device.kernels(), l.wide, scores.type())(
          {rows, band.count, l.keys, stride}, const_cast<void*>(l.result.At(band.head, first).data),
          l.keys);
    }
  });
}

}  // namespace lanewise
