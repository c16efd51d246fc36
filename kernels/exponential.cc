// Exponentials and logarithms.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/exponential.cc"
#include <hwy/foreach_target.h>

#include "kernels/map-inl.h"
#include "kernels/math/exp-inl.h"
#include "kernels/math/log-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {
namespace {

struct ExpOp : Functor {
  static constexpr std::string_view kName = "Exp";
  template <class D, class V>
  V operator()(D d, V x) const {
    return Exp(d, x);
  }
};

struct LogOp : Functor {
  static constexpr std::string_view kName = "Log";
  template <class D, class V>
  V operator()(D d, V x) const {
    return Log(d, x);
  }
};

struct TanhOp : Functor {
  static constexpr std::string_view kName = "Tanh";
  template <class D, class V>
  V operator()(D d, V x) const {
    return Tanh(d, x);
  }
};

}  // namespace

constinit const ElementwiseFamily kExponentialFamily = kEntries<ExpOp, LogOp, TanhOp>;

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
