// Logic on bools, which are 0 or 1, and on the bits of integers.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/elementwise/bitwise.cc"
#include <hwy/foreach_target.h>

#include "kernels/elementwise/map-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lanewise::HWY_NAMESPACE {
namespace {

struct BitwiseAndOp : WrappingFunctor {
  static constexpr std::string_view kName = "BitwiseAnd";
  template <class D, class V>
  V operator()(D, V a, V b) const {
    return And(a, b);
  }
};

struct BitwiseOrOp : WrappingFunctor {
  static constexpr std::string_view kName = "BitwiseOr";
  template <class D, class V>
  V operator()(D, V a, V b) const {
    return Or(a, b);
  }
};

struct BitwiseXorOp : WrappingFunctor {
  static constexpr std::string_view kName = "BitwiseXor";
  template <class D, class V>
  V operator()(D, V a, V b) const {
    return Xor(a, b);
  }
};

struct BitwiseNotOp : WrappingFunctor {
  static constexpr std::string_view kName = "BitwiseNot";
  template <class D, class V>
  V operator()(D, V x) const {
    return Not(x);
  }
};

// The logical operators read any byte but 0 as true, which spares the Python module a check.
struct AndOp : Functor {
  static constexpr std::string_view kName = "And";
  template <class D, class V>
  V operator()(D d, V a, V b) const {
    return Min(Min(a, b), Set(d, 1));
  }
};

struct OrOp : Functor {
  static constexpr std::string_view kName = "Or";
  template <class D, class V>
  V operator()(D d, V a, V b) const {
    return Min(Or(a, b), Set(d, 1));
  }
};

struct XorOp : Functor {
  static constexpr std::string_view kName = "Xor";
  template <class D, class V>
  V operator()(D d, V a, V b) const {
    return Xor(Min(a, Set(d, 1)), Min(b, Set(d, 1)));
  }
};

struct NotOp : Functor {
  static constexpr std::string_view kName = "Not";
  template <class D, class V>
  V operator()(D d, V x) const {
    return IfThenElseZero(Eq(x, Zero(d)), Set(d, 1));
  }
};

// Targets disagree on a count that is negative or not below the width, so both functors check it.
struct ShiftLeftOp : WrappingFunctor {
  static constexpr std::string_view kName = "BitShift";
  template <class D, class V>
  V operator()(D d, V x, V count) const {
    const V in_range = And(count, Set(d, 8 * sizeof(TFromD<D>) - 1));
    return IfThenElseZero(Eq(count, in_range), Shl(x, in_range));
  }
};

struct ShiftRightOp : Functor {
  static constexpr std::string_view kName = "ShiftRight";
  template <class D, class V>
  V operator()(D d, V x, V count) const {
    const V highest = Set(d, 8 * sizeof(TFromD<D>) - 1);
    const V in_range = And(count, highest);
    if constexpr (hwy::IsSigned<TFromD<D>>()) {
      // The longest shift leaves only copies of the sign bit.
      return Shr(x, IfThenElse(Eq(count, in_range), count, highest));
    } else {
      return IfThenElseZero(Eq(count, in_range), Shr(x, in_range));
    }
  }
};

}  // namespace

constinit const ElementwiseFamily kBitwiseFamily =
    kEntries<BitwiseAndOp, BitwiseOrOp, BitwiseXorOp, BitwiseNotOp, AndOp, OrOp, XorOp, NotOp,
             ShiftLeftOp, ShiftRightOp>;

}  // namespace lanewise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
