#ifndef LANEWISE_RUNTIME_EXEC_EXECUTABLE_H_
#define LANEWISE_RUNTIME_EXEC_EXECUTABLE_H_

#include <array>
#include <atomic>
#include <memory>
#include <span>
#include <vector>

#include "runtime/exec/frame.h"
#include "runtime/exec/plan.h"

namespace lanewise {

// A plan that checks its callers' tensors, and that any number of them may run at once.
class Executable {
 public:
  Executable(Model model, std::shared_ptr<Device> device,
             std::span<const CustomOperator> custom_operators);
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;
  ~Executable();

  const Plan& plan() const { return plan_; }
  Device& device() const { return *device_; }

  // These four behave as Session's methods of the same names.
  void Run(std::span<const Tensor> inputs, std::span<Tensor> outputs,
           const RunOptions* options) const;
  std::vector<Tensor> Run(const NamedTensors& inputs, const RunOptions* options = nullptr) const;
  void RunValues(std::span<const AnyValue> inputs, std::span<AnyValue> outputs,
                 const RunOptions& options) const;
  void Trim() const;

 private:
  void RunChecked(std::span<const Tensor> inputs, std::span<Tensor> outputs,
                  const RunOptions* options, Frame::OtherValues others) const;
  std::unique_ptr<Frame> TakeFrame() const;
  void KeepFrame(std::unique_ptr<Frame> frame) const;

  std::shared_ptr<Device> device_;
  Plan plan_;
  // Null if all inputs and outputs are tensors.
  const ValueInfo* first_other_value_;
  // Frames kept for the next runs. They are guarded by no lock, which a fork during another
  // thread's run could leave held.
  mutable std::array<std::atomic<Frame*>, 32> idle_frames_{};
};

}  // namespace lanewise

#endif  // LANEWISE_RUNTIME_EXEC_EXECUTABLE_H_
