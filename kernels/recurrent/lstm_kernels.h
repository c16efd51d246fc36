// The gates of an LSTM with the usual activations, in float32 and in one pass. With each gate's sum
// being the input's share plus the state's:
//
//   memory = sigmoid(f) * memory + sigmoid(i) * tanh(c)
//   hidden = sigmoid(o) * tanh(memory)
#ifndef LANEWISE_KERNELS_RECURRENT_LSTM_KERNELS_H_
#define LANEWISE_KERNELS_RECURRENT_LSTM_KERNELS_H_

#include <cstddef>

namespace lanewise {

// Each share has the gates i, o, f and c in turn. Those of the state adjoin.
struct LstmGates {
  size_t units;
  const float* input_shares;
  size_t input_gate_stride;
  const float* state_shares;
  float* memory;
  float* hidden;
};

struct LstmKernels {
  void (*finish_gates)(const LstmGates& gates);
};

}  // namespace lanewise

#endif  // LANEWISE_KERNELS_RECURRENT_LSTM_KERNELS_H_
