// Operators that give or take bools.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/comparison.cc"
#include <hwy/foreach_target.h>

#include "kernels/convert-inl.h"
#include "kernels/map-inl.h"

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

struct LessOp : Functor {
  static constexpr std::string_view kName = "Less";
  template <class D, class V>
  auto operator()(D d, V a, V b) const {
    return BoolsFromMask(d, Lt(a, b));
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

constinit const ElementwiseFamily kComparisonFamily = kEntries<EqualOp, GreaterOp, LessOp, WhereOp>;

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
