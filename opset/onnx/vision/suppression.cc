// NonMaxSuppression. For each image and class, it takes boxes in order of score, and keeps each
// that overlaps none of those kept so far by more than the threshold.
#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "dispatch/interruption.h"
#include "dispatch/line/radix_sort.h"
#include "kernels/vision/vision_kernels.h"
#include "opset/schema/axes.h"
#include "opset/schema/definition.h"

namespace lanewise {
namespace {

constexpr TypeRelation kSuppression[] = {
    {relations::kSameElementType, Input(0) | Input(1) | Input(3) | Input(4)},
    {relations::kSameElementType, Input(2) | Output(0), kInt64Type},
};

Dims SuppressionShape(const ShapeCall& call) {
  const Dims boxes = RequireDims(call, 0, "boxes", {kUnknownDim, kUnknownDim, 4});
  RequireDims(call, 1, "scores", {boxes[0], kUnknownDim, boxes[1]});
  return {kUnknownDim, 3};
}

// An optional scalar, for which exporters also write an empty tensor.
template <typename T>
std::optional<T> OptionalScalar(const RoutineCall& call, size_t i, std::string_view name) {
  if (!call.has_input(i) || call.input(i).size() == 0) return std::nullopt;
  return RequireOneElement(call.input(i), name).values<T>()[0];
}

struct SuppressionRules {
  bool has_centres;
  // At most the number of boxes.
  size_t most_kept;
  float overlap;
  std::optional<float> least_score;
};

// Works through one list of scores after another, on one thread.
class Suppressor {
 public:
  Suppressor(Device& device, const SuppressionRules& rules, size_t box_count)
      : overlaps_any_(device.kernels().vision.overlaps_any),
        rules_(rules),
        sorter_(device, box_count),
        // The extra line keeps the five arrays in different cache sets.
        stride_(RoundUp(rules.most_kept, kPointUnit) + 16),
        scratch_(device),
        kept_(static_cast<float*>(scratch_.Reserve(ElementType::kFloat32, 5 * stride_))) {
    std::fill_n(kept_, 5 * stride_, 0);
  }

  // Writes the positions of the boxes that it keeps, and returns their number.
  size_t Run(const float* boxes, std::span<const float> scores, int64_t* positions) {
    const float cut = FirstCut(scores);
    const float least = rules_.least_score.value_or(-HUGE_VALF);
    const bool takes_all = !rules_.least_score;
    size_t kept = 0;
    if (cut > least) {
      // Without a threshold, a NaN ranks highest.
      const auto best =
          Ranked(scores, [=](float score) { return takes_all ? !(score <= cut) : score > cut; });
      if (Keep(boxes, best, positions, kept)) return kept;
    }
    const auto rest = Ranked(scores, [=](float score) {
      return (takes_all || score > least) && (!(cut > least) || score <= cut);
    });
    Keep(boxes, rest, positions, kept);
    return kept;
  }

 private:
  // A score, from a sample, that several times as many boxes exceed as may be kept. Those mostly
  // suffice, which spares sorting the rest. It is -infinity if that would spare little.
  float FirstCut(std::span<const float> scores) const {
    constexpr size_t kSample = 256;
    const size_t step = scores.size() / kSample;
    const size_t rank = step < 4 ? kSample : 4 * rules_.most_kept / step + 2;
    if (rank > kSample / 4) return -HUGE_VALF;
    std::array<float, kSample> sample;
    for (size_t i = 0; i < kSample; ++i)
      sample[i] = std::isnan(scores[i * step]) ? -HUGE_VALF : scores[i * step];
    std::ranges::nth_element(sample, &sample[rank], std::greater());
    return sample[rank];
  }

  // The boxes whose scores pass, from the highest down.
  template <class Passes>
  std::span<const KeyedPosition> Ranked(std::span<const float> scores, const Passes& passes) {
    KeyedPosition* candidates = sorter_.items();
    size_t count = 0;
    ForEachWithChecks(scores.size(), [&](size_t i) {
      if (passes(scores[i])) candidates[count++] = {~SortKeyOf(scores[i]), i};
    });
    return sorter_.Sort(count);
  }

