// Arithmetic that is exact, wrapping, or rounded once.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/arithmetic.cc"
#include <hwy/foreach_target.h>

#include "kernels/map-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {
namespace {

struct AddOp : WrappingFunctor {
  static constexpr std::string_view kName = "Add";
  template <class D, class V>
  V operator()(D, V a, V b) const {
    return Add(a, b);
  }
};

struct SubOp : WrappingFunctor {
  static constexpr std::string_view kName = "Sub";
  template <class D, class V>
  V operator()(D, V a, V b) const {
    return Sub(a, b);
  }
};

struct MulOp : WrappingFunctor {
  static constexpr std::string_view kName = "Mul";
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

struct CopyOp : BitsFunctor {
  static constexpr std::string_view kName = "Copy";
  template <class D, class V>
  V operator()(D, V x) const {
    return x;
  }
};

}  // namespace

constinit const ElementwiseFamily kArithmeticFamily =
    kEntries<AddOp, SubOp, MulOp, NegOp, AbsOp, SqrtOp, CopyOp>;

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
