// An epilogue is clamp(result + bias + residual) and then an activation, fused into the operator
// that makes the result. Whether an addend can serve as a bias or a residual depends on its shape
// in each run. What the driver cannot take is applied in a second pass.
#ifndef LANEWISE_OPSET_SCHEMA_EPILOGUE_H_
#define LANEWISE_OPSET_SCHEMA_EPILOGUE_H_

#include <array>
#include <tuple>

#include "core/lazy.h"
#include "dispatch/elementwise/elementwise.h"
#include "dispatch/product/matmul.h"
#include "opset/schema/node_setup.h"
#include "opset/schema/routine.h"

namespace lanewise {

class FusedEpilogue {
 public:
  // How much of an epilogue the operator's driver can apply in this run.
  enum class Room : uint8_t { kNone, kAllButBias, kAll };

  explicit FusedEpilogue(const NodeSetup& node);

  // Calls produce(result, epilogue) for a result of `shape`, and makes output 0 of that. For kAll,
  // the last axis of `shape` is the one that a bias runs along.
  template <class Produce>
  void Run(const RoutineCall& call, const Shape& shape, Room room, const Produce& produce) const {
    Epilogue epilogue;
    Tensor wide_bias;
    const size_t taken = addends_.empty() ? 0 : TakeAddends(call, shape, room, wide_bias, epilogue);
    if (taken == addends_.size() &&
        (room != Room::kNone || (addends_.empty() && !clamp_ && !activation_))) {
      TakeRest(epilogue);
      return produce(call.Output(0, type_, shape), epilogue);
    }
    Tensor& output = call.Output(0, type_, BroadcastWithAddends(call, shape));
    Tensor result = output.shape() == shape ? output : call.device().cache().Allocate(type_, shape);
    produce(result, epilogue);
    RunSecondPass(call, taken, result, output);
  }

  // All of the epilogue, for a float32 result of `shape`. Absent if some needs a second pass.
  std::optional<Epilogue> Whole(const RoutineCall& call, const Shape& shape, Room room) const;

 private:
  void TakeRest(Epilogue& epilogue) const;
  // Returns how many of the addends it has put into `epilogue`.
  size_t TakeAddends(const RoutineCall& call, const Shape& shape, Room room, Tensor& wide_bias,
                     Epilogue& epilogue) const;
  Shape BroadcastWithAddends(const RoutineCall& call, const Shape& shape) const;
  ElementwiseProgram BuildSecondPass(const KernelTable& kernels, size_t taken) const;
  void RunSecondPass(const RoutineCall& call, size_t taken, const Tensor& result,
                     Tensor& output) const;

  ElementType type_;
  bool channels_last_;
  std::vector<size_t> addends_;
  std::optional<std::pair<double, double>> clamp_;
  std::shared_ptr<const ElementwiseProgram> activation_;
  Converter widen_;
  // For each count of addends that the driver took, the program for all that remains.
  std::array<Lazy<ElementwiseProgram>, Fusion::kMostAddends + 1> second_passes_;
};

}  // namespace lanewise

#endif  // LANEWISE_OPSET_SCHEMA_EPILOGUE_H_
