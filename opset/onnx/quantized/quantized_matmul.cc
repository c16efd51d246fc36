#include "opset/onnx/quantized/quantized_matmul.h"

#include <utility>

#include "core/view.h"
#include "dispatch/movement/copy.h"
#include "dispatch/quantized/integer_product.h"
#include "opset/schema/epilogue.h"
#include "opset/schema/shape_rules.h"

namespace lanewise {

namespace {

Dims Transposed(const Dims& dims, bool transposes) {
  return transposes && dims.rank() == 2 ? Dims{dims[1], dims[0]} : dims;
}

// A scale or a zero point of A's rows or of B's columns, for each matrix of a batch.
class MatrixNumbers {
 public:
  enum class Along : uint8_t { kRows, kColumns };

  MatrixNumbers(const Tensor* tensor, std::string_view name, Along along, int64_t length,
                const Shape& batch)
      : numbers_(Numbers::Of(tensor)), batch_(batch) {
    if (tensor == nullptr || tensor->size() == 1) return;
    const Shape& shape = tensor->shape();
    const size_t rank = shape.rank();
    const int64_t count = shape[rank > 1 && along == Along::kRows ? rank - 2 : rank - 1];
    const bool fits = rank == 1 || (shape.Product(rank - 2, rank) == count &&
                                    BroadcastsTo(shape.dims().first(rank - 2), batch));
    if (!fits || (count != 1 && count != length)) {
      FailArgument(name, " is ", *tensor, ", but must have one element, or one for each of ",
                   length, along == Along::kRows ? " rows" : " columns");
    }
    varies_ = std::cmp_not_equal(count, tensor->size());
    if (varies_) strides_ = View(shape).StridesWithin(batch, rank - 2);
    numbers_.count = static_cast<size_t>(count);
  }

  // Whether matrices differ in them.
  bool varies() const { return varies_; }
  bool is_single() const { return !varies_ && numbers_.count <= 1; }

  Numbers At(size_t matrix) const {
    if (!varies_) return numbers_;
    const auto offset = static_cast<size_t>(
        OffsetAt(batch_, batch_.rank(), strides_, static_cast<int64_t>(matrix)));
    return {AddBytes(numbers_.data, offset * ElementSize(numbers_.type)), numbers_.type,
            numbers_.count};
  }

 private:
  Numbers numbers_;
  const Shape& batch_;
  bool varies_ = false;
  Strides strides_;
};

bool IsListOf(const Tensor& tensor, int64_t length) {
  return tensor.size() == 1 ||
         (tensor.shape().back() == length && std::cmp_equal(tensor.size(), length));
}

class QuantizedMatMul {
 public:
  QuantizedMatMul(NodeSetup& node, const MatMulForm& form)
      : form_(form),
        b_type_(node.input_type(form.ports.b)),
        result_type_(node.output_type(0)),
        range_(node.fusion().code_range),
        round_(node.kernels(), ComputeType(result_type_), result_type_) {
    if (kFloatTypes.contains(result_type_)) fused_.emplace(node);
    const Tensor* b = node.constant(form.ports.b);
    if (b == nullptr || b->rank() != 2) return;
    b_shape_ = b->shape();
    packed_ = node.packed(form.ports.b).Get<IntegerWeights>({form.transposes_b ? 1 : 0}, [&] {
      return IntegerWeights(node.device(), SourceOf(b_shape_, b->data()),
                            IntegerWeights::Use::kConstant);
    });
    node.Absorb(form.ports.b);

    const auto constants = ProductParameters::IfConstant(node, form.ports);
    const auto is_list = [&](const Tensor* tensor, size_t length) {
      return tensor == nullptr ||
             (tensor->rank() <= 1 && IsListOf(*tensor, static_cast<int64_t>(length)));
    };
    const size_t columns = packed_->columns();
    if (constants && !form.quantizes_a && is_list(constants->a_scale, 1) &&
        is_list(constants->a_zero_point, 1) && is_list(constants->b_scale, columns) &&
        is_list(constants->b_zero_point, columns) && is_list(constants->bias, columns))
      terms_.emplace(node.device(), packed_->sums(),
                     QuantizationOf(*constants, node.input_type(0)));
  }

  std::string_view method() const { return packed_ ? packed_->method().name : "int8"; }

