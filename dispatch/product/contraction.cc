#include "dispatch/product/contraction.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "dispatch/elementwise/elementwise.h"
#include "dispatch/movement/copy.h"
#include "dispatch/product/contraction_order.h"

namespace lanewise {

class Contraction::Planner {
 public:
  Planner(Contraction& plan, std::vector<int64_t> sizes, const std::vector<size_t>& result_labels)
      : plan_(plan), sizes_(std::move(sizes)) {
    std::ranges::copy_if(result_labels, std::back_inserter(result_),
                         [&](size_t label) { return sizes_[label] != 1; });
  }

  void Run(std::span<const Shape> shapes, std::span<const std::vector<size_t>> labels) {
    next_value_ = shapes.size();
    std::vector<Operand> operands;
    std::vector<LabelSet> sets;
    for (size_t i = 0; i < shapes.size(); ++i)
      sets.push_back(SetOf(operands.emplace_back(ViewOf(i, shapes[i], labels[i])).labels));
    for (size_t i = 0; i < operands.size(); ++i) {
      operands[i] = Summed(operands[i], NeededBeyond(sets, i, i, SetOf(result_)));
      sets[i] = SetOf(operands[i].labels);
    }
    while (operands.size() > 1) {
      const auto [first, second] = ChoosePair(sets, SetOf(result_), sizes_);
      operands[first] = Contracted(operands[first], operands[second],
                                   NeededBeyond(sets, first, second, SetOf(result_)));
      sets[first] = SetOf(operands[first].labels);
      operands.erase(operands.begin() + static_cast<ptrdiff_t>(second));
      sets.erase(sets.begin() + static_cast<ptrdiff_t>(second));
    }
    Dense(operands[0], result_);
  }

 private:
  using Labels = std::vector<size_t>;

  // A strided view of a value. It has no axis of size 1, and its labels are in order of stride.
  struct Operand {
    size_t value;
    Labels labels{};
    // By label, and 0 for one that it lacks.
    std::array<int64_t, 64> strides{};
    // Whether it leaves out the elements off a diagonal.
    bool has_gaps = false;
  };

  static LabelSet SetOf(const Labels& labels) {
    LabelSet set = 0;
    for (const size_t label : labels) set |= LabelSet{1} << label;
    return set;
  }
  static Labels Among(Labels labels, LabelSet set) {
    std::erase_if(labels, [&](size_t label) { return ((set >> label) & 1) == 0; });
    return labels;
  }
  static Labels Joined(Labels first, const Labels& second, const Labels& third = {}) {
    for (const Labels* more : {&second, &third})
      first.insert(first.end(), more->begin(), more->end());
    return first;
  }
  // A label outside `present` has the size 1.
  Shape ShapeOf(const Labels& labels, LabelSet present = ~LabelSet{0}) const {
    Shape shape;
    for (const size_t label : labels)
      shape.push_back(((present >> label) & 1) != 0 ? sizes_[label] : 1);
    return shape;
  }
  size_t CountOf(const Labels& labels) const {
    return static_cast<size_t>(ShapeOf(labels).element_count());
  }
  static Strides StridesAlong(const Operand& operand, const Labels& labels) {
    Strides strides{};
    for (size_t axis = 0; axis < labels.size(); ++axis)
      strides[axis] = operand.strides[labels[axis]];
    return strides;
  }
  // Those of the result in its order, which may spare a last copy, and then the others.
  Labels InResultOrder(const Labels& labels) const {
    return Joined(Among(result_, SetOf(labels)), Among(labels, ~SetOf(result_)));
  }

  static Operand ViewOf(size_t value, const Shape& shape, const Labels& labels) {
    Operand operand{value};
    const Strides strides = DenseStrides(shape);
    for (size_t axis = 0; axis < shape.rank(); ++axis) {
      if (shape[axis] == 1) continue;
      int64_t& stride = operand.strides[labels[axis]];
      operand.has_gaps |= stride != 0;
      if (stride == 0) operand.labels.push_back(labels[axis]);
      stride += strides[axis];
    }
    return operand;
  }

