// Operators that test elements, and Where.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/elementwise/comparison.cc"
#include <hwy/foreach_target.h>

#include "kernels/elementwise/convert-inl.h"
#include "kernels/elementwise/map-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {
namespace {

struct EqualOp : WrappingFunctor {
  static constexpr std::string_view kName = "Equal";
  template <class D, class V>
  auto operator()(D d, V a, V b) const {
    return BoolsFromMask(d, Eq(a, b));
  }
};

struct GreaterOp : Functor {
  static constexpr std::string_view kName = "Greater";
  template <class D, class V>
  auto operator()(D d, V a, V b) const {
    return BoolsFromMask(d, Gt(a, b));
  }
};

struct GreaterOrEqualOp : Functor {
  static constexpr std::string_view kName = "GreaterOrEqual";
  template <class D, class V>
  auto operator()(D d, V a, V b) const {
    return BoolsFromMask(d, Ge(a, b));
  }
};

struct LessOp : Mirrored<GreaterOp> {
  static constexpr std::string_view kName = "Less";
};

struct LessOrEqualOp : Mirrored<GreaterOrEqualOp> {
  static constexpr std::string_view kName = "LessOrEqual";
};

struct IsNaNOp : Functor {
  static constexpr std::string_view kName = "IsNaN";
  template <class D, class V>
  auto operator()(D d, V x) const {
    return BoolsFromMask(d, IsNaN(x));
  }
};

struct IsInfOp : Functor {
  static constexpr std::string_view kName = "IsInf";
  // An infinity that is not wanted is replaced by NaN, which equals nothing.
  template <class D, class V>
  auto operator()(D d, V x) const {
    return BoolsFromMask(d, Or(Eq(x, parameters[0] != 0 ? Neg(Inf(d)) : NaN(d)),
                               Eq(x, parameters[1] != 0 ? Inf(d) : NaN(d))));
  }
};

struct WhereOp : BitsFunctor {
  static constexpr std::string_view kName = "Where";
  template <class D, class Bools, class V>
  V operator()(D d, Bools condition, V yes, V no) const {
    return IfThenElse(Eq(Convert(d, condition), Zero(d)), no, yes);
  }
};

}  // namespace

constinit const ElementwiseFamily kComparisonFamily =
    kEntries<EqualOp, GreaterOp, GreaterOrEqualOp, LessOp, LessOrEqualOp, IsNaNOp, IsInfOp,
             WhereOp>;

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
