// Puts lanewise under a small framework that has its own tensors, allocator and threads.
//
// lanewise reads the framework's strided views where they lie, writes results into its arena, and
// runs on its threads.
#include <lanewise/lanewise.h>

#include <atomic>
#include <cmath>
#include <iostream>
#include <memory_resource>
#include <thread>

namespace tiny {

constexpr lanewise::ElementType kFloat = lanewise::ElementType::kFloat32;

// A view of floats. Transposing or slicing it moves no element.
struct Matrix {
  float* data;
  int64_t rows, columns;
  int64_t row_stride, column_stride;

  float& operator()(int64_t i, int64_t j) const { return data[i * row_stride + j * column_stride]; }
  Matrix Transposed() const { return {data, columns, rows, column_stride, row_stride}; }
  Matrix Columns(int64_t first, int64_t count) const {
    return {&(*this)(0, first), rows, count, row_stride, column_stride};
  }
  lanewise::StridedView view() const {
    return {data, {rows, columns}, {row_stride, column_stride}};
  }
};

// A real framework would keep its threads between loops.
class Threads final : public lanewise::Executor {
 public:
  size_t concurrency() const override { return 2; }

  void ParallelFor(size_t count, const std::function<void(size_t)>& task) override {
    ++loops;
    std::atomic<size_t> next = 0;
    const auto work = [&] {
      for (size_t i = next++; i < count; i = next++) task(i);
    };
    const std::jthread helper(work);
    work();
  }

  std::atomic<size_t> loops = 0;
};

class Engine {
 public:
  Matrix Allocate(int64_t rows, int64_t columns) {
    void* memory = arena_.allocate(static_cast<size_t>(rows * columns) * sizeof(float), 64);
    return {static_cast<float*>(memory), rows, columns, columns, 1};
  }

  lanewise::Operator Prepare(const lanewise::OperatorSpec& spec) const { return {context_, spec}; }

  // lanewise asks for the result's memory once it knows the shape.
  Matrix Apply(const lanewise::Operator& op, std::initializer_list<lanewise::StridedView> inputs) {
    Matrix result{};
    lanewise::Tensor output;
    op.RunStrided(inputs, std::span(&output, 1), [&](size_t, auto, const lanewise::Shape& shape) {
      result = Allocate(shape[0], shape[1]);
      return Borrow(result);
    });
    return result;
  }

  // For a dense matrix.
  static lanewise::Tensor Borrow(const Matrix& m) {
    const std::span elements(m.data, static_cast<size_t>(m.rows * m.columns));
    return lanewise::Tensor::Borrow({m.rows, m.columns}, elements);
  }

  size_t parallel_loops() const { return threads_->loops; }

 private:
  std::pmr::monotonic_buffer_resource arena_;
  std::shared_ptr<Threads> threads_ = std::make_shared<Threads>();
  lanewise::Context context_{{.executor = threads_}};
};

}  // namespace tiny

int main() try {
  using tiny::kFloat;
  using tiny::Matrix;
  constexpr int64_t kTokens = 128;
  constexpr int64_t kWidth = 256;
  tiny::Engine engine;
  const auto filled = [&](int64_t rows, int64_t columns) {
    const Matrix m = engine.Allocate(rows, columns);
    for (int64_t i = 0; i < rows * columns; ++i) m.data[i] = std::sin(static_cast<float>(i)) / 4;
    return m;
  };
  const Matrix weights = filled(kWidth, 2 * kWidth);
  const Matrix x = filled(kWidth, kTokens).Transposed();

  // The weights are packed here, once.
  const lanewise::Operator dense =
      engine.Prepare({.name = "MatMul",
                      .inputs = {kFloat, tiny::Engine::Borrow(weights)},
                      .epilogue = {{"Relu"}}});
  const lanewise::Operator gate =
      engine.Prepare({.name = "Sigmoid", .inputs = {kFloat}, .epilogue = {{"Mul", {kFloat}}}});

  // A gated layer: the left half of the columns scales the right half, in place.
  const Matrix hidden = engine.Apply(dense, {x.view()});
  const Matrix left = hidden.Columns(0, kWidth);
  const Matrix right = hidden.Columns(kWidth, kWidth);
  gate.RunStrided(std::array{left.view(), right.view()}, std::array{right.view()});
  const Matrix total = engine.Apply(engine.Prepare({"ReduceSum", {kFloat}}), {right.view()});

  const auto plain_dense = [&](int64_t i, int64_t j) {
    double sum = 0;
    for (int64_t k = 0; k < kWidth; ++k) sum += x(i, k) * weights(k, j);
    return std::max(sum, 0.0);
  };
  double expected = 0;
  for (int64_t i = 0; i < kTokens; ++i) {
    for (int64_t j = 0; j < kWidth; ++j)
      expected += plain_dense(i, kWidth + j) / (1 + std::exp(-plain_dense(i, j)));
  }
  std::cout << "sum " << total(0, 0) << ", by plain loops " << expected << "; "
            << engine.parallel_loops() << " loops ran on the framework's threads\n";
  const bool is_right = std::abs(total(0, 0) - expected) < 1e-4 * expected;
  return is_right && engine.parallel_loops() != 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
