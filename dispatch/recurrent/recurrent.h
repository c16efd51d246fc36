// The driver of RNN, GRU and LSTM. For each direction:
//
//   X W + bias for all steps, as one product
//   then for each step, H R added to that step's part, and the Cell applied to each sequence
//
// Directions and groups of sequences do not depend on each other, so threads take them whole. A
// single one is cut by columns within each step, if its weights are large.
//
// The caller checks the shapes. All values are in the cell's type, and strides count elements.
#ifndef LANEWISE_DISPATCH_RECURRENT_RECURRENT_H_
#define LANEWISE_DISPATCH_RECURRENT_RECURRENT_H_

#include <span>

#include "dispatch/recurrent/cell.h"
#include "dispatch/recurrent/gate_multiplier.h"

namespace lanewise {

struct RecurrentDirection {
  const Cell* cell;
  bool is_reversed;
  GateWeights input_weights;
  // For a GRU, only those of the gates z and r.
  GateWeights state_weights;
  GateWeights candidate_weights;
  // ONNX's B and P for this direction, or null.
  const void* bias;
  const void* peepholes;
  // The first sequence's states, which are updated in place, and its first output. Only an LSTM
  // has a memory.
  void* hidden;
  void* memory;
  void* outputs;
};

struct RecurrentLayer {
  CellOptions options;
  size_t steps;
  size_t batch;
  size_t units;
  // [steps][batch][the depth of the input weights]
  const void* inputs;
  // Each sequence's length, or null. Beyond it the states stay and the outputs are 0.
  const int32_t* lengths;
  size_t state_stride;
  size_t output_step_stride;
  size_t output_batch_stride;
  std::span<const RecurrentDirection> directions;
};

void RunRecurrentLayer(Device& device, const RecurrentLayer& layer);

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_RECURRENT_RECURRENT_H_
