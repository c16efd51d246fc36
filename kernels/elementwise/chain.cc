// The interpreter that chain_kernel.h describes.
#include <array>
#include <iterator>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/elementwise/chain.cc"
#include "kernels/foreach_target_but_sse4.h"

#include "kernels/elementwise/affine_rows-inl.h"
#include "kernels/elementwise/chain_kernel.h"
#include "kernels/elementwise/gates-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {
namespace {

constexpr size_t kTileVectors = 8;
using D = CappedTag<float, kChainTile / kTileVectors>;
using V = Vec<D>;

// Banks need 32 registers. With 16, the tiles would be too short to pay for the jumps.
#define LANEWISE_HAS_BANKS (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3)

// How far ahead the arrays are prefetched.
constexpr size_t kLeadBytes = 1024;

// Each step jumps straight to the code of the next, which predicts better than one switch would.
// NOLINTNEXTLINE(bugprone-macro-parentheses): a statement takes none
#define LANEWISE_SKIP(steps) goto* kCode[static_cast<size_t>((next += (steps))->op)]

// The operations from kAdd to kXor, in the order of ChainOp.
#define LANEWISE_BINARY_OPS(X, place, b_vectors)                   \
  X(add_##place, b_vectors, Add(a, b))                             \
  X(sub_##place, b_vectors, Sub(a, b))                             \
  X(mul_##place, b_vectors, Mul(a, b))                             \
  X(load_##place, b_vectors, b)                                    \
  X(sub_from_##place, b_vectors, Sub(b, a))                        \
  X(div_##place, b_vectors, Div(a, b))                             \
  X(div_into_##place, b_vectors, Div(b, a))                        \
  X(max_##place, b_vectors, Maximum(a, b))                         \
  X(min_##place, b_vectors, Minimum(a, b))                         \
  X(less_##place, b_vectors, VecFromMask(d, Lt(a, b)))             \
  X(less_or_equal_##place, b_vectors, VecFromMask(d, Le(a, b)))    \
  X(greater_##place, b_vectors, VecFromMask(d, Gt(a, b)))          \
  X(greater_or_equal_##place, b_vectors, VecFromMask(d, Ge(a, b))) \
  X(equal_##place, b_vectors, VecFromMask(d, Eq(a, b)))            \
  X(and_##place, b_vectors, And(a, b))                             \
  X(or_##place, b_vectors, Or(a, b))                               \
  X(xor_##place, b_vectors, Xor(a, b))

#define LANEWISE_ADDRESS(label, ...) &&label,

// The addresses of the operations from kAdd to kWhere, with `b` in one place.
#define LANEWISE_ADDRESSES(place) LANEWISE_BINARY_OPS(LANEWISE_ADDRESS, place, )(&&where_##place)

// The vectors of the step's operand in memory, as a pack.
#define LANEWISE_OPERAND LoadU(d, operand + kVector * lanes)

// The code of a step that sets each vector `a` of the accumulator to `result`.
#define LANEWISE_STEP(label, b_vectors, result)                        \
  label: {                                                             \
    [[maybe_unused]] const float* operand = floats(0);                 \
    const auto apply = [&]([[maybe_unused]] V a, [[maybe_unused]] V b) \
                           LANEWISE_INLINE_LAMBDA { return result; };  \
    ((accumulator = apply(accumulator, b_vectors)), ...);              \
    LANEWISE_SKIP(1);                                                  \
  }

// The code of the operations from kAdd to kWhere, with `b` in one place.
#define LANEWISE_READING_STEPS(place, b_vectors)                       \
  LANEWISE_BINARY_OPS(LANEWISE_STEP, place, b_vectors)                 \
  where_##place : {                                                    \
    [[maybe_unused]] const float* operand = floats(0);                 \
    with_next_operand([&](auto... c) LANEWISE_INLINE_LAMBDA {          \
      ((accumulator = IfVecThenElse(accumulator, b_vectors, c)), ...); \
    });                                                                \
    LANEWISE_SKIP(2);                                                  \
  }

// The code of all operations on one bank.
#define LANEWISE_BANK_STEPS(bank)                                   \
  LANEWISE_READING_STEPS(bank, (bank)[kVector])                     \
  store_##bank : (((bank)[kVector] = accumulator), ...);            \
  LANEWISE_SKIP(1);                                                 \
  exchange_##bank : (std::swap(accumulator, (bank)[kVector]), ...); \
  LANEWISE_SKIP(1);                                                 \
  fill_##bank : {                                                   \
    const float* operand = floats(0);                               \
    (((bank)[kVector] = LANEWISE_OPERAND), ...);                    \
    LANEWISE_SKIP(1);                                               \
  }

// The code of a step that applies the functor F. F needs the banks' registers, so they are saved
// around it. Left to itself, GCC would keep a bank in memory throughout.
#define LANEWISE_GATE_STEP(label, F)                                                              \
  label: {                                                                                        \
    V saved[][kTileVectors] = {{first_bank[kVector]...}, {second_bank[kVector]...}};              \
    asm volatile("" : "+m"(saved));                                                               \
    std::array results =                                                                          \
        MapByHalves<F>(std::array{accumulator...}, std::make_index_sequence<kTileVectors / 2>()); \
    ((accumulator = results[kVector]), ...);                                                      \
    asm volatile("" : "+m"(saved));                                                               \
    ((first_bank[kVector] = saved[0][kVector], second_bank[kVector] = saved[1][kVector]), ...);   \
    LANEWISE_SKIP(1);                                                                             \
  }

// Applies a functor to a tile. A bundle of the whole tile would spill. The halves and the result
// are not declared const, since GCC would then keep them in memory.
template <class F, class Tile, size_t... kVector>
HWY_INLINE Tile MapByHalves(const Tile& tile, std::index_sequence<kVector...>) {
  constexpr size_t kHalf = sizeof...(kVector);
  const F functor{};
  const auto map = [&](const auto& function) LANEWISE_INLINE_LAMBDA {
    using Half = lockstep::Bundle<typename Tile::value_type, kHalf>;
    const lockstep::BundleTag<D, kHalf> d;
    Half low = function(d, Half{{tile[kVector]...}});
    Half high = function(d, Half{{tile[kHalf + kVector]...}});
    return Tile{low.members[kVector]..., high.members[kVector]...};
  };
  if constexpr (F::kHasRareLanes) {
    auto usual = functor.IsUsual(D(), tile[0]);
    HWY_UNROLL(8)
    for (const auto& vector : tile) usual = And(usual, functor.IsUsual(D(), vector));
    if (HWY_UNLIKELY(!AllTrue(D(), usual))) return map(AnythingOf<const F>{functor});
  }
  return map(functor);
}

// The accumulator is a pack of parameters because SVE's vectors cannot form an array.
template <size_t... kVector>
HWY_NOINLINE void Interpret(const Chain& chain, std::index_sequence<kVector...>,
                            Repeated<V, kVector>... accumulator) {
  // In the order of ChainOp.
  static constexpr const void* kCode[] = {
      nullptr,
      &&neg,
      &&abs,
      &&relu,
      &&sqrt,
      &&invert,
      &&bool_to_float,
#if LANEWISE_HAS_BANKS
      &&sigmoid,
      &&tanh,
#else
      nullptr,         nullptr,
#endif
      &&load_bools,
      &&store_bools,
      &&store_result,
      &&fetch,
      &&end,
      LANEWISE_ADDRESSES(memory),
      &&store_memory,
      nullptr,
      nullptr,
      LANEWISE_ADDRESSES(repeated),
      nullptr,
      nullptr,
      nullptr,
#if LANEWISE_HAS_BANKS
      LANEWISE_ADDRESSES(first_bank),
      &&store_first_bank,
      &&exchange_first_bank,
      &&fill_first_bank,
      LANEWISE_ADDRESSES(second_bank),
      &&store_second_bank,
      &&exchange_second_bank,
      &&fill_second_bank,
#endif
  };
  static_assert(
      std::size(kCode) ==
      1 + static_cast<size_t>(At(ChainOp::kFill, LANEWISE_HAS_BANKS ? ChainPlace::kSecondBank
                                                                    : ChainPlace::kRepeated)));

  const D d;
  const RebindToSigned<D> di;
  const Rebind<uint8_t, D> d8;
  const size_t lanes = Lanes(d);
  const size_t tile = sizeof...(kVector) * lanes;
  const size_t last = chain.count - tile;
  size_t first = 0;
  bool streams = HWY_ARCH_X86 && chain.streams;
  const ChainStep* const start = chain.steps;
  const ChainStep* next = start;
  const auto floats = [&](size_t i) LANEWISE_INLINE_LAMBDA {
    return static_cast<float*>(next[i].operand.data) + (first & next[i].operand.moves);
  };
  const auto bools = [&]() LANEWISE_INLINE_LAMBDA {
    return static_cast<uint8_t*>(next->operand.data) + (first & next->operand.moves);
  };
#if LANEWISE_HAS_BANKS
  V first_bank[] = {accumulator...};
  V second_bank[] = {accumulator...};
#endif
  const auto with_next_operand = [&](const auto& use) LANEWISE_INLINE_LAMBDA {
#if LANEWISE_HAS_BANKS
    if (next[1].op == At(ChainOp::kLoad, ChainPlace::kFirstBank))
      return use(first_bank[kVector]...);
    if (next[1].op == At(ChainOp::kLoad, ChainPlace::kSecondBank))
      return use(second_bank[kVector]...);
#endif
    const float* operand = floats(1);
    use(LANEWISE_OPERAND...);
  };
  goto begin;

  LANEWISE_READING_STEPS(memory, LANEWISE_OPERAND)
  LANEWISE_READING_STEPS(repeated, Set(d, *static_cast<const float*>(next->operand.data)))
#if LANEWISE_HAS_BANKS
  LANEWISE_BANK_STEPS(first_bank)
  LANEWISE_BANK_STEPS(second_bank)
  LANEWISE_GATE_STEP(sigmoid, SigmoidOp)
  LANEWISE_GATE_STEP(tanh, TanhOp)
#endif
  LANEWISE_STEP(neg, accumulator, Neg(a))
  LANEWISE_STEP(abs, accumulator, Abs(a))
  LANEWISE_STEP(relu, accumulator, IfThenZeroElse(Le(a, Zero(d)), a))
  LANEWISE_STEP(sqrt, accumulator, Sqrt(a))
  LANEWISE_STEP(invert, accumulator, BitCast(d, Not(BitCast(di, a))))
  LANEWISE_STEP(bool_to_float, accumulator, And(a, Splat(d, 1)))

load_bools: {
  const uint8_t* from = bools();
  ((accumulator = BitCast(d, Neg(PromoteTo(di, LoadU(d8, from + kVector * lanes))))), ...);
  LANEWISE_SKIP(1);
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
store_memory: {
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

#undef LANEWISE_GATE_STEP
#undef LANEWISE_BANK_STEPS
#undef LANEWISE_READING_STEPS
#undef LANEWISE_STEP
#undef LANEWISE_OPERAND
#undef LANEWISE_ADDRESSES
#undef LANEWISE_ADDRESS
#undef LANEWISE_BINARY_OPS
#undef LANEWISE_SKIP
#undef LANEWISE_HAS_BANKS

template <size_t... kVector>
HWY_INLINE void InterpretFromZero(const Chain& chain, std::index_sequence<kVector...> vectors) {
  Interpret(chain, vectors, (static_cast<void>(kVector), Zero(D()))...);
}

void RunChain(const Chain& chain) {
  InterpretFromZero(chain, std::make_index_sequence<kTileVectors>());
}

void FillTile(uint32_t word, void* tile) {
  const RebindToUnsigned<D> d;
  for (size_t i = 0; i < kTileVectors; ++i)
    StoreU(Set(d, word), d, static_cast<uint32_t*>(tile) + i * Lanes(d));
}

}  // namespace

constinit const ChainKernel kChainKernel = {kHasAvx512, RunChain, FillTile, RunAffineRows};

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
