// GroupedMatMul: each row is multiplied by the weights of the groups, or experts, that it chooses.
#include <memory>
#include <vector>

#include "dispatch/product/grouped.h"
#include "dispatch/product/packing.h"
#include "opset/schema/axes.h"
#include "opset/schema/definition.h"
#include "opset/schema/shape_rules.h"

namespace lanewise {
namespace {

constexpr TypeRelation kGroupedProduct[] = {
    {relations::kSameElementType, Input(0) | Input(1) | Input(3) | Output(0)},
    {relations::kSameElementType, Input(2), kIndexTypes},
};

class GroupedMatMulShape {
 public:
  explicit GroupedMatMulShape(NodeSetup& node) : transposes_b_(node.Flag("transB")) {}

  bool transposes_b() const { return transposes_b_; }

  PartialShape operator()(const ShapeCall& call) const { return With(call, call.dims(1)); }

  Dims With(const ShapeCall& call, const Dims& weights) const {
    const Dims input = call.dims(0);
    const Dims indices = call.dims(2);
    if (input.rank() != 2 || weights.rank() != 3)
      RefuseProduct(input, weights, "they must have the ranks 2 and 3");
    if (Differ(input[1], weights[transposes_b_ ? 2 : 1]))
      RefuseProduct(input, weights,
                    Text("the inner dimensions differ (transB is ", transposes_b_, ")"));
    if (indices.rank() != 2 || Differ(indices[0], input[0]))
      FailArgument("group_indices is ", indices, ", but needs a row for each row of ", input);
    const Dims bias{weights[0], weights[transposes_b_ ? 1 : 2]};
    if (call.has_input(3) && !MayEqual(call.dims(3), bias))
      FailArgument("the bias has the shape ", call.dims(3), ", but must have ", bias);
    return {BetterKnown(input[0], indices[0]), indices[1], bias[1]};
  }

 private:
  bool transposes_b_;
};

// Constant weights. The type of its own keeps them apart from other packings of the same constant.
struct PackedGroups {
  Shape shape;
  PackedMatrices matrices;
};

class GroupedMatMul {
 public:
  explicit GroupedMatMul(NodeSetup& node) : rule_(node) {
    const Tensor* weights = node.constant(1);
    if (weights == nullptr || weights->rank() != 3 || weights->size() == 0) return;
    const UnpackedMatrix first = FirstMatrix(*weights);
    // A single column is read as it is, by dot products.
    if (first.columns == 1) return;
    packed_ = node.packed(1).Get<PackedGroups>({rule_.transposes_b() ? 1 : 0}, [&] {
      return PackedGroups{
          weights->shape(),
          PackedMatrices(node.device(), PackedMatrices::Use::kConstant, first,
                         static_cast<size_t>(weights->shape()[0]),
                         [&](size_t group) { return group * first.depth * first.columns; })};
    });
    node.Absorb(1);
  }

  std::string_view method() const {
    return packed_ && packed_->matrices.is_scaled() ? "int16" : "";
  }

  void operator()(const RoutineCall& call) const {
    const Tensor& input = call.input(0);
    const Shape& weights = packed_ ? packed_->shape : call.input(1).shape();
    Tensor& output = call.Output(0, input.type(), rule_.With(call, weights));
    const std::vector<size_t> groups = CheckedGroups(IntList(call.input(2)), weights[0]);
    const auto matrix_of = [&](size_t group) {
      if (packed_) return packed_->matrices[group];
      UnpackedMatrix b = FirstMatrix(call.input(1));
      b.matrix.data = AddBytes(b.matrix.data, group * b.depth * b.columns * ElementSize(b.type));
      return b.matrix;
    };
    MultiplyByGroups(
        call.device(),
        {.types = {input.type(), packed_ ? packed_->matrices.type() : input.type(), input.type()},
         .depth = static_cast<size_t>(input.shape()[1]),
         .columns = static_cast<size_t>(output.shape()[2]),
         .group_count = static_cast<size_t>(weights[0]),
         .groups = groups,
         .choices = static_cast<size_t>(output.shape()[1]),
         .a = input.data(),
         .b = matrix_of,
         .bias = call.has_input(3) ? call.input(3).data() : nullptr,
         .c = output.mutable_data()});
  }

 private:
  UnpackedMatrix FirstMatrix(const Tensor& weights) const {
    const auto rows = static_cast<size_t>(weights.shape()[1]);
    const auto columns = static_cast<size_t>(weights.shape()[2]);
    if (rule_.transposes_b()) return {weights.type(), {weights.data(), 1, columns}, columns, rows};
    return {weights.type(), {weights.data(), columns}, rows, columns};
  }

  static std::vector<size_t> CheckedGroups(const IntList& indices, int64_t count) {
    std::vector<size_t> groups(indices.size());
    ForEachWithChecks(groups.size(), [&](size_t i) {
      const int64_t index = indices[i];
      if (index < 0 || index >= count)
        FailArgument("the group index ", index, " is out of range for ", count, " groups");
      groups[i] = static_cast<size_t>(index);
    });
    return groups;
  }

  GroupedMatMulShape rule_;
  std::shared_ptr<const PackedGroups> packed_;
};

Routine PrepareGroupedMatMul(NodeSetup& node) {
  GroupedMatMul product(node);
  const std::string_view method = product.method();
  return {std::move(product), nullptr, method};
}

}  // namespace

OperatorList GroupedMatMulOperators() {
  return {
      {{"GroupedMatMul", kFloatTypes, kGroupedProduct, {3, 4}},
       kPure,
       Infer<GroupedMatMulShape>,
       PrepareGroupedMatMul},
  };
}

}  // namespace lanewise
