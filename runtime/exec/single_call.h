// Runs what an Operator has prepared, on the caller's tensors or views.
#ifndef LANEWISE_RUNTIME_EXEC_SINGLE_CALL_H_
#define LANEWISE_RUNTIME_EXEC_SINGLE_CALL_H_

#include <memory>
#include <span>
#include <vector>

#include "lanewise/strided_view.h"
#include "runtime/exec/executable.h"

namespace lanewise {

// Callers have checked the types of the inputs. Each `allocate` may be null.
class SingleCall {
 public:
  // For a routine that takes just the inputs of a run.
  SingleCall(std::shared_ptr<Device> device, Routine routine, size_t input_count);
  // Plans the model. A plan of one step is then called as a routine is, so that it can take views.
  SingleCall(std::shared_ptr<Device> device, Model model);

  Device& device() const { return *device_; }

  // These behave as Operator's Run and RunStrided.
  void Run(std::span<const Tensor* const> inputs, std::span<Tensor> outputs,
           const OutputAllocator* allocate) const;
  // If `strided_outputs` is empty, `outputs` are dense. Otherwise it has a view for each output,
  // and `outputs` hold just the type, shape and address of those views.
  void RunStrided(std::span<const StridedView> inputs, std::span<Tensor> outputs,
                  std::span<const StridedView> strided_outputs,
                  const OutputAllocator* allocate) const;

 private:
  // Where an input of the routine comes from. Neither is set for one that it does not read.
  struct Source {
    static constexpr size_t kNotPassed = SIZE_MAX;

    size_t position = kNotPassed;
    const Tensor* constant = nullptr;
  };

  bool MayWriteDirectly(std::span<const Tensor* const> inputs,
                        std::span<const Tensor> outputs) const;
  // Runs on inputs that no output overlaps harmfully. The strides are by position in the run.
  void RunRoutine(std::span<const Tensor* const> inputs, std::span<Tensor> outputs,
                  const OutputAllocator* allocate, const OperandStrides* strides) const;
  void RunElementwise(const RoutineCall& call) const;
  bool TakesStrides(size_t position) const;

  std::shared_ptr<Device> device_;
  std::unique_ptr<const Executable> executable_;
  // Empty if calls go through `executable_` instead.
  Routine routine_;
  std::vector<Source> sources_;
};

}  // namespace lanewise

#endif  // LANEWISE_RUNTIME_EXEC_SINGLE_CALL_H_
