#include "dispatch/recurrent/recurrent.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "dispatch/elementwise/elementwise.h"
#include "dispatch/recurrent/lstm_sweeps.h"
#include "kernels/recurrent/lstm_kernels.h"

namespace lanewise {
namespace {

// X W + bias, as [steps][batch][gates * units].
Tensor InputSums(Device& device, const RecurrentLayer& layer, const RecurrentDirection& direction) {
  const ElementType type = layer.options.type;
  const size_t size = ElementSize(type);
  const auto [depth, columns] =
      std::pair(direction.input_weights.depth, direction.input_weights.columns);
  Scratch scratch(device);
  void* bias = nullptr;
  if (direction.bias != nullptr) {
    // The states' bias joins the input's, except where a reset gate comes between.
    const size_t joined = layer.options.resets_after_product ? 2 * layer.units : columns;
    bias = std::memcpy(scratch.Reserve(type, columns), direction.bias, columns * size);
    device.kernels().FindElementwise(
        "Add", type)({{bias, AddBytes(direction.bias, columns * size)}, bias, joined});
  }
  const size_t rows = layer.steps * layer.batch;
  Tensor sums =
      device.cache().Allocate(type, {static_cast<int64_t>(rows), static_cast<int64_t>(columns)});
  GateMultiplier(device, type, true)
      .Run(direction.input_weights,
           {rows, layer.inputs, depth, sums.mutable_data(), columns, bias});
  return sums;
}

// Takes some sequences through all steps of one direction.
class Stepper {
 public:
  Stepper(Device& device, const RecurrentLayer& layer, const RecurrentDirection& direction,
          size_t first, size_t count, bool shares)
      : finish_gates_(device.kernels().lstm.finish_gates),
        layer_(layer),
        direction_(direction),
        first_(first),
        count_(count),
        size_(ElementSize(layer.options.type)),
        width_(direction.input_weights.columns),
        multiplier_(device, layer.options.type, shares),
        scratch_(device),
        sums_(scratch_.Reserve(layer.options.type, count * (width_ + layer.units))),
        reset_hidden_(At(sums_, count * width_)) {}

  void Run(const Tensor& input_sums) {
    WorkMeter meter;
    for (size_t done = 0; done < layer_.steps; ++done) {
      const size_t step = direction_.is_reversed ? layer_.steps - 1 - done : done;
      const void* from_input = At(input_sums.data(), (step * layer_.batch + first_) * width_);
      bool any_runs = false;
      for (size_t row = 0; row < count_; ++row) any_runs |= Runs(row, step);
      if (any_runs) MultiplyStates(from_input, done % 2 == 1);
      for (size_t row = 0; row < count_; ++row) {
        if (Runs(row, step)) Update(row, At(from_input, row * width_));
        WriteOutput(row, step);
      }
      meter.Add(count_ * (1000 + 10 * width_));
    }
  }

 private:
  const void* At(const void* data, size_t offset) const { return AddBytes(data, offset * size_); }
  void* At(void* data, size_t offset) const { return AddBytes(data, offset * size_); }
  void* StateOf(void* states, size_t row) const {
    return At(states, (first_ + row) * layer_.state_stride);
  }
  const void* SumOf(size_t row, size_t gate) const {
    return At(sums_, row * width_ + gate * layer_.units);
  }

  bool Runs(size_t row, size_t step) const {
    return layer_.lengths == nullptr || std::cmp_less(step, layer_.lengths[first_ + row]);
  }

  void MultiplyStates(const void* from_input, bool backward) {
    const void* hidden = StateOf(direction_.hidden, 0);
    const auto multiply_gates = [&] {
      multiplier_.Run(direction_.state_weights,
                      {count_, hidden, layer_.state_stride, sums_, width_, nullptr,
                       direction_.cell->is_plain_lstm ? nullptr : from_input},
                      backward);
    };
    if (layer_.options.kind != CellKind::kGru) return multiply_gates();

    const size_t units = layer_.units;
    GateProduct candidate{count_, hidden, layer_.state_stride, At(sums_, 2 * units), width_};
    const std::optional<ElementwiseProgram>& reset = direction_.cell->reset;
    const bool gates_first = reset || !backward;
    if (gates_first) multiply_gates();
    if (reset) {
      for (size_t row = 0; row < count_; ++row)
        RunProgramOnArrays(*reset, {SumOf(row, 1), StateOf(direction_.hidden, row)},
                           {At(reset_hidden_, row * units)}, units);
      candidate.values = reset_hidden_;
      candidate.value_stride = units;
    } else if (direction_.bias != nullptr) {
      candidate.bias = At(direction_.bias, 5 * units);
    }
    multiplier_.Run(direction_.candidate_weights, candidate, backward);
    if (!gates_first) multiply_gates();
  }

