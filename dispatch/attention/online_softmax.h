#ifndef LANEWISE_DISPATCH_ATTENTION_ONLINE_SOFTMAX_H_
#define LANEWISE_DISPATCH_ATTENTION_ONLINE_SOFTMAX_H_

#include "dispatch/attention/layout.h"
#include "dispatch/scratch.h"

namespace lanewise {

// Some neighbouring queries of one head.
struct QueryBand {
  size_t head;
  size_t first;
  size_t count;
};

// The steps of attention around its two products, on the calling thread. Each thread needs its own.
class OnlineSoftmax {
 public:
  OnlineSoftmax(Device& device, const AttentionLayout& layout)
      : device_(device),
        layout_(layout),
        kernels_(device.kernels().attention.softmax[TypeIndex(layout.wide)]) {}

  // Writes the queries as dense rows of the compute type, times the scale.
  void LoadQueries(QueryBand band, void* rows);
  // Sets the running totals to what they are before any key.
  void Start(QueryBand band, const RunningTotals& running, bool with_sink = true) const;
  // Says which of the scores of these keys each query sees. The rows are `stride` apart, which is a
  // whole number of vectors.
  ScoreBand BandOf(QueryBand band, KeyRange keys, void* scores, size_t stride) const;
  // BandOf, after applying Attention::scoring to the scores.
  ScoreBand Adjust(QueryBand band, KeyRange keys, void* scores, size_t stride);
  // If Attention::scoring only adds one row to the scores of all queries, as a padding mask does,
  // gives `stride` elements of that row. They last until the next call. Null otherwise.
  const void* AddedRow(QueryBand band, KeyRange keys, size_t stride);
  // Divides the rows at `values` by the sums in `running`, and writes them as the result. It may
  // overwrite those rows.
  void Finish(QueryBand band, const RunningTotals& running, void* values, size_t values_stride);
  void Finish(QueryBand band, const RunningTotals& running) {
    Finish(band, running, ValuesOf(running), running.stride);
  }

  const SoftmaxKernels& kernels() const { return kernels_; }
  // The weighted values within the totals.
  void* ValuesOf(const RunningTotals& running) const {
    return AddBytes(running.totals, kWeightSums * layout_.wide_size);
  }
  // The running totals from that row on.
  RunningTotals From(const RunningTotals& running, size_t row) const {
    return {AddBytes(running.maxima, row * layout_.wide_size),
            AddBytes(running.totals, row * running.stride * layout_.wide_size), running.stride};
  }

 private:
  void RunScoring(QueryBand band, KeyRange keys, void* scores, size_t stride);
  // The result of a query that gives no key any weight, in the compute type.
  const void* ResultWithoutWeights(size_t head);

  Device& device_;
  const AttentionLayout& layout_;
  const SoftmaxKernels& kernels_;
  Scratch scratch_{device_};
};

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_ATTENTION_ONLINE_SOFTMAX_H_
