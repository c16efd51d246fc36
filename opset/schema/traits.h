#ifndef LANEWISE_OPSET_SCHEMA_TRAITS_H_
#define LANEWISE_OPSET_SCHEMA_TRAITS_H_

#include "lanewise/declaration.h"

namespace lanewise {

// What a rewrite may assume about an operator. Each default is the answer that is always safe.
struct Traits {
  // Equal inputs give equal outputs. Any other operator is never folded, merged or cached.
  bool deterministic = false;
  // Each element of the result depends only on the broadcast inputs' elements at the same place,
  // and the routine usually has ElementwiseWork.
  bool elementwise = false;
  // Output 0 is the memory of input 0, perhaps under another shape.
  bool view = false;
  // The outputs hold copies of input 0's elements, chosen without regard to their values.
  bool moves_elements = false;
  // It turns weights into several times as many bytes, so folding it would cost memory.
  bool dequantizes = false;
  // The outputs after the first may be left out, and that changes nothing else.
  bool optional_outputs = false;
  // The routine applies the epilogue in its node's Fusion.
  bool takes_epilogue = false;
  // Its `images` are so much faster with their channels last that a Transpose pays.
  bool prefers_channels_last = false;
  // Its first input and its output may differ in whether their channels come first or last.
  bool mixes_orders = false;
  // It takes or gives sequences or optional values, which only a Session can hold.
  bool needs_model = false;
  // The inputs that may be stored with their channels last, which all outputs then are too.
  Ports images{};
  // The inputs whose elements, and not only whose shapes, decide the shapes of the outputs.
  Ports shaped_by = kAllInputs;
  // The inputs whose elements it reads at all.
  Ports reads = kAllInputs;
  // Pairs of an input and an output, such as a past and a present cache: the first input listed
  // goes with the first output, and so on. Where the two have one shape, the routine may be given
  // the same memory for both, and then writes only what changes.
  Ports updates{};

  // These return a copy with one trait changed, so that a definition can chain them.
  constexpr Traits With(bool Traits::* trait) const {
    Traits changed = *this;
    changed.*trait = true;
    return changed;
  }
  constexpr Traits With(Ports Traits::* trait, Ports ports) const {
    Traits changed = *this;
    changed.*trait = ports;
    return changed;
  }
  constexpr Traits ShapedBy(Ports ports) const { return With(&Traits::shaped_by, ports); }
  constexpr Traits OnImages(Ports ports = Input(0)) const { return With(&Traits::images, ports); }
  constexpr Traits Updating(Ports ports) const { return With(&Traits::updates, ports); }
  constexpr Traits Reading(Ports ports) const { return With(&Traits::reads, ports); }
};

// Deterministic, with shapes that follow from the shapes of its inputs.
inline constexpr Traits kPure{.deterministic = true, .shaped_by = {}};
inline constexpr Traits kPureElementwise = kPure.With(&Traits::elementwise);
inline constexpr Traits kPureMove = kPure.With(&Traits::moves_elements);
inline constexpr Traits kPureView = kPureMove.With(&Traits::view);
inline constexpr Traits kNeedsModel{.needs_model = true};
inline constexpr Traits kConvolves = kPure.OnImages().With(&Traits::prefers_channels_last);

}  // namespace lanewise

#endif  // LANEWISE_OPSET_SCHEMA_TRAITS_H_
