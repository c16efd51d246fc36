// The attention driver and rotary embedding against their definitions, at each length of tail.
#include <cmath>
#include <vector>

#include "dispatch/attention/rotary.h"
#include "tests/support/variants.h"

namespace lanewise {
namespace {

class Attending : public VariantTest {
 protected:
  // The query at index i sees the keys from position + i - before up to position + i.
  struct Window {
    int64_t position;
    int64_t before;
  };

  Tensor Operand(ElementType type, const Shape& shape) {
    return Guarded(Uniform(type, shape, random_, 1));
  }

  // All heads of `q` share the one head of `k` and `v`.
  Tensor Compute(const Tensor& q, const Tensor& k, const Tensor& v, Window window) {
    Tensor result = Guarded(Tensor(q.type(), WithDim(q.shape(), 3, v.shape()[3])));
    Attention attention =
        GroupedAttention(TokenHeads::OfHeads(q), TokenHeads::OfHeads(k), TokenHeads::OfHeads(v));
    const Attention::Sequence sequence{k.shape()[2], window.position};
    attention.sequences = {&sequence, 1};
    attention.before = window.before;
    attention.after = 0;
    Attend(device_, attention, TokenHeads::OfHeads(result));
    return result;
  }

  static Tensor InScalars(const Tensor& q, const Tensor& k, const Tensor& v, Window window) {
    const int64_t depth = q.shape()[3];
    const int64_t width = v.shape()[3];
    const auto at = [](const Tensor& x, int64_t i) {
      return GetElement(x, static_cast<size_t>(i));
    };
    std::vector<Real> result;
    for (int64_t row = 0; row < q.shape()[1] * q.shape()[2]; ++row) {
      const int64_t own = window.position + row % q.shape()[2];
      std::vector<Real> sums(static_cast<size_t>(width));
      Real total = 0;
      for (int64_t key = std::max<int64_t>(own - window.before, 0); key <= own; ++key) {
        Real score = 0;
        for (int64_t i = 0; i < depth; ++i)
          score += at(q, row * depth + i) * at(k, key * depth + i);
        const Real weight = std::exp(score);
        total += weight;
        for (int64_t i = 0; Real& sum : sums) sum += weight * at(v, key * width + i++);
      }
      for (const Real sum : sums) result.push_back(total == 0 ? 0 : sum / total);
    }
    return Make(q.type(), WithDim(q.shape(), 3, width), result);
  }

  Device device_{options()};
};
LANEWISE_ON_EACH_VARIANT(Attending);

TEST_P(Attending, EachTail) {
  for (int64_t width = 1; width <= 70; ++width) {
    SCOPED_TRACE(width);
    const ElementType type =
        std::array{kFloat16, kFloat64, kFloat32, kFloat32, kFloat32}[width % 5];
    const int64_t queries = width % 2 == 0 ? Between(1, 2) : Between(3, 14);
    const int64_t keys = width < 3 ? 600 : 71 - width;
    const int64_t depth = Between(1, 35);
    const Tensor q = Operand(type, {1, Between(1, 3), queries, depth});
    const Tensor k = Operand(type, {1, 1, keys, depth});
    const Tensor v = Operand(type, {1, 1, keys, width});
    // With fewer keys than queries, the first queries see none.
    const Window window{keys - queries, width % 3 == 0 ? Between(0, 40) : Attention::kUnbounded};
    EXPECT_TRUE(Near(Compute(q, k, v, window), InScalars(q, k, v, window),
                     type == kFloat16   ? 1e-3
                     : type == kFloat32 ? 4e-6
                                        : 1e-14));
  }
}

TEST_P(Attending, ScoresFarApart) {
  for (const int64_t queries : {1, 6}) {
    for (const size_t largest : {0, 300, 590}) {
      Tensor k = Operand(kFloat32, {1, 1, 600, 1});
      const Tensor q =
          Floats({1, 1, queries, 1}, std::vector<Real>(static_cast<size_t>(queries), 1));
      const Tensor v = Iota(kFloat32, k.shape());
      const Window window{600 - queries, Attention::kUnbounded};
      SetElement(k, 7, -kInf);
      SetElement(k, largest, 1e30);
      EXPECT_EQ(GetElement(Compute(q, k, v, window), 0), GetElement(v, largest));
      SetElement(k, largest, kNan);
      EXPECT_TRUE(std::isnan(GetElement(Compute(q, k, v, window), 0)));
    }
  }
}

TEST_P(Attending, RotaryEmbedding) {
  for (size_t pairs = 1; pairs <= 36; ++pairs) {
    for (const bool interleaved : {false, true}) {
      const size_t size = 2 * pairs + pairs % 3;
      const Tensor x = Operand(kFloat32, {1, 2, 1, static_cast<int64_t>(size)});
      const Tensor cos = Operand(kFloat32, {2, static_cast<int64_t>(pairs)});
      const Tensor sin = Operand(kFloat32, cos.shape());
      Tensor expected = x.Clone();
      for (size_t i = 0; i < 2 * pairs; ++i) {
        const size_t pair = i % pairs;
        const size_t first = i / pairs * size + (interleaved ? 2 * pair : pair);
        const size_t second = first + (interleaved ? 1 : pairs);
        const Real c = GetElement(cos, pairs + pair);
        const Real s = GetElement(sin, pairs + pair);
        SetElement(expected, first, GetElement(x, first) * c - GetElement(x, second) * s);
        SetElement(expected, second, GetElement(x, first) * s + GetElement(x, second) * c);
      }
      for (const Tensor& result : {Guarded(x), x}) {
        RotateHeads(device_, {cos, sin, pairs, interleaved}, {.first = 1}, TokenHeads::OfHeads(x),
                    TokenHeads::OfHeads(result));
        EXPECT_TRUE(Near(result, expected, 3e-7)) << pairs;
      }
    }
  }
}

}  // namespace
}  // namespace lanewise
