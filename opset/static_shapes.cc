#include "opset/static_shapes.h"

#include <algorithm>
#include <optional>

#include "core/fail.h"
#include "lanewise/value_info.h"
#include "opset/schema/axes.h"

namespace lanewise {
namespace {

[[noreturn]] void Refuse(const PartialShape& a, const PartialShape& b, std::string_view why) {
  const auto text = [](const PartialShape& shape) {
    std::vector<std::string> words;
    for (const int64_t dim : shape) words.push_back(dim == kUnknownDim ? "?" : Text(dim));
    return Text("[", JoinWords(words, ", "), "]");
  };
  FailModel("the shapes ", text(a), " and ", text(b), " ", why);
}

bool Differ(int64_t a, int64_t b) { return a != b && a != kUnknownDim && b != kUnknownDim; }

// Of all but the last `skipped` dimensions of each.
PartialShape BroadcastLeading(const PartialShape& a, const PartialShape& b, size_t skipped) {
  PartialShape result(std::max({a.size(), b.size(), skipped}) - skipped, 1);
  for (const PartialShape* operand : {&a, &b}) {
    for (size_t back = skipped; back < operand->size(); ++back) {
      const int64_t dim = (*operand)[operand->size() - 1 - back];
      int64_t& common = result[result.size() - 1 - (back - skipped)];
      if (dim == 1) continue;
      if (common != 1 && Differ(common, dim)) Refuse(a, b, "do not broadcast");
      if (common == 1 || dim != kUnknownDim) common = dim;
    }
  }
  return result;
}

}  // namespace

PartialShape Unify(const PartialShape& a, const PartialShape& b) {
  if (a.size() != b.size()) Refuse(a, b, "must be the same");
  PartialShape result = a;
  for (size_t axis = 0; axis < a.size(); ++axis) {
    if (Differ(a[axis], b[axis])) Refuse(a, b, "must be the same");
    result[axis] = std::max(a[axis], b[axis]);
  }
  return result;
}

PartialShape BroadcastPartial(const PartialShape& a, const PartialShape& b) {
  return BroadcastLeading(a, b, 0);
}

PartialShape MatMulPartial(const PartialShape& a, const PartialShape& b) {
  if (a.empty() || b.empty()) Refuse(a, b, "cannot be multiplied: neither may be a scalar");
  if (Differ(a.back(), b[b.size() > 1 ? b.size() - 2 : 0])) {
    Refuse(a, b, "cannot be multiplied: the inner dimensions differ");
  }
  PartialShape result = BroadcastLeading(a, b, 2);
  if (a.size() > 1) result.push_back(a[a.size() - 2]);
  if (b.size() > 1) result.push_back(b.back());
  return result;
}

PartialShape ReducePartial(const PartialShape& shape, const std::vector<int64_t>& axes,
                           bool keep_dims) {
  const AxisMask named = NamedAxes(IntList(axes), shape.size());
  PartialShape result;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const bool reduced = axes.empty() || HasAxis(named, axis);
    if (!reduced || keep_dims) result.push_back(reduced ? 1 : shape[axis]);
  }
  return result;
}

}  // namespace lanewise
