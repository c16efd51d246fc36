// The driver of linear attention. Each head has a state S of key_width x value_width, which every
// token changes and then reads:
//
//   D = exp(decay) S
//   S = D + key (beta (value - D' key))'     or D + key value' without a beta
//   output = scale query' S
//
// where ' transposes. All of it is computed in float32, and the state is rounded only where it is
// handed out. Heads are shared among the threads.
//
// Terms:
//   head   a state, and the value that feeds it. Neighbouring heads may share a key and a query, or
//          else a head may be read by several neighbouring queries.
//   span   the tokens whose operands are converted together
//   strip  some columns of a state, which stay in L1 for a whole span
//
// The caller checks the shapes, and allocates the results. Tensors hold float32 or a 16-bit float,
// and those of the states have one type. `present` may be the memory of `past`; nothing else may
// overlap.
#ifndef LANEWISE_DISPATCH_ATTENTION_LINEAR_ATTENTION_H_
#define LANEWISE_DISPATCH_ATTENTION_LINEAR_ATTENTION_H_

#include "dispatch/device.h"
#include "lanewise/tensor.h"

namespace lanewise {

struct LinearAttention {
  size_t heads;
  size_t key_heads;
  size_t query_heads;
  // Both are positive.
  size_t key_width;
  size_t value_width;
  float scale;

  // These are [batch][token][their heads][their width].
  const Tensor& query;
  const Tensor& key;
  const Tensor& value;
  // Null, or [batch][token][heads][1 or key_width].
  const Tensor* decay;
  // Null, or [batch][token][1 or heads].
  const Tensor* beta;
  // [batch][heads][key_width][value_width], or null for zeros.
  const Tensor* past;

  // [batch][token][the more of heads and query_heads][value_width]
  Tensor& output;
  Tensor& present;
  // Null, or the state after each token: [batch][token][heads][key_width][value_width].
  Tensor* states;
};

void AttendLinearly(Device& device, const LinearAttention& attention);

}  // namespace lanewise

#endif  // LANEWISE_DISPATCH_ATTENTION_LINEAR_ATTENTION_H_
