// Arithmetic that is exact, wrapping, or rounded once.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/elementwise/arithmetic.cc"
#include <hwy/foreach_target.h>

#include "kernels/elementwise/map-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {
namespace {

struct AddOp : WrappingFunctor {
  static constexpr std::string_view kName = "Add";
  static constexpr bool kConvertsFloat16 = true;
  template <class D, class V>
  V operator()(D, V a, V b) const {
    return Add(a, b);
  }
};

struct SubOp : WrappingFunctor {
  static constexpr std::string_view kName = "Sub";
  static constexpr bool kConvertsFloat16 = true;
  template <class D, class V>
  V operator()(D, V a, V b) const {
    return Sub(a, b);
  }
};

struct MulOp : WrappingFunctor {
  static constexpr std::string_view kName = "Mul";
  static constexpr bool kConvertsFloat16 = true;
  template <class D, class V>
  V operator()(D, V a, V b) const {
    return Mul(a, b);
  }
};

struct NegOp : Functor {
  static constexpr std::string_view kName = "Neg";
  template <class D, class V>
  V operator()(D, V x) const {
    return Neg(x);
  }
};

struct AbsOp : Functor {
  static constexpr std::string_view kName = "Abs";
  template <class D, class V>
  V operator()(D, V x) const {
    if constexpr (hwy::IsUnsigned<TFromD<D>>()) {
      return x;
    } else {
      return Abs(x);
    }
  }
};

struct SqrtOp : Functor {
  static constexpr std::string_view kName = "Sqrt";
  template <class D, class V>
  V operator()(D, V x) const {
    return Sqrt(x);
  }
};

struct ReciprocalOp : Functor {
  static constexpr std::string_view kName = "Reciprocal";
  template <class D, class V>
  V operator()(D d, V x) const {
    return Div(Splat(d, 1), x);
  }
};

// Where rounding is emulated, a zero result can lose its sign.
template <class V>
HWY_INLINE V SignedLike(V x, V rounded) {
  return HWY_TARGET == HWY_SSE2 ? CopySign(rounded, x) : rounded;
}

struct FloorOp : Functor {
  static constexpr std::string_view kName = "Floor";
  template <class D, class V>
  V operator()(D, V x) const {
    return SignedLike(x, Floor(x));
  }
};

struct CeilOp : Functor {
  static constexpr std::string_view kName = "Ceil";
  template <class D, class V>
  V operator()(D, V x) const {
    return SignedLike(x, Ceil(x));
  }
};

struct RoundOp : Functor {
  static constexpr std::string_view kName = "Round";
  template <class D, class V>
  V operator()(D, V x) const {
    return SignedLike(x, Round(x));
  }
};

struct SignOp : Functor {
  static constexpr std::string_view kName = "Sign";
  template <class D, class V>
  V operator()(D d, V x) const {
    if constexpr (FloatVector<V>) {
      return IfThenZeroElse(Eq(x, Zero(d)), IfThenElse(IsNaN(x), x, CopySign(Set(d, 1), x)));
    } else if constexpr (hwy::IsSigned<TFromD<D>>()) {
      return Max(Min(x, Set(d, 1)), Set(d, -1));
    } else {
      return Min(x, Set(d, 1));
    }
  }
};

struct MaxOp : Functor {
  static constexpr std::string_view kName = "Max";
  template <class D, class V>
  V operator()(D, V a, V b) const {
    return Maximum(a, b);
  }
};

struct MinOp : Functor {
  static constexpr std::string_view kName = "Min";
  template <class D, class V>
  V operator()(D, V a, V b) const {
    return Minimum(a, b);
  }
};

struct ClampOp : Functor {
  static constexpr std::string_view kName = "Clamp";
  template <class D, class V>
  V operator()(D, V x, V low, V high) const {
    return Minimum(Maximum(x, low), high);
  }
};

struct CopyOp : BitsFunctor {
  static constexpr std::string_view kName = "Copy";
  template <class D, class V>
  V operator()(D, V x) const {
    return x;
  }
};

}  // namespace

constinit const ElementwiseFamily kArithmeticFamily =
    kEntries<AddOp, SubOp, MulOp, NegOp, AbsOp, SqrtOp, ReciprocalOp, FloorOp, CeilOp, RoundOp,
             SignOp, MaxOp, MinOp, ClampOp, CopyOp>;

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
