// The interpreter that chain_kernel.h describes.
#include <iterator>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/elementwise/chain.cc"
#include "kernels/foreach_target_but_sse4.h"

#include "kernels/elementwise/chain_kernel.h"
#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {
namespace {

constexpr size_t kTileVectors = 8;
constexpr size_t kMostTileVectors =
    kHasAvx512 ? kLongChainTile / kChainTile * kTileVectors : kTileVectors;
using D = CappedTag<float, kChainTile / kTileVectors>;
using V = Vec<D>;

// How far ahead the arrays are prefetched.
constexpr size_t kLeadBytes = 1024;

// Each step jumps straight to the code of the next, which predicts better than one switch would.
// NOLINTNEXTLINE(bugprone-macro-parentheses): a statement takes none
#define LANEWISE_SKIP(steps) goto* kCode[static_cast<size_t>((next += (steps))->op)]

// Sets each vector `a` of the accumulator to `result`, in which `at` is that vector's position.
#define LANEWISE_APPLY(result)                                               \
  {                                                                          \
    const auto apply = [&]([[maybe_unused]] V a, [[maybe_unused]] size_t at) \
                           LANEWISE_INLINE_LAMBDA { return result; };        \
    ((accumulator = apply(accumulator, kVector * lanes)), ...);              \
  }

// The code of a step. In `result`, b(at) is the operand's vector.
#define LANEWISE_STEP(label, result)                                                               \
  label: {                                                                                         \
    const float* operand = floats(0);                                                              \
    [[maybe_unused]] const auto b = [&](size_t at)                                                 \
                                        LANEWISE_INLINE_LAMBDA { return LoadU(d, operand + at); }; \
    LANEWISE_APPLY(result)                                                                         \
    LANEWISE_SKIP(1);                                                                              \
  }

// Half of a pair, for the step so far ahead. Loads limit the speed, so one that repeats is made
// once.
#define LANEWISE_HALF(Operation, ahead)                                 \
  if (const float* operand = floats(ahead);                             \
      operands[next[ahead].operand].moves == ChainOperand::kRepeated) { \
    const V b = Load(d, operand);                                       \
    ((accumulator = Operation(accumulator, b)), ...);                   \
  } else {                                                              \
    LANEWISE_APPLY(Operation(a, LoadU(d, operand + at)))                \
  }

// A step that can start a pair, and those pairs.
#define LANEWISE_PAIRS(label, Operation)                                            \
  label:                                                                            \
  LANEWISE_HALF(Operation, 0) LANEWISE_SKIP(1);                                     \
  label##_add : LANEWISE_HALF(Operation, 0) LANEWISE_HALF(Add, 1) LANEWISE_SKIP(2); \
  label##_sub : LANEWISE_HALF(Operation, 0) LANEWISE_HALF(Sub, 1) LANEWISE_SKIP(2); \
  label##_mul : LANEWISE_HALF(Operation, 0) LANEWISE_HALF(Mul, 1) LANEWISE_SKIP(2);

HWY_INLINE V Replace(V, V b) { return b; }

// Computes the elements from `first` to `limit`.
template <size_t... kVector>
HWY_NOINLINE void Interpret(const Chain& chain, size_t first, size_t limit,
                            std::index_sequence<kVector...>, Repeated<V, kVector>... accumulator) {
  // In the order of ChainOp.
  static constexpr const void* kCode[] = {nullptr,         &&add,
                                          &&sub,           &&mul,
                                          &&load,          &&sub_from,
                                          &&div,           &&div_into,
                                          &&max,           &&min,
                                          &&less,          &&less_or_equal,
                                          &&greater,       &&greater_or_equal,
                                          &&equal,         &&both,
                                          &&either,        &&one_of,
                                          &&where,         &&neg,
                                          &&abs,           &&relu,
                                          &&sqrt,          &&invert,
                                          &&bool_to_float, &&load_bools,
                                          &&store_bools,   &&store,
                                          &&store_result,  &&fetch,
                                          &&end,           &&add_add,
                                          &&add_sub,       &&add_mul,
                                          &&sub_add,       &&sub_sub,
                                          &&sub_mul,       &&mul_add,
                                          &&mul_sub,       &&mul_mul,
                                          &&load_add,      &&load_sub,
                                          &&load_mul};
  static_assert(std::size(kCode) == static_cast<size_t>(PairOf(ChainOp::kLoad, ChainOp::kMul)) + 1);

  const D d;
  const RebindToSigned<D> di;
  const Rebind<uint8_t, D> d8;
  const size_t lanes = Lanes(d);
  const size_t tile = sizeof...(kVector) * lanes;
  const size_t last = limit - tile;
  const ChainOperand* const operands = chain.operands;
  bool streams = HWY_ARCH_X86 && chain.streams;
  const ChainStep* start = chain.steps;
  while (!chain.streams && start->op == ChainOp::kFetch) ++start;
  const ChainStep* next = start;
  const auto floats = [&](size_t i) LANEWISE_INLINE_LAMBDA {
    const ChainOperand& operand = operands[next[i].operand];
    return static_cast<float*>(operand.data) + (first & operand.moves);
  };
  const auto bools = [&]() LANEWISE_INLINE_LAMBDA {
    const ChainOperand& operand = operands[next->operand];
    return static_cast<uint8_t*>(operand.data) + (first & operand.moves);
  };
  goto begin;

  LANEWISE_STEP(sub_from, Sub(b(at), a))
  LANEWISE_STEP(div, Div(a, b(at)))
  LANEWISE_STEP(div_into, Div(b(at), a))
  LANEWISE_STEP(max, Maximum(a, b(at)))
  LANEWISE_STEP(min, Minimum(a, b(at)))
  LANEWISE_STEP(less, VecFromMask(d, Lt(a, b(at))))
  LANEWISE_STEP(less_or_equal, VecFromMask(d, Le(a, b(at))))
  LANEWISE_STEP(greater, VecFromMask(d, Gt(a, b(at))))
  LANEWISE_STEP(greater_or_equal, VecFromMask(d, Ge(a, b(at))))
  LANEWISE_STEP(equal, VecFromMask(d, Eq(a, b(at))))
  LANEWISE_STEP(both, And(a, b(at)))
  LANEWISE_STEP(either, Or(a, b(at)))
  LANEWISE_STEP(one_of, Xor(a, b(at)))
  LANEWISE_STEP(neg, Neg(a))
  LANEWISE_STEP(abs, Abs(a))
  LANEWISE_STEP(relu, IfThenZeroElse(Le(a, Zero(d)), a))
  LANEWISE_STEP(sqrt, Sqrt(a))
  LANEWISE_STEP(invert, BitCast(d, Not(BitCast(di, a))))
  LANEWISE_STEP(bool_to_float, And(a, Splat(d, 1)))
  LANEWISE_STEP(load_bools, BitCast(d, Neg(PromoteTo(di, LoadU(d8, bools() + at)))))
  LANEWISE_PAIRS(load, Replace)
  LANEWISE_PAIRS(add, Add)
  LANEWISE_PAIRS(sub, Sub)
  LANEWISE_PAIRS(mul, Mul)

where: {
  const float* if_true = floats(0);
  const float* if_false = floats(1);
  LANEWISE_APPLY(IfVecThenElse(a, LoadU(d, if_true + at), LoadU(d, if_false + at)))
  LANEWISE_SKIP(2);
}
store_bools: {
  uint8_t* to = bools();
  (StoreU(BoolsFromMask(d, MaskFromVec(accumulator)), d8, to + kVector * lanes), ...);
  LANEWISE_SKIP(1);
}
store_result:
  if (streams) {
    float* to = floats(0);
    (Stream(accumulator, d, to + kVector * lanes), ...);
    LANEWISE_SKIP(1);
  }
store: {
  float* to = floats(0);
  (StoreU(accumulator, d, to + kVector * lanes), ...);
  LANEWISE_SKIP(1);
}
fetch: {
  const uintptr_t ahead = reinterpret_cast<uintptr_t>(floats(0)) + kLeadBytes;
  ((kVector * lanes % 16 == 0 ? Fetch<3>(ahead + kVector * lanes * sizeof(float)) : void()), ...);
  LANEWISE_SKIP(1);
}
end:
  if (first == last) return;
  first += tile;
begin:
  if (first > last) {
    first = last;
    streams = false;
  }
  next = start;
  LANEWISE_SKIP(0);
}

#undef LANEWISE_PAIRS
#undef LANEWISE_SKIP
#undef LANEWISE_HALF
#undef LANEWISE_STEP
#undef LANEWISE_APPLY

template <size_t... kVector>
HWY_INLINE void InterpretFromZero(const Chain& chain, size_t first, size_t limit,
                                  std::index_sequence<kVector...> vectors) {
  if (first != limit)
    Interpret(chain, first, limit, vectors, (static_cast<void>(kVector), Zero(D()))...);
}

void RunChain(const Chain& chain) {
  size_t done = 0;
  if constexpr (kHasAvx512) {
    done = chain.count - chain.count % kLongChainTile;
    InterpretFromZero(chain, 0, done, std::make_index_sequence<kMostTileVectors>());
  }
  InterpretFromZero(chain, done, chain.count, std::make_index_sequence<kTileVectors>());
}

void FillTile(uint32_t word, void* tile) {
  const RebindToUnsigned<D> d;
  HWY_UNROLL(16)
  for (size_t i = 0; i < kMostTileVectors; ++i)
    StoreU(Set(d, word), d, static_cast<uint32_t*>(tile) + i * Lanes(d));
}

void RunAffineRows(const AffineRows& given) {
  // A copy cannot alias what is stored.
  const AffineRows p = given;
  const CappedTag<float, AffineRows::kLeastColumns> d;
  const size_t lanes = Lanes(d);
  const size_t last = p.columns - lanes;
  for (size_t row = 0; row < p.rows; ++row) {
    const float* x = p.x.data + row * p.x.step;
    float* y = p.y + row * p.columns;
    const auto subtrahend = Set(d, p.terms[0].data[row * p.terms[0].step]);
    const auto factor = Set(d, p.terms[1].data[row * p.terms[1].step]);
    const auto addend = Set(d, p.terms[2].data[row * p.terms[2].step]);
    const auto at = [&](size_t i) LANEWISE_INLINE_LAMBDA {
      return Add(Mul(Sub(LoadU(d, x + i), subtrahend), factor), addend);
    };
    // The last vector may overlap the others, so it is read before they are overwritten.
    const auto end = at(last);
    size_t i = 0;
    for (; i + lanes < last; i += 2 * lanes) {
      const auto first = at(i);
      const auto second = at(i + lanes);
      StoreU(first, d, y + i);
      StoreU(second, d, y + i + lanes);
    }
    if (i < last) StoreU(at(i), d, y + i);
    StoreU(end, d, y + last);
  }
}

}  // namespace

constinit const ChainKernel kChainKernel = {RunChain, FillTile, RunAffineRows};

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
