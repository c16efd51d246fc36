#include "dispatch/attention/token_heads.h"

#include <algorithm>

#include "dispatch/movement/copy.h"

namespace lanewise {
namespace {

// As [batch, groups, heads of a group, tokens, size], or with the last two swapped.
View GroupedView(const TokenHeads& x, int64_t groups, bool transposed = false) {
  const int64_t members = x.heads / groups;
  View view(transposed ? Shape{x.batch, groups, members, x.size, x.tokens}
                       : Shape{x.batch, groups, members, x.tokens, x.size});
  view.strides = {x.batch_stride, members * x.head_stride, x.head_stride,
                  transposed ? 1 : x.token_stride, transposed ? x.token_stride : 1};
  return view;
}

}  // namespace

TokenHeads TokenHeads::OfHeads(const Tensor& tensor) {
  const auto dims = tensor.shape().dims().last(4);
  // The strides of an empty tensor are never used, and could overflow.
  const int64_t size = tensor.size() == 0 ? 0 : dims[3];
  return {tensor.type(), const_cast<void*>(tensor.data()), dims[0],        dims[1], dims[2],
          dims[3],       size * dims[2] * dims[1],         size * dims[2], size};
}

TokenHeads TokenHeads::OfTokens(const Tensor& tensor, int64_t heads, int64_t size, int64_t column) {
  const Shape& shape = tensor.shape();
  const int64_t row = tensor.size() == 0 ? 0 : shape.Product(2, shape.rank());
  return TokenHeads{tensor.type(),
                    const_cast<void*>(tensor.data()),
                    shape[0],
                    heads,
                    shape[1],
                    size,
                    shape[1] * row,
                    size,
                    row}
      .Shifted(row == 0 ? 0 : column);
}

void CopyHeads(Device& device, const TokenHeads& from, const TokenHeads& to) {
  if (from.empty()) return;
  // Threads share a cache's copy by heads, as they do the attention that reads it next. The work
  // is overrated on purpose, since that attention would otherwise fetch them from another core.
  const size_t size = ElementSize(from.type);
  const size_t work = static_cast<size_t>(from.batch * from.tokens * from.size) * size * 3 / 2;
  device.ParallelFor(static_cast<size_t>(from.heads), work, [&](size_t begin, size_t end) {
    CopyNest(size)
        .Axis(from.batch, from.batch_stride, to.batch_stride)
        .Axis(static_cast<int64_t>(end - begin), from.head_stride, to.head_stride)
        .Axis(from.tokens, from.token_stride, to.token_stride)
        .Axis(from.size, 1, 1)
        .Run(device, from.Shifted(static_cast<int64_t>(begin) * from.head_stride).data,
             to.Shifted(static_cast<int64_t>(begin) * to.head_stride).data);
  });
}

void AppendToCache(Device& device, const TokenHeads& past, const TokenHeads& fresh,
                   int64_t position, const TokenHeads& present) {
  if (past.data != present.data) CopyHeads(device, past, present);
  CopyHeads(device, fresh, present.Shifted(position * present.token_stride));
}

TokenHeads MakeRoomInCache(Device& device, const TokenHeads& past, const TokenHeads& present,
                           int64_t position, int64_t count) {
  if (past.data != present.data || past.tokens != present.tokens) {
    CopyHeads(device, past, present);
    const int64_t filled = std::max(past.tokens, position + count);
    const TokenHeads rest = present.Part(0, filled, present.tokens - filled);
    constexpr uint64_t kZero = 0;
    if (!rest.empty()) {
      CopyNest(ElementSize(rest.type))
          .Axis(rest.heads, 0, rest.head_stride)
          .Axis(rest.tokens, 0, rest.token_stride)
          .Axis(rest.size, 0, 1)
          .Run(device, &kZero, rest.data);
    }
  }
  return present.Part(0, position, count);
}

Attention GroupedAttention(const TokenHeads& q, const TokenHeads& k, const TokenHeads& v) {
  return {.q = {q.type, q.data, GroupedView(q, k.heads)},
          .k = {k.type, k.data, GroupedView(k, k.heads, true)},
          .v = {v.type, v.data, GroupedView(v, k.heads)}};
}

void Attend(Device& device, const Attention& attention, const TokenHeads& result) {
  Attend(device, attention, GroupedView(result, attention.k.view.shape[1]), result.data);
}

}  // namespace lanewise
