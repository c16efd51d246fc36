#ifndef LANEWISE_RUNTIME_EXEC_FRAME_H_
#define LANEWISE_RUNTIME_EXEC_FRAME_H_

#include <optional>
#include <span>
#include <vector>

#include "core/any_value_internals.h"
#include "lanewise/run_options.h"
#include "runtime/exec/plan.h"
#include "runtime/exec/shape_cache.h"

namespace lanewise {

// The state of one run of a plan: a slot for each value. It is reused from run to run, but after
// an exception it must be discarded.
class Frame final : private SubgraphRunner, private OutputSource {
 public:
  Frame(const Plan& plan, Device& device);
  Frame(const Frame&) = delete;
  Frame& operator=(const Frame&) = delete;
  ~Frame() = default;

  // The inputs and outputs whose kind is not kTensor, at their positions among all.
  struct OtherValues {
    std::span<const AnyValue> inputs;
    std::span<AnyValue> outputs;
  };

  // Runs the main graph on inputs that fit its signature, as Session::Run describes. `options` is
  // null, or those of this thread's Interruption. `allocate` may be null.
  void Run(std::span<const Tensor> inputs, std::span<Tensor> outputs, const RunOptions* options,
           const OutputAllocator* allocate, OtherValues others);

 private:
  void RunSubgraph(size_t graph, std::span<AnyValue> inputs, std::span<AnyValue> outputs) override;
  void Provide(Tensor& slot, ElementType type, const Shape& shape) override;
  // The shape that a viewing step will give a value, unless that is not known yet.
  std::optional<Shape> ShapeAfter(const Step& view, ElementType type, const Shape& shape);

  Tensor& TensorIn(ValueId slot) { return AnyValueInternals::TensorOf(slots_[slot]); }
  void RunSteps(size_t graph);
  void RunWatched(const Step& step, size_t number, const RoutineCall& call,
                  std::span<Tensor* const> outputs) const;
  void Release(std::span<const ValueId> values);
  Tensor Copy(const Tensor& tensor);
  // These give the caller a result that shares memory with nothing else.
  Tensor Detach(const Tensor& result);
  AnyValue DetachValue(const AnyValue& value);
  // Returns whether any of the caller's outputs overlaps an input that it cannot update in place.
  bool BindOutputs(std::span<Tensor> outputs);

  const Plan& plan_;
  Device& device_;
  BufferCache::Spares spares_{device_.cache()};
  std::vector<AnyValue> slots_;
  ShapeCache shape_cache_{plan_};
  // For the current run: whether the shape cache had its input shapes, and its options.
  bool knows_shapes_ = false;
  const RunOptions* options_ = nullptr;
  // The host's allocator for the current run, and the outputs that it fills.
  const OutputAllocator* allocate_ = nullptr;
  std::span<Tensor> outputs_;
  // For each graph, the slots of all its steps, one step after another.
  std::vector<std::vector<const Tensor*>> step_inputs_;
  std::vector<std::vector<Tensor*>> step_outputs_;
};

}  // namespace lanewise

#endif  // LANEWISE_RUNTIME_EXEC_FRAME_H_