  void operator()(const RoutineCall& call) const {
    Device& device = call.device();
    const Shape& b_shape = packed_ ? b_shape_ : call.input(form_.ports.b).shape();
    const Shape shape = form_.ResultDims(call.input(0).shape(), b_shape).shape();
    ProductParameters parameters(call, form_.ports);
    Tensor a = call.input(0);
    if (form_.transposes_a) {
      device.cache().Allocate(a, a.type(), Transposed(a.shape(), true).shape());
      TransposeMatrices(device, call.input(0), static_cast<size_t>(a.shape()[1]),
                        static_cast<size_t>(a.shape()[0]), a);
    }
    const auto multiply = [&](Tensor& result, const Epilogue& epilogue) {
      Run(call, a, b_shape, parameters, epilogue, result);
    };
    if (!fused_) return multiply(call.Output(0, result_type_, shape), {});

    using enum FusedEpilogue::Room;
    const auto room = round_.needed()                                     ? kNone
                      : parameters.has_float_bias() || b_shape.rank() < 2 ? kAllButBias
                                                                          : kAll;
    fused_->Run(call, shape, room, [&](Tensor& result, const Epilogue& epilogue) {
      round_.Into(device, result, [&](Tensor& wide) { multiply(wide, epilogue); });
    });
  }

 private:
  IntegerWeights::Source SourceOf(const Shape& shape, const void* data) const {
    const bool is_vector = shape.rank() == 1;
    const auto outer = static_cast<size_t>(is_vector ? 1 : shape[shape.rank() - 2]);
    const auto inner = static_cast<size_t>(shape.back());
    if (form_.transposes_b || is_vector) return {data, b_type_, 1, outer, 1, inner, 1, inner};
    return {data, b_type_, 1, inner, 1, outer, inner, 1};
  }

  ProductQuantization QuantizationOf(const ProductParameters& parameters,
                                     ElementType a_type) const {
    ProductQuantization quantization = parameters.Quantization(a_type, ComputeType(result_type_));
    quantization.alpha = form_.alpha;
    quantization.range = range_;
    return quantization;
  }

  void Run(const RoutineCall& call, const Tensor& a, const Shape& b_shape,
           ProductParameters parameters, const Epilogue& epilogue, Tensor& result) const {
    if (!form_.quantizes_a) return RunOnBytes(call, a, b_shape, parameters, epilogue, result);
    Tensor codes = call.device().cache().Allocate(ElementType::kUint8, a.shape());
    const ByteQuantization found = QuantizeDynamically(call.device(), a, codes);
    const Tensor scale = Tensor::Borrow({}, std::span(&found.scale, 1));
    const Tensor zero_point = Tensor::Borrow({}, std::span(&found.zero_point, 1));
    parameters.a_scale = &scale;
    parameters.a_zero_point = &zero_point;
    RunOnBytes(call, codes, b_shape, parameters, epilogue, result);
  }

  // A bias that is not one row becomes an addend as large as the result, and leaves `parameters`.
  static Tensor TakeAddend(Device& device, ProductParameters& parameters, int64_t columns,
                           const Shape& shape) {
    if (parameters.bias == nullptr || IsListOf(*parameters.bias, columns)) return {};
    const Tensor& bias = *std::exchange(parameters.bias, nullptr);
    if (bias.type() != ElementType::kInt32)
      FailArgument("the bias must be a list of ", columns, ", but is ", bias);
    if (!BroadcastsTo(bias.shape(), shape))
      FailArgument("C has the shape ", bias.shape(), ", which does not broadcast to ", shape);
    Tensor addend = device.cache().Allocate(bias.type(), shape);
    CopyView(device, bias.data(), View(bias.shape()).StridesWithin(shape, bias.rank()), addend);
    return addend;
  }

