// Activation functions.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/elementwise/activation.cc"
#include "kernels/foreach_target_but_sse4.h"

#include "kernels/elementwise/gates-inl.h"
#include "kernels/elementwise/map-inl.h"
#include "kernels/math/gaussian-inl.h"
#include "kernels/math/log-inl.h"
#include "kernels/math/sigmoid-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {
namespace {

struct ReluOp : Functor {
  static constexpr std::string_view kName = "Relu";
  static constexpr bool kConvertsFloat16 = true;
  // Unlike a bare Max, this keeps NaN and turns -0 into +0.
  template <class D, class V>
  V operator()(D d, V x) const {
    x = InRegister(x);
    return IfThenZeroElse(Le(x, Zero(d)), x);
  }
};

struct LeakyReluOp : Functor {
  static constexpr std::string_view kName = "LeakyRelu";
  template <class D, class V>
  V operator()(D d, V x) const {
    return IfThenElse(Lt(x, Zero(d)), Mul(x, Splat(d, parameters[0])), x);
  }
};

struct PReluOp : Functor {
  static constexpr std::string_view kName = "PRelu";
  template <class D, class V>
  V operator()(D d, V x, V slope) const {
    x = InRegister(x);
    return IfThenElse(Lt(x, Zero(d)), Mul(x, slope), x);
  }
};

struct ThresholdedReluOp : Functor {
  static constexpr std::string_view kName = "ThresholdedRelu";
  template <class D, class V>
  V operator()(D d, V x) const {
    return IfThenElseZero(Gt(x, Splat(d, parameters[0])), x);
  }
};

struct ShrinkOp : Functor {
  static constexpr std::string_view kName = "ShrinkFloat";
  template <class D, class V>
  V operator()(D d, V x) const {
    const V bias = Splat(d, parameters[0]);
    const V lambda = Splat(d, parameters[1]);
    return IfThenElse(Lt(x, Neg(lambda)), Add(x, bias),
                      IfThenElseZero(Gt(x, lambda), Sub(x, bias)));
  }
};

struct HardSigmoidOp : Functor {
  static constexpr std::string_view kName = "HardSigmoid";
  template <class D, class V>
  V operator()(D d, V x) const {
    const V line = MulAdd(x, Splat(d, parameters[0]), Splat(d, parameters[1]));
    return AtMost(AtLeast(line, Zero(d)), Splat(d, 1));
  }
};

struct HardSwishOp : Functor {
  static constexpr std::string_view kName = "HardSwish";
  // x + 3 is exact where it cancels, which x / 6 + 1/2 is not.
  template <class D, class V>
  V operator()(D d, V x) const {
    x = AtLeast(x, Splat(d, -3));
    return Mul(x, AtMost(Mul(Add(x, Splat(d, 3)), Splat(d, 1.0 / 6)), Splat(d, 1)));
  }
};

struct SoftsignOp : Functor {
  static constexpr std::string_view kName = "Softsign";
  template <class D, class V>
  V operator()(D d, V x) const {
    const V a = AtMost(Abs(x), Splat(d, 0x1p60));
    return CopySign(Div(a, Add(a, Splat(d, 1))), x);
  }
};

// scale (e^x - 1) where x is negative, else `otherwise`.
template <class D, class V>
HWY_INLINE V ExponentialBelowZero(D d, V x, V scale, V otherwise) {
  return IfThenElse(Lt(x, Zero(d)), Mul(scale, Expm1Bounded(d, Max(x, Neg(ExpSaturation(d))))),
                    otherwise);
}

struct EluOp : Functor {
  static constexpr std::string_view kName = "Elu";
  template <class D, class V>
  V operator()(D d, V x) const {
    return ExponentialBelowZero(d, x, Splat(d, parameters[0]), x);
  }
};

struct SeluOp : Functor {
  static constexpr std::string_view kName = "Selu";
  template <class D, class V>
  V operator()(D d, V x) const {
    const V gamma = Splat(d, parameters[1]);
    return ExponentialBelowZero(d, x, Mul(gamma, Splat(d, parameters[0])), Mul(gamma, x));
  }
};

struct CeluOp : Functor {
  static constexpr std::string_view kName = "Celu";
  template <class D, class V>
  V operator()(D d, V x) const {
    const V alpha = Splat(d, parameters[0]);
    const V t = AtLeast(Div(x, alpha), Neg(ExpSaturation(d)));
    V grown = Expm1Bounded(d, t);
    if (parameters[0] < 0) grown = IfThenElse(Gt(t, ExpSaturation(d)), Exp(d, t), grown);
    return IfThenElse(Lt(x, Zero(d)), Mul(alpha, grown), x);
  }
};

// x sigmoid(Op::Argument(x)).
template <class Op>
struct SelfGatedFunctor : LeanFunctor {
  template <class D, class V>
  HWY_INLINE auto IsUsual(D d, V x) const {
    return HasNormalExp(d, Op::Argument(d, x, parameters));
  }
  template <class D, class V>
  HWY_INLINE V operator()(D d, V x) const {
    return TimesSigmoidOfModerate(d, x, Op::Argument(d, x, parameters));
  }
  template <class D, class V>
  HWY_INLINE V Anything(D d, V x) const {
    return IfThenElse(IsUsual(d, x), (*this)(d, x),
                      TimesSigmoid(d, x, Op::Argument(d, x, parameters)));
  }
};

struct SwishOp : SelfGatedFunctor<SwishOp> {
  static constexpr std::string_view kName = "Swish";
  static constexpr bool kConvertsFloat16 = true;
  template <class D, class V>
  static V Argument(D d, V x, Parameters alpha) {
    return Mul(x, Splat(d, alpha[0]));
  }
};

struct SoftplusOp : LongFunctor {
  static constexpr std::string_view kName = "Softplus";
  template <class D, class V>
  V operator()(D d, V x) const {
    const V e = ExpOfNonPositive(d, Or(x, SignBit(d)));
    // For a tiny e, the logarithm of 1 + e is e. Its powers would be subnormal, which is slow.
    const V f = AtLeast(e, Splat(d, 0x1p-26f, 0x1p-55));
    if constexpr (kIsFloat32<D>) {
      const V ratio = MulAdd(Polynomial(d, f, kLog1pOfFraction), f, Splat(d, 1));
      return MulAdd(e, ratio, AtLeast(x, Zero(d)));
    } else {
      return Add(AtLeast(x, Zero(d)), AtMost(Log1p(d, f, Zero(d)), e));
    }
  }
};

struct MishOp : LongFunctor {
  static constexpr std::string_view kName = "Mish";
  // With e = e^x and s = e^2 + 2e + 2, Mish is x (1 - 2 / s), or for negative x better
  // x e (1 - (e^2 + e) / s). The fraction is then a correction, whose error counts for little.
  template <class D, class V>
  V operator()(D d, V x) const {
    const V two = Splat(d, 2);
    const V bounded = AtMost(AtLeast(x, TailUnderflow(d)), ExpSaturation(d));
    V shifted = x;
    const V q = Expm1Reduced(d, ReduceByLn2(d, bounded, shifted));
    const V scale = Pow2FromShifted(d, AtLeast(shifted, ExponentShift(d, -60)));
    const V e = MulAdd(scale, q, scale);
    const V e_squared_and_e = MulAdd(e, e, e);
    const auto negative = Lt(x, Splat(d, 0.25));
    const V fraction =
        Div(IfThenElse(negative, e_squared_and_e, two), Add(e_squared_and_e, Add(e, two)));
    const V lead = IfThenElse(negative, MulAdd(bounded, q, bounded), bounded);
    const V result = TimesPow2(d, NegMulAdd(lead, fraction, lead),
                               IfThenElseZero(negative, Sub(shifted, ExponentShift(d))));
    return IfThenElse(Gt(x, ExpSaturation(d)), x, CopySign(result, x));
  }
};

struct GeluOp : LongFunctor {
  static constexpr std::string_view kName = "Gelu";
  static constexpr bool kConvertsFloat16 = true;
  template <class D, class V>
  HWY_INLINE V operator()(D d, V x) const {
    return Gelu(d, x);
  }
};

struct GeluTanhOp : SelfGatedFunctor<GeluTanhOp> {
  static constexpr std::string_view kName = "GeluTanh";
  template <class D, class V>
  static V Argument(D d, V x, Parameters) {
    return GeluTanhArgument(d, x);
  }
};

}  // namespace

constinit const ElementwiseFamily kActivationFamily =
    kEntries<ReluOp, LeakyReluOp, PReluOp, ThresholdedReluOp, ShrinkOp, HardSigmoidOp, HardSwishOp,
             SoftsignOp, EluOp, SeluOp, CeluOp, SigmoidOp, SwishOp, SoftplusOp, MishOp, GeluOp,
             GeluTanhOp>;

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
