#ifndef LANEWISE_DISPATCH_ATTENTION_TOKEN_HEADS_H_
#define LANEWISE_DISPATCH_ATTENTION_TOKEN_HEADS_H_

#include "core/memory.h"
#include "dispatch/attention/attention.h"

namespace lanewise {

// The queries, keys or values of a batch, seen as [batch, heads, tokens, size] wherever they lie.
// The `size` elements of one token in one head adjoin. Strides count elements.
struct TokenHeads {
  // A tensor whose last four axes are [batch, heads, tokens, size], or the first such part of it.
  static TokenHeads OfHeads(const Tensor& tensor);
  // Part of each row of a tensor of [batch, tokens, any]: `heads` times `size` columns from
  // `column` on.
  static TokenHeads OfTokens(const Tensor& tensor, int64_t heads, int64_t size, int64_t column = 0);

  // The same, so many elements further on.
  TokenHeads Shifted(int64_t elements) const {
    TokenHeads shifted = *this;
    shifted.data = AddBytes(data, static_cast<size_t>(elements) * ElementSize(type));
    return shifted;
  }
  // `count` tokens from `first` on, of one member of the batch.
  TokenHeads Part(int64_t member, int64_t first, int64_t count) const {
    TokenHeads part = Shifted(member * batch_stride + first * token_stride);
    part.batch = 1;
    part.tokens = count;
    return part;
  }
  TokenHeads Member(int64_t member) const { return Part(member, 0, tokens); }
  Shape shape() const { return {batch, heads, tokens, size}; }
  bool empty() const { return batch == 0 || heads == 0 || tokens == 0 || size == 0; }

  ElementType type;
  // Only a destination is written through it.
  void* data;
  int64_t batch;
  int64_t heads;
  int64_t tokens;
  int64_t size;
  int64_t batch_stride;
  int64_t head_stride;
  int64_t token_stride;
};

// The two have one type and one shape, and do not overlap.
void CopyHeads(Device& device, const TokenHeads& from, const TokenHeads& to);

// Fills `present` with the tokens of `past`, unless it is that very memory, and then puts `fresh`
// at `position`. They have one batch, one number of heads and one size, and both fit in `present`.
void AppendToCache(Device& device, const TokenHeads& past, const TokenHeads& fresh,
                   int64_t position, const TokenHeads& present);

// Readies one member's cache for `count` new tokens at `position`, and returns their place. Unless
// `present` is the very memory of `past`, it gets the past's tokens, and zeros after the new ones.
// `position` is within the past or just after it, and everything fits in the present.
TokenHeads MakeRoomInCache(Device& device, const TokenHeads& past, const TokenHeads& present,
                           int64_t position, int64_t count);

// The attention of these, in which each head of `k` and `v` serves a group of q's.
Attention GroupedAttention(const TokenHeads& q, const TokenHeads& k, const TokenHeads& v);
void Attend(Device& device, const Attention& attention, const TokenHeads& result);

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_ATTENTION_TOKEN_HEADS_H_
