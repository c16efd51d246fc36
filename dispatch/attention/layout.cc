#include "dispatch/attention/layout.h"

#include <numeric>

namespace lanewise {

HeadMatrices::HeadMatrices(ElementType type, const void* data, const View& view,
                           const Shape& grouping)
    : type_(type), rank_(0) {
  const size_t rank = grouping.rank();
  const Strides strides = view.StridesWithin(grouping, view.shape.rank());
  first_ = {data, static_cast<size_t>(strides[rank - 2]), static_cast<size_t>(strides[rank - 1])};
  for (size_t axis = rank - 2; axis-- > 0;) {
    const Axis outer{static_cast<size_t>(grouping[axis]), static_cast<size_t>(strides[axis])};
    if (outer.count == 1) continue;
    if (rank_ != 0 && outer.stride == axes_[rank_ - 1].count * axes_[rank_ - 1].stride) {
      axes_[rank_ - 1].count *= outer.count;
    } else {
      axes_[rank_++] = outer;
    }
  }
}

AttentionLayout::AttentionLayout(const Device& device, const Attention& problem,
                                 const View& result_view, void* output)
    : attention(problem),
      wide(ComputeType(problem.q.type)),
      wide_size(ElementSize(wide)),
      lanes(device.kernels().matmul[TypeIndex(wide)].lanes()),
      q(problem.q.type, problem.q.data, problem.q.view, problem.q.view.shape),
      k(problem.k.type, problem.k.data, problem.k.view, problem.q.view.shape),
      v(problem.v.type, problem.v.data, problem.v.view, result_view.shape),
      result(problem.q.type, output, result_view, result_view.shape) {
  for (size_t i = 0; i < problem.other_count; ++i) {
    const auto& [tensor, scores] = problem.others[i];
    others[i] = {tensor->type(), tensor->data(), View(tensor->shape()), scores};
  }
  const Shape& shape = problem.q.view.shape;
  heads = static_cast<size_t>(shape.Product(0, shape.rank() - 2));
  heads_per_sequence = heads / std::max<size_t>(problem.sequences.size(), 1);
  heads_per_group = std::gcd(std::gcd(k.sharing(), v.sharing()), heads_per_sequence);
  groups = heads / heads_per_group;
  queries = static_cast<size_t>(shape[shape.rank() - 2]);
  keys = static_cast<size_t>(problem.k.view.shape.back());
  depth = static_cast<size_t>(shape.back());
  width = static_cast<size_t>(result_view.shape.back());
  totals_stride = RoundUp(kWeightSums + RoundUp(width, lanes), std::max(kWeightSums, lanes));
}

KeyRange AttentionLayout::SeenBy(const Attention::Sequence& sequence, size_t query,
                                 size_t count) const {
  const int64_t position = sequence.position + static_cast<int64_t>(query);
  const auto clamped = [&](int64_t key) {
    return static_cast<size_t>(std::clamp<int64_t>(key, 0, sequence.keys));
  };
  return {clamped(position - attention.before),
          clamped(position + static_cast<int64_t>(count) + attention.after)};
}

size_t AttentionLayout::MostKeysSeen() const {
  size_t most = 0;
  for (size_t head = 0; head < heads; head += heads_per_sequence)
    most = std::max(most, SeenByHead(head).size());
  return most;
}

}  // namespace lanewise
