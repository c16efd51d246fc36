// The kernels of the layers that carry a state of fixed size from token to token, in float32.
// Strides count elements.
#ifndef LANEWISE_KERNELS_ATTENTION_RECURRENCE_KERNELS_H_
#define LANEWISE_KERNELS_ATTENTION_RECURRENCE_KERNELS_H_

#include <cstddef>

namespace lanewise {

// One token's step on a state S of `rows` x `columns`:
//
//   D[i][j] = decay[i] * S[i][j]
//   u[j]    = beta * (value[j] - sum over i of key[i] * D[i][j]), or value[j] without a beta
//   S[i][j] = D[i][j] + key[i] * u[j]
//   outputs[h][j] = scale * sum over i of queries[h][i] * S[i][j]
//
// Each sum is four chains, one for each remainder of i / 4. The last rows % 4 terms join the first
// chain. Columns do not depend on each other, so the caller may take a few at a time.
struct RecurrenceStep {
  size_t rows;
  size_t columns;
  // S before and after the step. They are either the same memory with one stride, or apart.
  const float* state;
  size_t state_stride;
  float* next_state;
  size_t next_stride;

  const float* key;
  const float* value;
  // One factor for each row, or else one for all.
  const float* decay;
  bool decays_by_row;
  // May be null.
  const float* beta;

  // One query or more, of `rows` elements each, one after another.
  const float* queries;
  size_t query_count;
  float scale;
  float* outputs;
  size_t output_stride;
};

// A filter for each channel, whose taps are added in order:
//
//   output[r][c] = bias[channel] + sum over t of weight(channel, t) * samples[r][c + t * tap_step]
struct CausalFilter {
  size_t rows;
  size_t columns;
  size_t taps;
  const float* samples;
  size_t sample_stride;
  size_t tap_step;
  const float* weights;
  const float* bias;
  // Its rows adjoin. It may not overlap the samples.
  float* output;
};

struct RecurrenceKernels {
  void (*step)(const RecurrenceStep& step);
  // A channel is a row, and the weights are [rows][taps].
  void (*filter_rows)(const CausalFilter& filter);
  // A channel is a column, and the weights are [taps][columns].
  void (*filter_columns)(const CausalFilter& filter);
};

}  // namespace lanewise

#endif  // LANEWISE_KERNELS_ATTENTION_RECURRENCE_KERNELS_H_