  void RunOnBytes(const RoutineCall& call, const Tensor& a, const Shape& b_shape,
                  ProductParameters parameters, const Epilogue& epilogue, Tensor& result) const {
    using enum MatrixNumbers::Along;
    Device& device = call.device();
    const IntegerWeights::Source b =
        SourceOf(b_shape, packed_ ? nullptr : call.input(form_.ports.b).data());
    const auto columns = static_cast<int64_t>(b.columns);
    const int64_t rows = a.rank() > 1 ? a.shape()[a.rank() - 2] : 1;
    const Shape batch =
        result.shape().dims().first(std::max({a.rank(), b_shape.rank(), size_t{2}}) - 2);
    const MatrixNumbers a_scale(parameters.a_scale, "a_scale", kRows, rows, batch);
    const MatrixNumbers a_zero_point(parameters.a_zero_point, "a_zero_point", kRows, rows, batch);
    const MatrixNumbers b_scale(parameters.b_scale, "b_scale", kColumns, columns, batch);
    const MatrixNumbers b_zero_point(parameters.b_zero_point, "b_zero_point", kColumns, columns,
                                     batch);
    const Tensor addend = TakeAddend(device, parameters, columns, result.shape());
    const ProductQuantization shared = QuantizationOf(parameters, a.type());
    if (result.size() == 0) return;

    // With one B and one quantisation for all, the batch is just more rows.
    const bool is_one_product = b_shape.rank() <= 2 && a_scale.is_single() &&
                                a_zero_point.is_single() && !b_scale.varies() &&
                                !b_zero_point.varies();
    const size_t count = is_one_product ? 1 : static_cast<size_t>(batch.element_count());
    const auto offset_in = [&](const Shape& shape, size_t matrix) -> int64_t {
      if (matrix == 0 || shape.rank() <= 2) return 0;
      return OffsetAt(batch, batch.rank(), View(shape).StridesWithin(batch, shape.rank() - 2),
                      static_cast<int64_t>(matrix));
    };
    void* results = result.mutable_data();
    const auto multiply = [&](size_t matrix, void (*driver)(Device&, const IntegerProduct&)) {
      std::optional<IntegerWeights> own_weights;
      if (!packed_) {
        IntegerWeights::Source source = b;
        source.data = AddBytes(b.data, offset_in(b_shape, matrix));
        own_weights.emplace(device, source, IntegerWeights::Use::kOnce);
      }
      const IntegerWeights& weights = packed_ ? *packed_ : *own_weights;
      std::optional<ProductTerms> own_terms;
      if (!terms_) {
        ProductQuantization quantization = shared;
        quantization.a_scale = a_scale.At(matrix);
        quantization.a_zero_point = a_zero_point.At(matrix);
        quantization.b_scale = b_scale.At(matrix);
        quantization.b_zero_point = b_zero_point.At(matrix);
        own_terms.emplace(device, weights.sums(), quantization);
      }
      const size_t offset = matrix * (result.size() / count);
      driver(device,
             {.rows = result.size() / count / b.columns,
              .a = AddBytes(a.data(), offset_in(a.shape(), matrix)),
              .a_type = a.type(),
              .b = weights,
              .terms = terms_ ? *terms_ : *own_terms,
              .addend = addend.defined() ? addend.values<int32_t>().data() + offset : nullptr,
              .result = AddBytes(results, offset * ElementSize(result.type())),
              .epilogue = epilogue.At(offset, 0, result.type())});
    };

    if (count < 2 * device.threads()) {
      for (size_t matrix = 0; matrix < count; ++matrix) multiply(matrix, Multiply);
      return;
    }
    constexpr size_t kSetUpWork = 5000;
    device.ParallelFor(count,
                       kSetUpWork + IntegerProductWork(device, static_cast<size_t>(rows),
                                                       b.segment_depth, b.columns),
                       [&](size_t begin, size_t end) {
                         for (size_t matrix = begin; matrix < end; ++matrix)
                           multiply(matrix, MultiplySerially);
                       });
  }

  MatMulForm form_;
  ElementType b_type_;
  ElementType result_type_;
  std::optional<CodeRange> range_;
  // For a float16 result.
  Converter round_;
  std::optional<FusedEpilogue> fused_;
  // These are set as far as B, and then all parameters, are constant.
  Shape b_shape_;
  std::shared_ptr<const IntegerWeights> packed_;
  std::optional<ProductTerms> terms_;
};

}  // namespace

Dims MatMulForm::ResultDims(const Dims& a, const Dims& b) const {
  if (is_gemm && (a.rank() != 2 || b.rank() != 2)) RefuseProduct(a, b, "both must have rank 2");
  return MatMulDims(Transposed(a, transposes_a), Transposed(b, transposes_b));
}

Routine PrepareQuantizedMatMul(NodeSetup& node, const MatMulForm& form) {
  QuantizedMatMul product(node, form);
  const std::string_view method = product.method();
  return {std::move(product), nullptr, method};
}

}  // namespace lanewise
