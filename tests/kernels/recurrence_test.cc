// LinearAttention and CausalConvWithState against their definitions, at each length of tail.
#include <cmath>
#include <vector>

#include "dispatch/attention/causal_conv.h"
#include "dispatch/attention/linear_attention.h"
#include "tests/support/variants.h"

namespace lanewise {
namespace {

class Recurrence : public VariantTest {
 protected:
  Tensor Operand(ElementType type, const Shape& shape, double scale) {
    return Guarded(Uniform(type, shape, random_, scale));
  }

  static testing::AssertionResult Matches(const Tensor& actual,
                                          const std::vector<double>& expected) {
    return Near(actual, Make(actual.type(), actual.shape(), {expected.begin(), expected.end()}),
                actual.type() == kFloat32 ? 2e-5 : 8e-3);
  }

  Device device_{options()};
};
LANEWISE_ON_EACH_VARIANT(Recurrence);

struct Attended {
  std::vector<double> output;
  std::vector<double> states;
  std::vector<double> present;
};

Attended AttendInScalars(const LinearAttention& a) {
  const size_t rows = a.key_width;
  const size_t columns = a.value_width;
  const auto tokens = static_cast<size_t>(a.query.shape()[1]);
  const size_t queries_each = std::max<size_t>(a.query_heads / a.heads, 1);
  const auto at = [](const Tensor& tensor, size_t token, size_t i) {
    return static_cast<double>(
        GetElement(tensor, token * static_cast<size_t>(tensor.shape()[2]) + i));
  };
  Attended result{.present = a.past ? Doubles(*a.past) : std::vector<double>(a.present.size())};
  for (size_t token = 0; token < static_cast<size_t>(a.query.shape()[0]) * tokens; ++token) {
    for (size_t head = 0; head < a.heads; ++head) {
      double* state = &result.present[(token / tokens * a.heads + head) * rows * columns];
      const size_t key_head = head * a.key_heads / a.heads;
      const auto weigh = [&](const Tensor& vectors, size_t vector, size_t j) {
        double sum = 0;
        for (size_t i = 0; i < rows; ++i)
          sum += at(vectors, token, vector * rows + i) * state[i * columns + j];
        return sum;
      };
      for (size_t i = 0; a.decay && i < rows * columns; ++i) {
        const bool by_head = std::cmp_equal(a.decay->shape()[2], a.heads);
        state[i] *= std::exp(at(*a.decay, token, by_head ? head : head * rows + i / columns));
      }
      for (size_t j = 0; j < columns; ++j) {
        double update = at(a.value, token, head * columns + j);
        if (a.beta)
          update = (update - weigh(a.key, key_head, j)) *
                   at(*a.beta, token, a.beta->shape()[2] == 1 ? 0 : head);
        for (size_t i = 0; i < rows; ++i)
          state[i * columns + j] += at(a.key, token, key_head * rows + i) * update;
      }
      for (size_t i = 0; i < queries_each * columns; ++i)
        result.output.push_back(a.scale *
                                weigh(a.query, key_head * queries_each + i / columns, i % columns));
      result.states.insert(result.states.end(), state, state + rows * columns);
    }
  }
  return result;
}

TEST_P(Recurrence, LinearAttention) {
  for (int64_t columns = 1; columns <= 70; ++columns) {
    SCOPED_TRACE(columns);
    const ElementType type = columns % 5 == 0 ? kFloat16 : kFloat32;
    const ElementType state_type = columns % 10 == 0 ? kFloat16 : kFloat32;
    const int64_t rows = Between(1, 9);
    const int64_t batch = Between(1, 2);
    const int64_t tokens = columns % 17 == 0 ? 35 : Between(0, 3);
    const int64_t heads = Between(0, 2) == 0 ? 4 : 2;
    const int64_t query_heads = heads == 2 ? 2 * Between(1, 3) : 2;
    const Tensor query = Operand(type, {batch, tokens, query_heads * rows}, 0.5);
    const Tensor key = Operand(type, {batch, tokens, 2 * rows}, 0.3);
    const Tensor value = Operand(type, {batch, tokens, heads * columns}, 1);
    const Tensor decay = Operand(type, {batch, tokens, heads * (Between(0, 1) ? rows : 1)}, 0.1);
    const Tensor beta = Operand(type, {batch, tokens, Between(0, 1) ? heads : 1}, 0.5);
    const Tensor past = Operand(state_type, {batch, heads, rows, columns}, 1);
    Tensor output = Operand(type, {batch, tokens, std::max(heads, query_heads) * columns}, 1);
    Tensor present = Between(0, 1) ? past : Operand(state_type, past.shape(), 1);
    Tensor states = Operand(state_type, {batch, tokens, heads, rows, columns}, 1);
    const LinearAttention attention{static_cast<size_t>(heads),
                                    2,
                                    static_cast<size_t>(query_heads),
                                    static_cast<size_t>(rows),
                                    static_cast<size_t>(columns),
                                    0.5f,
                                    query,
                                    key,
                                    value,
                                    Between(0, 3) ? &decay : nullptr,
                                    Between(0, 3) ? &beta : nullptr,
                                    Between(0, 3) ? &past : nullptr,
                                    output,
                                    present,
                                    &states};
    const Attended expected = AttendInScalars(attention);
    AttendLinearly(device_, attention);
    EXPECT_TRUE(Matches(output, expected.output));
    EXPECT_TRUE(Matches(present, expected.present));
    EXPECT_TRUE(Matches(states, expected.states));
  }
}

TEST_P(Recurrence, CausalConv) {
  // Tails along time, then tails across channels, then several blocks, and then several pieces.
  std::vector<Shape> shapes;
  for (int64_t size = 0; size <= 34; ++size) {
    shapes.push_back({2, 2, size + 14});
    shapes.push_back({2, size, size % 4});
  }
  shapes.insert(shapes.end(), {{2, 1100, 1}, {1, 70, 40}, {1, 2, 2100}});
  for (const Shape& shape : shapes) {
    SCOPED_TRACE(ToString(shape));
    const ElementType type = Between(0, 3) == 0 ? kFloat16 : kFloat32;
    const int64_t channels = shape[1];
    const int64_t length = shape[2];
    const int64_t taps = Between(1, 5);
    const int64_t dilation = Between(0, 5) == 0 && channels < 70 ? 40 : Between(1, 2);
    const int64_t history = (taps - 1) * dilation;
    const Tensor input = Operand(type, shape, 1);
    const Tensor weights = Operand(type, {channels, 1, taps}, 1);
    const Tensor bias = Operand(type, {channels}, 1);
    const Tensor past = Operand(type, {shape[0], channels, history}, 1);
    Tensor output = Operand(type, shape, 1);
    Tensor present = Between(0, 1) ? past : Operand(type, past.shape(), 1);
    const CausalConv conv{
        input,
        weights,
        Between(0, 3) ? &bias : nullptr,
        Between(0, 3) ? &past : nullptr,
        static_cast<size_t>(dilation),
        Between(0, 1) ? device_.kernels().FindElementwise("Swish", kFloat32) : nullptr,
        output,
        present};
    const auto at = [](const Tensor* tensor, int64_t i) {
      return tensor ? static_cast<double>(GetElement(*tensor, static_cast<size_t>(i))) : 0;
    };
    std::vector<double> expected;
    std::vector<double> last_samples;
    for (int64_t row = 0; row < shape[0] * channels; ++row) {
      const auto sample = [&](int64_t i) {
        return i < history ? at(conv.past, row * history + i)
                           : at(&input, row * length + i - history);
      };
      for (int64_t t = 0; t < length; ++t) {
        double sum = at(conv.bias, row % channels);
        for (int64_t j = 0; j < taps; ++j)
          sum += at(&weights, row % channels * taps + j) * sample(t + j * dilation);
        expected.push_back(conv.swish ? sum / (1 + std::exp(-sum)) : sum);
      }
      for (int64_t i = 0; i < history; ++i) last_samples.push_back(sample(length + i));
    }
    ConvolveCausally(device_, conv);
    EXPECT_TRUE(Matches(output, expected));
    EXPECT_EQ(Doubles(present), last_samples);
  }
}

TEST_P(Recurrence, RefusesWrongOperands) {
  const auto refuses = [&](const char* op, const std::vector<Shape>& shapes,
                           const Attributes& attributes, const char* message) {
    ModelBuilder model(29);
    Names names;
    for (const Shape& shape : shapes)
      model.Initializer(names.emplace_back("x" + std::to_string(names.size())),
                        Iota(kFloat32, shape));
    model.Node(op, names, {"y", "state"}, attributes).Output("y");
    EXPECT_TRUE(Fails([&] { model.Load(options()).Run(NamedTensors()); }, {message}));
  };
  const char* conv = "CausalConvWithState";
  refuses(conv, {{2, 3}, {3, 1, 2}}, {}, "rank 3");
  refuses(conv, {{1, 3, 4}, {2, 1, 2}}, {}, "the weight");
  refuses(conv, {{1, 3, 4}, {3, 1, 0}}, {}, "the weight");
  refuses(conv, {{1, 3, 4}, {3, 1, 2}, {2}}, {}, "the bias");
  refuses(conv, {{1, 3, 4}, {3, 1, 2}, {3}, {1, 3, 2}}, {}, "past_state");
  refuses(conv, {{1, 3, 4}, {3, 1, 4}}, {{"dilation", INT64_MAX}}, "too large");
  const char* attention = "LinearAttention";
  const Attributes gated = {{"q_num_heads", 2}, {"kv_num_heads", 2}, {"update_rule", "gated"}};
  const Shape tokens{1, 3, 4};
  const Shape state{1, 2, 2, 2};
  refuses(attention, {tokens, tokens, tokens}, gated, "decay must be given");
  refuses(attention, {{1, 3, 5}, tokens, tokens, state, tokens}, gated, "the query");
  refuses(attention, {tokens, {1, 2, 4}, tokens, state, tokens}, gated, "the key");
  refuses(attention, {tokens, tokens, {2, 3, 4}, state, tokens}, gated, "the value");
  refuses(attention, {tokens, tokens, tokens, {1, 2, 2, 3}, tokens}, gated, "past_state");
  refuses(attention, {tokens, tokens, tokens, state, {1, 3, 3}}, gated, "decay has the shape");
  refuses(attention, {tokens, tokens, tokens},
          {{"q_num_heads", 2}, {"kv_num_heads", 0}, {"update_rule", "linear"}}, "positive");
}

}  // namespace

}  // namespace lanewise