  Operand Append(Step step, const Labels& labels) {
    step.result = ShapeOf(labels);
    plan_.steps_.push_back(step);
    return ViewOf(next_value_++, step.result, labels);
  }

  // The operand's elements with nothing between them, in that order of its labels.
  Operand Dense(const Operand& operand, const Labels& order) {
    if (!operand.has_gaps && operand.labels == order) return operand;
    return Append({.kind = Step::Kind::kCopy,
                   .values = {operand.value, operand.value},
                   .strides = StridesAlong(operand, order)},
                  order);
  }

  Operand Summed(const Operand& operand, LabelSet needed) {
    const Labels kept = Among(operand.labels, needed);
    if (kept == operand.labels) return operand;
    const size_t value = Dense(operand, operand.labels).value;
    const Shape shape = ShapeOf(operand.labels);
    return Append(
        {.kind = Step::Kind::kSum,
         .values = {value, value},
         .shapes = {shape},
         .summed = AxesBelow(shape.rank()) & ~VaryingAxes(ShapeOf(operand.labels, needed), shape)},
        kept);
  }

  // The stride of the labels as one axis, if they make one. No labels make an axis of size 1.
  std::optional<size_t> MergedStride(const Operand& operand, const Labels& labels) const {
    for (size_t i = 1; i < labels.size(); ++i) {
      if (operand.strides[labels[i - 1]] != operand.strides[labels[i]] * sizes_[labels[i]])
        return std::nullopt;
    }
    return labels.empty() ? 1 : static_cast<size_t>(operand.strides[labels.back()]);
  }

  // Replaces the operand with a copy unless it is a batch of matrices that adjoin along one side.
  Matrix AsMatrices(Operand& operand, const Labels& batch, const Labels& down,
                    const Labels& across) {
    const std::optional<size_t> row_stride = MergedStride(operand, down);
    const std::optional<size_t> column_stride = MergedStride(operand, across);
    if (row_stride && column_stride &&
        ((row_stride == 1 && !down.empty()) || (column_stride == 1 && !across.empty())))
      return {nullptr, *row_stride, *column_stride};
    operand = Dense(operand, Joined(batch, down, across));
    return {nullptr, CountOf(across), 1};
  }

  Operand Contracted(Operand a, Operand b, LabelSet needed) {
    const LabelSet shared = SetOf(a.labels) & SetOf(b.labels);
    if ((shared & ~needed) == 0) return Scaled(a, b);
    if (SetOf(a.labels) == SetOf(b.labels)) return Dotted(a, b, needed);
    if (GoesSecond(a, b, shared)) std::swap(a, b);
    const Labels batch = InResultOrder(Among(a.labels, shared & needed));
    const Labels rows = Among(a.labels, ~shared);
    const Labels columns = Among(b.labels, ~shared);
    // The larger operand keeps its order of the summed labels, so that only the other may be
    // copied.
    const Labels depth =
        Among((CountOf(a.labels) >= CountOf(b.labels) ? a : b).labels, shared & ~needed);
    const Product product{.types = plan_.type_,
                          .rows = CountOf(rows),
                          .depth = CountOf(depth),
                          .columns = CountOf(columns),
                          .a = AsMatrices(a, batch, rows, depth),
                          .b = AsMatrices(b, batch, depth, columns),
                          .c_stride = CountOf(columns)};
    return Append({.kind = Step::Kind::kMultiply,
                   .values = {a.value, b.value},
                   .product = product,
                   .batch = {ShapeOf(batch), StridesAlong(a, batch), StridesAlong(b, batch)}},
                  Joined(batch, rows, columns));
  }

