// Activation functions.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/activation.cc"
#include <hwy/foreach_target.h>

#include "kernels/map-inl.h"
#include "kernels/math/exp-inl.h"
#include "kernels/math/gaussian-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {
namespace {

struct ReluOp : Functor {
  static constexpr std::string_view kName = "Relu";
  // Unlike a bare Max, this keeps NaN and turns -0 into +0.
  template <class D, class V>
  V operator()(D d, V x) const {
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

struct SigmoidOp : Functor {
  static constexpr std::string_view kName = "Sigmoid";
  template <class D, class V>
  V operator()(D d, V x) const {
    return Sigmoid(d, x);
  }
};

struct GeluOp : Functor {
  static constexpr std::string_view kName = "Gelu";
  template <class D, class V>
  V operator()(D d, V x) const {
    return Gelu(d, x);
  }
};

struct GeluTanhOp : Functor {
  static constexpr std::string_view kName = "GeluTanh";
  template <class D, class V>
  V operator()(D d, V x) const {
    return GeluTanh(d, x);
  }
};

}  // namespace

constinit const ElementwiseFamily kActivationFamily =
    kEntries<ReluOp, LeakyReluOp, SigmoidOp, GeluOp, GeluTanhOp>;

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
