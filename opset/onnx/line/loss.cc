// NegativeLogLikelihoodLoss, and SoftmaxCrossEntropyLoss, which takes a LogSoftmax first. Both take
// (scores [N, C, ...], labels [N, ...], weights [C]), and sum in float64.
#include <optional>

#include "dispatch/elementwise/conversion.h"
#include "dispatch/interruption.h"
#include "dispatch/line/lines.h"
#include "opset/schema/axes.h"
#include "opset/schema/definition.h"

namespace lanewise {
namespace {

constexpr TypeRelation kLoss[] = {
    {relations::kSameElementType, Input(0) | Input(2) | kAllOutputs},
    {relations::kSameElementType, Input(1), kIndexTypes},
};

class Loss {
 public:
  explicit Loss(NodeSetup& node)
      : total_(static_cast<Total>(node.Choice("reduction", {"mean", "sum", "none"}))),
        round_(node.kernels(), ElementType::kFloat64, node.input_type(0)) {
    if (node.Has("ignore_index")) ignored_ = node.Int("ignore_index", 0);
  }

  void operator()(const ShapeCall& call, std::span<PartialShape> outputs) const {
    std::ranges::fill(outputs, call.dims(0));
    outputs[0] = LossDims(call);
  }

  Dims LossDims(const ShapeCall& call) const {
    const Dims scores = call.dims(0);
    if (scores.rank() < 2)
      FailArgument("the scores need a batch and a class axis, but are ", scores);
    const Dims labels = RequireDims(call, 1, "labels", Dims{scores[0]}.append(scores.from(2)));
    if (call.has_input(2)) RequireDims(call, 2, "weights", {scores[1]});
    return total_ == Total::kNone ? labels : Dims();
  }

  void Run(const RoutineCall& call, const Tensor& log_probabilities) const {
    Device& device = call.device();
    const Tensor values =
        ConvertedTo(device, log_probabilities, ComputeType(log_probabilities.type()));
    round_.Into(device, call.Output(0, call.input(0).type(), LossDims(call)), [&](Tensor& losses) {
      values.type() == ElementType::kFloat32 ? Pick<float>(call, values, losses)
                                             : Pick<double>(call, values, losses);
    });
  }

 private:
  enum class Total : uint8_t { kMean, kSum, kNone };

  template <typename T>
  void Pick(const RoutineCall& call, const Tensor& log_probabilities, Tensor& output) const {
    const AxisSplit split = AxisSplit::Of(log_probabilities.shape(), 1, 2);
    const IntList labels(call.input(1));
    const Tensor weight_list =
        call.has_input(2) ? ConvertedTo(call.device(), call.input(2), ElementType::kFloat64)
                          : Tensor();
    const auto* weights = static_cast<const double*>(weight_list.data());
    const T* sample = log_probabilities.values<T>().data();
    double* losses = output.mutable_values<double>().data();
    double sum = 0;
    double weight_sum = 0;
    size_t place = 0;
    ForEachWithChecks(labels.size(), [&](size_t i) {
      const int64_t label = labels[i];
      double loss = 0;
      if (label != ignored_) {
        if (static_cast<size_t>(label) >= split.length)
          FailArgument("the label ", label, " is out of range for ", split.length, " classes");
        const double weight = weights != nullptr ? weights[label] : 1;
        loss = -weight * sample[static_cast<size_t>(label) * split.inner + place];
        weight_sum += weight;
      }
      total_ == Total::kNone ? losses[i] = loss : sum += loss;
      if (++place != split.inner) return;
      place = 0;
      sample += split.length * split.inner;
    });
    if (total_ != Total::kNone) *losses = total_ == Total::kMean ? sum / weight_sum : sum;
  }

  Total total_;
  std::optional<int64_t> ignored_;
  Converter round_;
};

Routine PrepareNegativeLogLikelihood(NodeSetup& node) {
  return {[loss = Loss(node)](const RoutineCall& call) { loss.Run(call, call.input(0)); }};
}

Routine PrepareSoftmaxCrossEntropy(NodeSetup& node) {
  return {[loss = Loss(node)](const RoutineCall& call) {
    Device& device = call.device();
    const Tensor& scores = call.input(0);
    loss.LossDims(call);
    const ElementType type = ComputeType(scores.type());
    const bool is_output = call.output_count() > 1 && type == scores.type();
    Tensor logs = is_output ? call.Output(1, type, scores.shape())
                            : device.cache().Allocate(type, scores.shape());
    MapLines(device, device.kernels().normalize.log_softmax, type, {}, scores,
             AxisSplit::Of(scores.shape(), 1, 2), logs);
    loss.Run(call, logs);
    if (call.output_count() > 1 && !is_output)
      call.Forward(1, ConvertedTo(device, logs, scores.type()));
  }};
}

}  // namespace

OperatorList LossOperators() {
  return {
      {{"NegativeLogLikelihoodLoss", kFloatTypes, kLoss, {2, 3}},
       kPure,
       InferEach<Loss>,
       PrepareNegativeLogLikelihood},
      {{"SoftmaxCrossEntropyLoss", kFloatTypes, kLoss, {2, 3}, kOneOrTwo},
       kPure.With(&Traits::optional_outputs),
       InferEach<Loss>,
       PrepareSoftmaxCrossEntropy},
  };
}

}  // namespace lanewise
