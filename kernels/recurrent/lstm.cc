// An LSTM's gates. lstm_kernels.h defines them.
#include <cstddef>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/recurrent/lstm.cc"
#include "kernels/foreach_target_but_sse4.h"

#include "kernels/math/sigmoid-inl.h"
#include "kernels/recurrent/lstm_kernels.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {
namespace {

// Finishes the units from `first` on: one vector for each of kVector, or else a part of one. A step
// waits for these, so their long chains of dependent instructions are interleaved.
template <size_t... kVector>
HWY_INLINE void FinishUnits(const LstmGates& g, size_t first) {
  const ScalableTag<float> d;
  constexpr bool kPartial = sizeof...(kVector) == 1;
  const auto load = [&](const float* from, size_t vector) LANEWISE_INLINE_LAMBDA {
    return kPartial ? LoadPartial(d, Zero(d), from + first, g.units - first)
                    : LoadU(d, from + first + vector * Lanes(d));
  };
  const auto store = [&](Vec<decltype(d)> v, float* to, size_t vector) LANEWISE_INLINE_LAMBDA {
    kPartial ? StorePartial(v, d, to + first, g.units - first)
             : StoreU(v, d, to + first + vector * Lanes(d));
  };
  const auto sum = [&](size_t gate, size_t vector) LANEWISE_INLINE_LAMBDA {
    return Add(load(g.input_shares + gate * g.input_gate_stride, vector),
               load(g.state_shares + gate * g.units, vector));
  };
  const auto gate = [&](size_t index, size_t vector) LANEWISE_INLINE_LAMBDA {
    return SigmoidBounded(d, AtLeast(sum(index, vector), ExpUnderflow(d)));
  };
  const auto finish = [&](Repeated<Vec<decltype(d)>, kVector>... memory) LANEWISE_INLINE_LAMBDA {
    [&](Repeated<Vec<decltype(d)>, kVector>... hidden) LANEWISE_INLINE_LAMBDA {
      (store(memory, g.memory, kVector), ...);
      (store(hidden, g.hidden, kVector), ...);
    }(Mul(gate(1, kVector), Tanh(d, memory))...);
  };
  finish(Add(Mul(gate(2, kVector), load(g.memory, kVector)),
             Mul(gate(0, kVector), Tanh(d, sum(3, kVector))))...);
}

void FinishGates(const LstmGates& given) {
  const LstmGates gates = given;
  const size_t lanes = Lanes(ScalableTag<float>());
  size_t first = 0;
  for (; HWY_NATIVE_FMA && first + 2 * lanes <= gates.units; first += 2 * lanes)
    FinishUnits<0, 1>(gates, first);
  for (; first < gates.units; first += lanes) FinishUnits<0>(gates, first);
}

}  // namespace

constinit const LstmKernels kLstmKernels = {FinishGates};

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