  // Adds to the `kept` boxes, and returns whether they are then as many as allowed.
  bool Keep(const float* boxes, std::span<const KeyedPosition> candidates, int64_t* positions,
            size_t& kept) {
    for (const KeyedPosition& candidate : candidates) {
      const std::array<float, 5> box = Corners(boxes + 4 * candidate.position);
      meter_.Add(200 + 4 * kept);
      if (overlaps_any_(box.data(), {kept_, kept, stride_}, rules_.overlap)) continue;
      for (size_t field = 0; field < box.size(); ++field)
        kept_[field * stride_ + kept] = box[field];
      positions[kept] = static_cast<int64_t>(candidate.position);
      if (++kept == rules_.most_kept) return true;
    }
    return false;
  }

  // In the form of Boxes. A box that holds a NaN overlaps nothing.
  std::array<float, 5> Corners(const float* box) const {
    const auto side = [&](size_t axis) -> std::pair<float, float> {
      if (rules_.has_centres) return {box[axis] - box[axis + 2] / 2, box[axis] + box[axis + 2] / 2};
      return std::minmax({box[axis], box[axis + 2]});
    };
    const auto [top, bottom] = side(0);
    const auto [left, right] = side(1);
    const float area = (bottom - top) * (right - left);
    if (std::isnan(area) || std::isunordered(box[0], box[2]) || std::isunordered(box[1], box[3]))
      return {};
    return {top, left, bottom, right, area};
  }

  bool (*overlaps_any_)(const float*, const Boxes&, float);
  const SuppressionRules& rules_;
  RadixSorter sorter_;
  size_t stride_;
  Scratch scratch_;
  float* kept_;
  WorkMeter meter_;
};

Routine PrepareSuppression(NodeSetup& node) {
  return {[has_centres = node.Flag("center_point_box")](const RoutineCall& call) {
    Device& device = call.device();
    SuppressionShape(call);
    const Shape& shape = call.input(1).shape();
    const int64_t most = std::clamp<int64_t>(
        OptionalScalar<int64_t>(call, 2, "max_output_boxes_per_class").value_or(0), 0, shape[2]);
    const SuppressionRules rules{has_centres, static_cast<size_t>(most),
                                 OptionalScalar<float>(call, 3, "iou_threshold").value_or(0),
                                 OptionalScalar<float>(call, 4, "score_threshold")};
    if (!(rules.overlap >= 0 && rules.overlap <= 1))
      FailArgument("'iou_threshold' is ", rules.overlap, ", but must be from 0 to 1");
    const int64_t lists = most == 0 ? 0 : shape[0] * shape[1];
    const auto boxes = static_cast<size_t>(shape[2]);
    // For each list of scores: how many boxes it keeps, and then their positions.
    Tensor table = device.cache().Allocate(ElementType::kInt64, {lists, 1 + most});
    const auto row_of = [rows = table.mutable_values<int64_t>().data(), &rules](size_t list) {
      return rows + list * (1 + rules.most_kept);
    };
    device.ParallelFor(static_cast<size_t>(lists), 30 * boxes, [&](size_t begin, size_t end) {
      Suppressor suppressor(device, rules, boxes);
      for (size_t list = begin; list < end; ++list) {
        const float* own =
            call.input(0).values<float>().data() + list / static_cast<size_t>(shape[1]) * boxes * 4;
        *row_of(list) = static_cast<int64_t>(suppressor.Run(
            own, call.input(1).values<float>().subspan(list * boxes, boxes), row_of(list) + 1));
      }
    });
    int64_t total = 0;
    for (int64_t list = 0; list < lists; ++list) total += *row_of(static_cast<size_t>(list));
    int64_t* next =
        call.Output(0, ElementType::kInt64, Shape{total, 3}).mutable_values<int64_t>().data();
    for (int64_t list = 0; list < lists; ++list) {
      const int64_t* row = row_of(static_cast<size_t>(list));
      for (int64_t i = 1; i <= *row; ++i)
        next = std::ranges::copy(std::array{list / shape[1], list % shape[1], row[i]}, next).out;
    }
  }};
}

}  // namespace

OperatorList SuppressionOperators() {
  return {
      {{"NonMaxSuppression", kFloat32Type, kSuppression, {2, 5}},
       kPure.ShapedBy(kAllInputs),
       Infer<SuppressionShape>,
       PrepareSuppression},
  };
}

}  // namespace lanewise
