#include "opset/microsoft/blockwise_operand.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "core/bit_stream.h"
#include "dispatch/interruption.h"

namespace lanewise {
namespace {

// The codes, scales, zero points and g_idx. The last two may be null.
using WeightTensors = std::array<const Tensor*, 4>;

// The operator wants the columns along the first axis, but older files hold flat lists.
void RequireColumns(std::string_view name, const Tensor& tensor, size_t columns, size_t each) {
  if (tensor.size() == columns * each &&
      (tensor.rank() < 2 || std::cmp_equal(tensor.shape()[0], columns)))
    return;
  FailArgument("the input ", Quoted(name), " is ", tensor, ", but the attributes call for ",
               columns, " rows of ", each, " elements");
}

// The depths in the order of the blocks that `g_idx` puts them in. Empty if that is their own
// order.
std::vector<uint32_t> OrderOfDepths(const BlockwiseShape& shape, const Tensor& g_idx) {
  if (g_idx.size() != shape.depth && g_idx.size() != shape.blocks() * shape.block_depth)
    FailArgument("the input 'g_idx' is ", g_idx, ", but K is ", shape.depth);
  const std::span blocks = g_idx.values<int32_t>();
  std::vector<uint32_t> order(shape.depth);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](uint32_t k) { return std::pair(blocks[k], k); });
  for (size_t k = 0; k < order.size(); ++k) {
    if (std::cmp_not_equal(blocks[order[k]], k / shape.block_depth))
      FailUnsupported("unsupported 'g_idx': it must put ", shape.block_depth, " depths in each of ",
                      shape.blocks(), " blocks, or the rest in the last");
  }
  if (std::ranges::is_sorted(order)) order.clear();
  return order;
}

Tensor ReorderedCodes(Device& device, const BlockwiseShape& shape, const Tensor& codes,
                      const std::vector<uint32_t>& order) {
  Tensor reordered = device.cache().Allocate(codes.type(), codes.shape());
  BitWriter writer(static_cast<uint8_t*>(reordered.mutable_data()));
  WorkMeter meter;
  for (size_t column = 0; column < shape.columns; ++column) {
    const uint8_t* from = static_cast<const uint8_t*>(codes.data()) + column * shape.code_bytes();
    for (const size_t k : order)
      writer.Write(from[k * shape.bits / 8] >> (k * shape.bits % 8), shape.bits);
    for (size_t k = order.size(); k % shape.block_depth != 0; ++k) writer.Write(0, shape.bits);
    meter.Add(30 * order.size());
  }
  return reordered;
}

BlockwiseOperand::Packed PackBlocks(Device& device, const BlockwiseShape& shape,
                                    const WeightTensors& tensors, bool is_constant) {
  const auto [codes, scales, zero_points, g_idx] = tensors;
  if (codes->size() == 0) {
    const StoredBlocks none{{shape.bits, shape.block_depth, 0, shape.columns}, *codes, *scales};
    return {shape, {device, none, is_constant}};
  }
  RequireColumns("B", *codes, shape.columns, shape.code_bytes());
  RequireColumns("scales", *scales, shape.columns, shape.blocks());
  if (zero_points != nullptr) {
    RequireColumns(
        "zero_points", *zero_points, shape.columns,
        zero_points->type() == ElementType::kUint8 ? shape.zero_point_bytes() : shape.blocks());
  }
  std::vector<uint32_t> order;
  if (g_idx != nullptr) order = OrderOfDepths(shape, *g_idx);
  const Tensor ordered = order.empty() ? *codes : ReorderedCodes(device, shape, *codes, order);
  return {shape, {device, {shape, ordered, *scales, zero_points}, is_constant}, std::move(order)};
}

}  // namespace

BlockwiseShape ReadBlockwiseShape(NodeSetup& node) {
  const auto size = [&](std::string_view name, int64_t least) {
    const int64_t value = node.Require<int64_t>(name);
    if (value < least || value > INT32_MAX)
      FailModel("the attribute ", Quoted(name), " is ", value, ", but must be from ", least, " to ",
                INT32_MAX);
    return static_cast<size_t>(value);
  };
  const int64_t bits = node.Int("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8)
    FailUnsupported("unsupported value of 'bits': ", bits, "; it may be 2, 4 or 8");
  const BlockwiseShape shape{static_cast<size_t>(bits), size("block_size", 16), size("K", 0),
                             size("N", 0)};
  if (shape.block_depth % 16 != 0)
    FailModel("the attribute 'block_size' is ", shape.block_depth,
              ", but must be a multiple of 16");
  if (node.Flag("weight_prepacked"))
    FailUnsupported("unsupported 'weight_prepacked': these weights are laid out for a GPU");
  return shape;
}

BlockwiseOperand::BlockwiseOperand(NodeSetup& node, size_t shift)
    : shape_(ReadBlockwiseShape(node)), shift_(shift) {
  const size_t first = shift + NBitsInputs::kCodes;
  WeightTensors tensors{};
  for (size_t i = 0; i < tensors.size(); ++i) {
    tensors[i] = node.constant(first + i);
    if (tensors[i] == nullptr && node.has_input(first + i)) return;
  }
  const auto pack = [&] { return PackBlocks(node.device(), shape_, tensors, true); };
  // The packed form depends on the scales and the zero points too.
  const auto identity = [&](size_t i) {
    return tensors[i] != nullptr ? node.packed(first + i).identity() : 0;
  };
  if (tensors.back() == nullptr)
    constant_ = node.packed(first).Get<Packed>({identity(1), identity(2)}, pack);
  if (!constant_ || constant_->declared != shape_)
    constant_ = std::make_shared<const Packed>(pack());
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (tensors[i] != nullptr) node.Absorb(first + i);
  }
}

const BlockwiseOperand::Packed& BlockwiseOperand::Get(const RoutineCall& call,
                                                      std::optional<Packed>& fed) const {
  if (constant_) return *constant_;
  WeightTensors tensors{};
  for (size_t i = 0, input = shift_ + NBitsInputs::kCodes; i < tensors.size(); ++i, ++input)
    tensors[i] = call.has_input(input) ? &call.input(input) : nullptr;
  return fed.emplace(PackBlocks(call.device(), shape_, tensors, false));
}

}  // namespace lanewise