  void Update(size_t row, const void* from_input) const {
    const ElementwiseProgram& update = direction_.cell->update;
    const size_t units = layer_.units;
    void* hidden = StateOf(direction_.hidden, row);
    if (layer_.options.kind == CellKind::kRnn)
      return RunProgramOnArrays(update, {SumOf(row, 0)}, {hidden}, units);
    if (layer_.options.kind == CellKind::kGru) {
      return RunProgramOnArrays(
          update, {SumOf(row, 0), SumOf(row, 1), At(from_input, 2 * units), SumOf(row, 2), hidden},
          {hidden}, units);
    }
    void* memory = StateOf(direction_.memory, row);
    if (direction_.cell->is_plain_lstm) {
      const size_t block = direction_.state_weights.is_in_lstm_blocks ? kLstmBlock : units;
      for (size_t first = 0; first < units; first += block) {
        finish_gates_({std::min(block, units - first),
                       static_cast<const float*>(from_input) + first, units,
                       static_cast<const float*>(SumOf(row, 0)) + 4 * first,
                       static_cast<float*>(memory) + first, static_cast<float*>(hidden) + first});
      }
      return;
    }
    // Without peepholes the program reads none, so any array may stand in.
    const void* peepholes = direction_.peepholes != nullptr ? direction_.peepholes : sums_;
    RunProgramOnArrays(update,
                       {SumOf(row, 0), SumOf(row, 1), SumOf(row, 2), SumOf(row, 3), memory,
                        peepholes, At(peepholes, units), At(peepholes, 2 * units)},
                       {hidden, memory}, units);
  }

  void WriteOutput(size_t row, size_t step) const {
    void* output = At(direction_.outputs, step * layer_.output_step_stride +
                                              (first_ + row) * layer_.output_batch_stride);
    const size_t bytes = layer_.units * size_;
    Runs(row, step) ? std::memcpy(output, StateOf(direction_.hidden, row), bytes)
                    : std::memset(output, 0, bytes);
  }

  void (*finish_gates_)(const LstmGates&);
  const RecurrentLayer& layer_;
  const RecurrentDirection& direction_;
  size_t first_;
  size_t count_;
  size_t size_;
  // The number of sums for one sequence: gates times units.
  size_t width_;
  GateMultiplier multiplier_;
  Scratch scratch_;
  void* sums_;
  void* reset_hidden_;
};

}  // namespace

void RunRecurrentLayer(Device& device, const RecurrentLayer& layer) {
  if (layer.steps == 0 || layer.batch == 0 || layer.units == 0) return;
  const std::span directions = layer.directions;
  std::array<Tensor, 2> input_sums;
  for (size_t i = 0; i < directions.size(); ++i)
    input_sums[i] = InputSums(device, layer, directions[i]);

  // Each group reads all the weights, which fewer sequences than this do not repay. Bytes are
  // quantised over the whole batch, so they stay in one group.
  constexpr size_t kLeastGroup = 4;
  const size_t groups = directions[0].state_weights.bytes != nullptr
                            ? 1
                            : std::clamp<size_t>(layer.batch / kLeastGroup, 1,
                                                 DivideUp(device.threads(), directions.size()));
  const size_t tasks = directions.size() * groups;
  const size_t step_work = 2000 + ProductWork(layer.options.type, layer.batch / groups, layer.units,
                                              directions[0].input_weights.columns) /
                                      2;
  const size_t work = Device::Exceeds(layer.steps, step_work, Device::kSliceWork)
                          ? Device::kSliceWork
                          : layer.steps * step_work;
  device.ParallelFor(tasks, work, [&](size_t begin, size_t end) {
    for (size_t task = begin; task < end; ++task) {
      const size_t first = layer.batch * (task % groups) / groups;
      const size_t last = layer.batch * (task % groups + 1) / groups;
      const RecurrentDirection& direction = directions[task / groups];
      const Tensor& sums = input_sums[task / groups];
      SuitsLstmSweeps(layer, direction)
          ? RunLstmSweeps(device, layer, direction, sums.values<float>().data())
          : Stepper(device, layer, direction, first, last - first, tasks == 1).Run(sums);
    }
  });
}

}  // namespace lanewise