  // Whether `a` is better as the right-hand matrix.
  bool GoesSecond(const Operand& a, const Operand& b, LabelSet shared) const {
    const Labels of_a = Among(a.labels, ~shared);
    const Labels of_b = Among(b.labels, ~shared);
    // A vector goes on the side that has the matrix read along its adjoining elements.
    if (of_a.empty() != of_b.empty()) {
      const bool sums_rows = ((shared >> (of_a.empty() ? b : a).labels.back()) & 1) != 0;
      return of_a.empty() == sums_rows;
    }
    const Labels order = InResultOrder(Joined(of_a, of_b));
    return !order.empty() && std::ranges::count(of_a, order.back()) != 0;
  }

  Operand Dotted(const Operand& a, const Operand& b, LabelSet needed) {
    const Labels kept = Among(a.labels, needed);
    const Labels depth = Among(a.labels, ~needed);
    const Labels order = Joined(kept, depth);
    return Append({.kind = Step::Kind::kDot,
                   .values = {Dense(a, order).value, Dense(b, order).value},
                   .shapes = {Shape{static_cast<int64_t>(CountOf(kept)),
                                    static_cast<int64_t>(CountOf(depth))}}},
                  kept);
  }

  Operand Scaled(const Operand& a, const Operand& b) {
    const Labels order = InResultOrder(Joined(a.labels, Among(b.labels, ~SetOf(a.labels))));
    return Append({.kind = Step::Kind::kScale,
                   .values = {Dense(a, Among(order, SetOf(a.labels))).value,
                              Dense(b, Among(order, SetOf(b.labels))).value},
                   .shapes = {ShapeOf(order, SetOf(a.labels)), ShapeOf(order, SetOf(b.labels))}},
                  order);
  }

  Contraction& plan_;
  std::vector<int64_t> sizes_;
  Labels result_;
  size_t next_value_ = 0;
};

Contraction::Contraction(const KernelTable& kernels, ElementType type, std::vector<int64_t> sizes,
                         std::span<const Shape> shapes, std::span<const std::vector<size_t>> labels,
                         const std::vector<size_t>& result_labels)
    : type_(type) {
  ProgramBuilder builder(kernels);
  multiply_ = builder.Finish(builder.Apply("Mul", {builder.Input(type), builder.Input(type)}));
  for (const size_t label : result_labels) result_.push_back(sizes[label]);
  Planner(*this, std::move(sizes), result_labels).Run(shapes, labels);
}

Tensor Contraction::RunStep(Device& device, const Step& step, const Tensor& a,
                            const Tensor& b) const {
  Tensor result = device.cache().Allocate(type_, step.result);
  switch (step.kind) {
    case Step::Kind::kCopy:
      CopyView(device, a.data(), step.strides, result);
      break;
    case Step::Kind::kSum:
      Reduce(device, Reduction::kSum, a.Reshaped(step.shapes[0]), step.summed, result);
      break;
    case Step::Kind::kScale: {
      const std::array factors = {a.Reshaped(step.shapes[0]), b.Reshaped(step.shapes[1])};
      RunProgram(device, multiply_, {factors.data(), &factors[1]}, result);
      break;
    }
    case Step::Kind::kDot:
      Dot(device, a.Reshaped(step.shapes[0]), b.Reshaped(step.shapes[0]), result);
      break;
    case Step::Kind::kMultiply: {
      Product product = step.product;
      product.a.data = a.data();
      product.b.data = b.data();
      product.c = result.mutable_data();
      Multiply(device, product, step.batch);
    }
  }
  return result;
}

Tensor Contraction::Run(Device& device, std::vector<Tensor> values) const {
  for (const Step& step : steps_) {
    CheckInterruption();
    values.push_back(RunStep(device, step, values[step.values[0]], values[step.values[1]]));
    // Each value has one reader.
    for (const size_t read : step.values) values[read] = {};
  }
  return values.back().Reshaped(result_);
}

}  // namespace lanewise
