// Pack, Unpack and DequantizePacked, which hold codes in plain bytes or words.

#include <algorithm>
#include <bit>

#include "dispatch/quantized/code_groups.h"
#include "dispatch/quantized/gguf.h"
#include "opset/onnx/quantized/parameters.h"
#include "opset/schema/axes.h"
#include "opset/schema/relations.h"

namespace lanewise {

namespace {

constexpr TypeSet kWordTypes{ElementType::kUint8, ElementType::kUint32};

constexpr TypeRelation kPack[] = {
    {relations::kSameElementType, Input(0)},
    {relations::kSameElementType, Output(0), kWordTypes},
    {relations::kTypeFromAttribute, Output(0), kUint8Type, "output_type"},
};

constexpr TypeRelation kUnpack[] = {
    {relations::kSameElementType, Input(0)},
    {relations::kSameElementType, Input(1), kInt64Type},
    {relations::kSameElementType, Output(0), kUint8Type},
};

constexpr TypeRelation kDequantizePacked[] = {
    {relations::kSameElementType, Input(0)},
    {relations::kSameElementType, Output(0), kFloatTypes},
    {relations::kTypeFromAttribute, Output(0), kFloat32Type, "output_dtype"},
};

CodeGroups ReadCodeGroups(NodeSetup& node) {
  const auto* bits = node.Find<int64_t>("bits");
  const auto* radix = node.Find<int64_t>("radix");
  const auto* size = node.Find<int64_t>("group_size");
  if ((radix == nullptr) != (size == nullptr) || (bits == nullptr) == (radix == nullptr))
    FailModel("it needs either 'bits', or both 'radix' and 'group_size'");
  if (bits != nullptr) {
    if (*bits < 1 || *bits > 8)
      FailModel("the attribute 'bits' is ", *bits, ", but must be from 1 to 8");
    return {uint64_t{1} << *bits, 1, static_cast<size_t>(*bits)};
  }
  if (*radix < 2 || *radix > 256)
    FailModel("the attribute 'radix' is ", *radix, ", but must be from 2 to 256");
  int64_t limit = 1;
  bool fits = *size > 0;
  for (int64_t i = 0; fits && i < *size; ++i) fits = !__builtin_mul_overflow(limit, *radix, &limit);
  if (!fits)
    FailModel("the attribute 'group_size' is ", *size,
              ", but must be positive, and keep that power of ", *radix, " below 2^63");
  return {static_cast<uint64_t>(*radix), static_cast<size_t>(*size),
          static_cast<size_t>(std::bit_width(static_cast<uint64_t>(limit - 1)))};
}

struct PackShape {
  explicit PackShape(NodeSetup& node)
      : groups(ReadCodeGroups(node)), axis(node.Int("axis", -1)), word(node.output_type(0)) {
    node.Find<int64_t>("output_type");
  }

  PartialShape operator()(const ShapeCall& call) const {
    const Dims codes = call.dims(0);
    const size_t along = ResolveAxis(axis, codes.rank());
    if (!IsKnown(codes[along])) return codes.With(along, kUnknownDim);
    const int64_t words = groups.WordsFor(codes[along], word);
    if (words < 0) FailArgument("axis ", along, " of ", codes, " is too long");
    return codes.With(along, words);
  }

  CodeGroups groups;
  int64_t axis;
  ElementType word;
};

struct UnpackShape {
  explicit UnpackShape(NodeSetup& node)
      : groups(ReadCodeGroups(node)), axis(node.Int("axis", -1)), word(node.input_type(0)) {}

  PartialShape operator()(const ShapeCall& call) const {
    const Dims words = call.dims(0);
    const size_t along = ResolveAxis(axis, words.rank());
    if (call.known(1) == nullptr) return words.With(along, kUnknownDim);
    const int64_t count = SoleInteger(*call.known(1), "count");
    const int64_t needed = groups.WordsFor(count, word);
    if (needed < 0) FailArgument("the count ", count, " is negative or too large");
    if (Differ(words[along], needed))
      FailArgument("a count of ", count, " needs ", needed, " words along axis ", along,
                   ", but the input has the shape ", words);
    return words.With(along, count);
  }

  CodeGroups groups;
  int64_t axis;
  ElementType word;
};

AxisSplit SplitAt(const Tensor& codes, int64_t axis) {
  const size_t along = ResolveAxis(axis, codes.rank());
  return AxisSplit::Of(codes.shape(), along, along + 1);
}

Routine PreparePack(NodeSetup& node) {
  return {[rule = PackShape(node)](const RoutineCall& call) {
    Tensor& words = call.Output(0, rule.word, rule(call));
    PackGroups(call.device(), rule.groups, SplitAt(call.input(0), rule.axis), call.input(0), words);
  }};
}

Routine PrepareUnpack(NodeSetup& node) {
  return {[rule = UnpackShape(node)](const RoutineCall& call) {
    Tensor& codes = call.Output(0, ElementType::kUint8, rule(call));
    UnpackGroups(call.device(), rule.groups, SplitAt(codes, rule.axis), call.input(0), codes);
  }};
}

const GgufFormat& FindGgufFormat(const std::string& name) {
  const auto found = std::ranges::find(GgufFormats(), name, &GgufFormat::name);
  if (found == GgufFormats().end()) FailUnsupported("unsupported format ", Quoted(name));
  return *found;
}

struct DequantizePackedShape {
  explicit DequantizePackedShape(NodeSetup& node)
      : format(FindGgufFormat(node.Require<std::string>("format"))),
        shape(node.Require<std::vector<int64_t>>("shape")) {
    node.Find<int64_t>("output_dtype");
    if (shape.rank() == 0 || static_cast<size_t>(shape.back()) % format.elements != 0)
      FailModel("the attribute 'shape' is ", shape, ", but must end in a multiple of ",
                format.elements);
  }

  PartialShape operator()(const ShapeCall& call) const {
    const int64_t bytes = DimProduct(shape.element_count() / static_cast<int64_t>(format.elements),
                                     static_cast<int64_t>(format.bytes));
    if (!MayEqual(call.dims(0), {bytes}))
      FailArgument(shape, " in ", format.name, " is a list of ", bytes,
                   " bytes, but the input has the shape ", call.dims(0));
    return Dims(shape);
  }

  const GgufFormat& format;
  Shape shape;
};

Routine PrepareDequantizePacked(NodeSetup& node) {
  return {
      [rule = DequantizePackedShape(node), type = node.output_type(0)](const RoutineCall& call) {
        DecodeGguf(call.device(), rule.format, call.input(0).values<uint8_t>().data(),
                   call.Output(0, type, rule(call)));
      }};
}

}  // namespace

OperatorList PackingOperators() {
  return {
      {{"Pack", kUint8Type, kPack}, kPure, Infer<PackShape>, PreparePack},
      {{"Unpack", kWordTypes, kUnpack, {2}},
       kPure.ShapedBy(Input(1)),
       Infer<UnpackShape>,
       PrepareUnpack},
      {{"DequantizePacked", kUint8Type, kDequantizePacked},
       kPure.With(&Traits::dequantizes),
       Infer<DequantizePackedShape>,
       PrepareDequantizePacked},
  };
}

}  // namespace lanewise
