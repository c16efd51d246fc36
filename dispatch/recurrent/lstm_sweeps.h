// A plain LSTM on one sequence, reading only half of R at each step. One sequence's time is that of
// fetching R from the caches, so this nearly halves it.
//
// The units are cut into blocks, and a step finishes one block after another. By the time that it
// comes to a block, it knows the new state of the blocks before. It therefore multiplies that part
// of the block's weights by both the old state and the new one, which starts the next step's sums.
// The next step sweeps the blocks in the opposite order, and so needs just the other part.
#ifndef LANEWISE_DISPATCH_RECURRENT_LSTM_SWEEPS_H_
#define LANEWISE_DISPATCH_RECURRENT_LSTM_SWEEPS_H_

#include "dispatch/recurrent/recurrent.h"

namespace lanewise {

// The units in a block. A plain LSTM's R has its columns in order of block, gate and unit.
inline constexpr size_t kLstmBlock = 32;

// R, which is [directions][4 * units][units], with its rows in that order.
Tensor InOrderOfLstmBlocks(Device& device, const Tensor& weights);

// Whether the sweeps suit the direction. That never depends on the CPU or the threads, since their
// sums have another order.
bool SuitsLstmSweeps(const RecurrentLayer& layer, const RecurrentDirection& direction);

// `input_sums` is X W + bias.
void RunLstmSweeps(Device& device, const RecurrentLayer& layer, const RecurrentDirection& direction,
                   const float* input_sums);

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_RECURRENT_LSTM_SWEEPS_H_
