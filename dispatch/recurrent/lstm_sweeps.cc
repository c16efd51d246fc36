#include "dispatch/recurrent/lstm_sweeps.h"

#include <algorithm>

#include "dispatch/movement/copy.h"
#include "kernels/recurrent/lstm_kernels.h"

namespace lanewise {
namespace {

// Holds two states, and for each the sums of its product with R. Even steps read the first state
// and write the second, and odd steps the reverse.
class LstmSweeper {
 public:
  LstmSweeper(Device& device, size_t units, const RecurrentDirection& direction)
      : kernel_(device.kernels().matmul[TypeIndex(ElementType::kFloat32)]),
        finish_gates_(device.kernels().lstm.finish_gates),
        units_(units),
        panel_(PackedWidth(kernel_.lanes(), kernel_.panel_width(), 4 * units)),
        weights_(static_cast<const float*>((*direction.state_weights.floats)[0].data)),
        memory_(static_cast<float*>(direction.memory)),
        scratch_(device),
        sums_(static_cast<float*>(scratch_.Reserve(ElementType::kFloat32, 10 * units))),
        states_(sums_ + 8 * units),
        product_{.a_row_stride = units,
                 .a_depth_stride = 1,
                 .b_depth_stride = panel_,
                 .b_panel_stride = units * panel_,
                 .c_stride = 4 * units,
                 .accumulate = true} {
    std::copy_n(static_cast<const float*>(direction.hidden), units, states_);
    std::fill_n(sums_, 4 * units, 0);
    for (size_t first = 0; first < units; first += kLstmBlock)
      Accumulate(first, EndOf(first), units, 0, 1);
  }

  // Returns the new state. A block's own weights serve two steps too: an even step applies them
  // before and after its gates, while they are in L1.
  const float* Step(size_t done, const float* input_sums) {
    const size_t now = done % 2;
    std::fill_n(sums_ + (1 - now) * 4 * units_, 4 * units_, 0);
    const size_t blocks = DivideUp(units_, kLstmBlock);
    for (size_t i = 0; i < blocks; ++i) {
      const size_t first = (now == 0 ? i : blocks - 1 - i) * kLstmBlock;
      const size_t end = EndOf(first);
      now == 0 ? Accumulate(first, 0, first, 0, 2) : Accumulate(first, end, units_, 0, 2);
      if (now == 0) Accumulate(first, first, end, 0, 1);
      finish_gates_({end - first, input_sums + first, units_, sums_ + 4 * (now * units_ + first),
                     memory_ + first, states_ + (1 - now) * units_ + first});
      if (now == 0) Accumulate(first, first, end, 1, 1);
    }
    return states_ + (1 - now) * units_;
  }

 private:
  size_t EndOf(size_t first) const { return std::min(first + kLstmBlock, units_); }

  // Adds to the sums of the block at `first` the shares of the units from `begin` up to `end`, for
  // `count` states from `state` on.
  void Accumulate(size_t first, size_t begin, size_t end, size_t state, size_t count) {
    if (begin == end) return;
    const size_t column = 4 * first;
    // A panel's width is a power of two, so a block is whole panels or lies within one.
    const size_t in_panel = column & (panel_ - 1);
    product_.rows = count;
    product_.columns = 4 * (EndOf(first) - first);
    product_.depth = end - begin;
    product_.a = states_ + state * units_ + begin;
    product_.b = weights_ + (column - in_panel) * units_ + begin * panel_ + in_panel;
    product_.c = sums_ + state * 4 * units_ + column;
    kernel_.multiply(product_);
  }

  const MatMulKernel& kernel_;
  void (*finish_gates_)(const LstmGates&);
  size_t units_;
  size_t panel_;
  const float* weights_;
  float* memory_;
  Scratch scratch_;
  float* sums_;
  float* states_;
  BlockProduct product_;
};

}  // namespace

Tensor InOrderOfLstmBlocks(Device& device, const Tensor& weights) {
  const Shape& shape = weights.shape();
  const int64_t units = shape[1] / 4;
  Tensor order = device.cache().Allocate(ElementType::kInt64, {shape[1]});
  int64_t* next = order.mutable_values<int64_t>().data();
  constexpr int64_t kBlock = kLstmBlock;
  for (int64_t first = 0; first < units; first += kBlock) {
    for (int64_t gate = 0; gate < 4; ++gate) {
      for (int64_t unit = first; unit < std::min(first + kBlock, units); ++unit)
        *next++ = gate * units + unit;
    }
  }
  Tensor ordered = device.cache().Allocate(weights.type(), shape);
  GatherSlices(device, weights, AxisSplit::Of(shape, 1, 2), order, ordered);
  return ordered;
}

bool SuitsLstmSweeps(const RecurrentLayer& layer, const RecurrentDirection& direction) {
  // A smaller R stays in L1, and a larger one is better shared among threads.
  const PackedMatrices* weights = direction.state_weights.floats;
  return direction.state_weights.is_in_lstm_blocks && weights->type() == ElementType::kFloat32 &&
         layer.batch == 1 && layer.units >= 64 && layer.units <= 768;
}

void RunLstmSweeps(Device& device, const RecurrentLayer& layer, const RecurrentDirection& direction,
                   const float* input_sums) {
  const size_t units = layer.units;
  const size_t length =
      layer.lengths != nullptr ? static_cast<size_t>(*layer.lengths) : layer.steps;
  const auto output_at = [&](size_t step) {
    return static_cast<float*>(direction.outputs) + step * layer.output_step_stride;
  };
  LstmSweeper sweeper(device, units, direction);
  WorkMeter meter;
  for (size_t done = 0; done < length; ++done) {
    const size_t step = direction.is_reversed ? length - 1 - done : done;
    const float* state = sweeper.Step(done, input_sums + step * 4 * units);
    std::copy_n(state, units, output_at(step));
    if (done + 1 == length) std::copy_n(state, units, static_cast<float*>(direction.hidden));
    meter.Add(2 * units * units);
  }
  for (size_t step = length; step < layer.steps; ++step) std::fill_n(output_at(step), units, 0);
}

}  // namespace lanewise
