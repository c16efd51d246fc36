// Every target with FMA must give the bits recorded in digests.txt, which holds x86 and Arm to each
// other. After a deliberate change of algorithm, run this test with LANEWISE_UPDATE_DIGESTS=1.
#include <cmath>
#include <cstdlib>
#include <fstream>

#include "dispatch/elementwise/elementwise.h"
#include "tests/support/model_builder.h"
#include "tests/support/testing.h"

namespace lanewise {
namespace {

using Digests = std::map<std::string, uint64_t>;

// Adds the tensor to an FNV-1a hash. All NaNs hash alike.
void Absorb(uint64_t& digest, const Tensor& tensor) {
  const size_t size = ElementSize(tensor.type());
  for (size_t i = 0; i < tensor.size(); ++i) {
    const bool is_nan = kFloatTypes.contains(tensor.type()) && std::isnan(GetElement(tensor, i));
    for (size_t byte = i * size; byte < (i + 1) * size; ++byte) {
      digest = (digest ^ (is_nan ? 0xFF : static_cast<const uint8_t*>(tensor.data())[byte])) *
               0x100000001B3;
    }
  }
}

class SameBits : public IsaTest {
 protected:
  void DigestRow(const ElementwiseRow& row, ElementType type) {
    Device device(options());
    ProgramBuilder builder(device.kernels());
    std::vector<ProgramBuilder::Value> values;
    for (size_t i = 0; i < InputCount(row.form); ++i)
      values.push_back(builder.Input(InputType(row.form, i, type)));
    const ElementwiseProgram program =
        builder.Finish(builder.Apply(row.name, values, row.defaults()));
    random_.seed(1);
    for (const double scale : {0.0, 1.5, 20.0}) {
      std::array<Tensor, 3> inputs;
      std::vector<const Tensor*> pointers;
      for (size_t i = 0; i < values.size(); ++i) {
        inputs[i] = scale == 0 ? RandomBits(values[i].type, {2001}, random_)
                               : Uniform(values[i].type, {1001}, random_, scale);
        pointers.push_back(&inputs[i]);
      }
      Tensor output(program.output_types[0], inputs[0].shape());
      RunProgram(device, program, pointers, std::array{&output});
      Absorb(digests_[std::string(row.name)], output);
    }
  }

  void DigestOperator(const std::string& op, ElementType type, const std::vector<Shape>& shapes,
                      const Attributes& attributes = {}, int64_t opset = kNewestOnnxOpset) {
    random_.seed(1);
    std::vector<Tensor> inputs;
    for (const Shape& shape : shapes) inputs.push_back(Uniform(type, shape, random_));
    Absorb(digests_[op], RunAll(op, inputs, attributes, op == "TopK" ? 2 : 1, opset).front());
  }

  void DigestOperators(ElementType type) {
    for (const Shape& shape : {Shape{3, 5003}, Shape{211, 7}, Shape{40, 77}}) {
      for (const int64_t axis : {0, 1}) {
        DigestOperator("ReduceSum", type, {shape}, {{"axes", Ints{axis}}}, 12);
        DigestOperator("ReduceMean", type, {shape}, {{"axes", Ints{axis}}}, 12);
        for (const char* op : {"ReduceL1", "ReduceL2", "ReduceProd", "ReduceSumSquare",
                               "ReduceLogSum", "ReduceLogSumExp"})
          DigestOperator(op, type, {shape}, {{"axes", Ints{axis}}}, 12);
        for (const char* op :
             {"Softmax", "LogSoftmax", "LpNormalization", "Hardmax", "ArgMax", "ArgMin"})
          DigestOperator(op, type, {shape}, {{"axis", axis}});
        DigestOperator("TopK", type, {shape}, {{"axis", axis}, {"k", 2}}, 9);
        Absorb(digests_["CumSum"], Run("CumSum", {Uniform(type, shape, random_), List({axis})}));
      }
      DigestOperator("LayerNormalization", type, {shape, {shape[1]}, {shape[1]}});
      DigestOperator("RMSNormalization", type, {shape, {shape[1]}});
      DigestOperator("InstanceNormalization", type,
                     {{1, shape[0], shape[1]}, {shape[0]}, {shape[0]}});
      DigestOperator("GroupNormalization", type, {{1, shape[0], shape[1]}, {shape[0]}, {shape[0]}},
                     {{"num_groups", 1}});
      DigestOperator("Dot", type, {shape, shape});
    }
    for (const Ints& size :
         {Ints{1, 700, 70}, Ints{13, 1100, 19}, Ints{9, 300, 1}, Ints{3, 3, 3}}) {
      DigestOperator("MatMul", type, {{2, size[0], size[1]}, {2, size[1], size[2]}});
      DigestOperator("Gemm", type, {{size[0], size[1]}, {size[2], size[1]}, {size[2]}},
                     {{"transB", 1}});
    }
  }

  void DigestNetworkOperators(ElementType type) {
    const Shape image{1, 32, 11, 13};
    const Attributes padded = {{"kernel_shape", Ints{3, 3}}, {"pads", Ints{1, 1, 1, 1}}};
    DigestOperator("Conv", type, {image, {5, 32, 5, 5}, {5}});
    DigestOperator("Conv", type, {image, {32, 1, 3, 3}, {32}},
                   {{"group", 32}, {"pads", Ints{1, 1, 1, 1}}});
    DigestOperator("ConvTranspose", type, {image, {32, 5, 3, 3}}, padded);
    for (const char* op : {"AveragePool", "MaxPool"}) DigestOperator(op, type, {image}, padded);
    DigestOperator("BatchNormalization", type, {image, {32}, {32}, {32}, {32}});
    Absorb(digests_["Resize"],
           Run("Resize", {Uniform(type, image, random_), Tensor(), Tensor(), List({1, 32, 7, 30})},
               {{"mode", "cubic"}, {"antialias", 1}}));
  }

  // Winograd's convolution in both sizes, and attention.
  void DigestRewrites() {
    random_.seed(1);
    for (const int64_t channels : {32, 2064}) {
      const Session session =
          ModelBuilder()
              .Input("x")
              .Initializer("w", Uniform(kFloat32, {32, channels, 3, 3}, random_, 0.01))
              .Node("Conv", {"x", "w"}, {"y"})
              .Node("MatMul", {"y", "y"}, {"s"})
              .Node("Softmax", {"s"}, {"p"})
              .Node("MatMul", {"p", "y"}, {"z"})
              .Output("z")
              .Load(options());
      const int64_t side = channels == 32 ? 13 : 7;
      Absorb(digests_["rewritten"],
             session.Run({{"x", Uniform(kFloat32, {1, channels, side, side}, random_)}})[0]);
    }
  }

  // A QDQ network, and then a dynamic product.
  void DigestQuantized() {
    random_.seed(1);
    ModelBuilder model;
    model.Input("x").Initializer("s", Floats({}, {0.03})).Initializer("z", Make(kUint8, {}, {117}));
    model.Initializer("ws", Floats({}, {0.0007}))
        .Initializer("bias", Uniform(kFloat32, {40}, random_));
    const auto layer = [&](const std::string& name, const std::string& op, const Names& inputs,
                           const Attributes& attributes = {}) {
      model.Node(op, inputs, {name + "f"}, attributes);
      model.Node("QuantizeLinear", {name + "f", "s", "z"}, {name + "q"})
          .Node("DequantizeLinear", {name + "q", "s", "z"}, {name});
    };
    for (const auto& [name, shape] :
         {std::pair<std::string, Shape>{"full", {40, 40, 3, 3}}, {"deep", {40, 1, 3, 3}}})
      model.Initializer(name + "q", RandomBits(kInt8, shape, random_))
          .Node("DequantizeLinear", {name + "q", "ws"}, {name});
    const Ints pads{1, 1, 1, 1};
    layer("a", "Abs", {"x"});
    layer("b", "Conv", {"a", "full", "bias"}, {{"pads", pads}});
    layer("c", "Conv", {"b", "deep"}, {{"pads", pads}, {"group", 40}});
    layer("d", "Add", {"c", "b"});
    layer("e", "Tanh", {"d"});
    layer("g", "Mul", {"e", "b"});
    layer("h", "AveragePool", {"g"}, {{"kernel_shape", Ints{2, 2}}});
    model.Initializer("m", RandomBits(kInt8, {8, 70}, random_))
        .Node("com.microsoft::DynamicQuantizeMatMul", {"h", "m", "ws"}, {"y"});
    const NamedTensors inputs = {{"x", Uniform(kFloat32, {1, 40, 7, 9}, random_)}};
    const Tensor result = model.Output("y").Load(options()).Run(inputs)[0];
    Absorb(digests_["quantized"], result);
    Options without_features = options();
    without_features.cpu_features = false;
    EXPECT_TRUE(Same(model.Load(without_features).Run(inputs)[0], result));
  }

  // Each kind of scaled product, with rows of all magnitudes, and attention.
  void DigestFastPrecision() {
    random_.seed(1);
    ModelBuilder model;
    const auto layer = [&](const std::string& op, const std::string& from, const std::string& to,
                           const Shape& shape, const Attributes& attributes = {}) {
      model.Initializer(to + "w", Uniform(kFloat32, shape, random_, 0.05))
          .Node(op, {from, to + "w"}, {to}, attributes);
    };
    model.Input("x").Input("rows").Initializer("flat", List({1, 50, -1}));
    layer("Conv", "x", "a", {48, 64, 3, 3});
    layer("Conv", "a", "b", {70, 48, 2, 2}, {{"strides", Ints{2, 2}}});
    layer("ConvTranspose", "b", "c", {70, 50, 2, 2}, {{"strides", Ints{2, 2}}});
    model.Node("Reshape", {"c", "flat"}, {"k"})
        .Node("Transpose", {"k"}, {"v"}, {{"perm", Ints{0, 2, 1}}});
    model.Node("MatMul", {"v", "k"}, {"s"})
        .Node("Softmax", {"s"}, {"p"})
        .Node("MatMul", {"p", "v"}, {"y"});
    layer("MatMul", "rows", "z", {1030, 37});
    model.Output("y").Output("z");
    const Tensor magnitudes = Floats({7, 1}, {1, 0, 1e-42, 1e-30, 1e-17, 1e20, 1e37});
    NamedTensors inputs = {
        {"x", Uniform(kFloat32, {1, 64, 12, 12}, random_)},
        {"rows", Run("Mul", {Uniform(kFloat32, {7, 1030}, random_), magnitudes})}};
    SetElement(inputs["x"], 0, 500);
    Options fast = options();
    fast.precision = Precision::kFast;
    const std::vector<Tensor> results = model.Load(fast).Run(inputs);
    fast.cpu_features = false;
    fast.threads = 3;
    const std::vector<Tensor> again = model.Load(fast).Run(inputs);
    for (size_t i = 0; i < results.size(); ++i) {
      Absorb(digests_["fast"], results[i]);
      EXPECT_TRUE(Same(again[i], results[i]));
    }
  }

  // A prompt and then one token, which take different paths through MatMulNBits and attention.
  void DigestLanguageModel(int64_t bits, int64_t level, Precision precision) {
    random_.seed(1);
    ModelBuilder model;
    model.Input("x").Input("past").Input("last", kInt32).Input("total", kInt32);
    model.Initializer("codes", RandomBits(kUint8, {200, 3, 4 * bits}, random_))
        .Initializer("scales", Uniform(kFloat32, {200, 3}, random_, 0.1 / (1 << bits)))
        .Initializer("zeros", RandomBits(kUint8, {200, (3 * bits + 7) / 8}, random_))
        .Initializer("table", Uniform(kFloat32, {600, 20}, random_, 1));
    model.Node(
        "com.microsoft::MatMulNBits", {"x", "codes", "scales", level == 4 ? "" : "zeros"}, {"qkv"},
        {{"K", 90}, {"N", 200}, {"bits", bits}, {"block_size", 32}, {"accuracy_level", level}});
    model.Node(
        "com.microsoft::GroupQueryAttention",
        {"qkv", "", "", "past", "past", "last", "total", "table", "table"}, {"y"},
        {{"num_heads", 3}, {"kv_num_heads", 1}, {"do_rotary", 1}, {"local_window_size", 540}});
    Options chosen = options();
    chosen.precision = precision;
    const Session session = model.Output("y").Load(chosen);
    chosen.cpu_features = false;
    chosen.threads = 3;
    const Session other = model.Load(chosen);
    for (const int64_t tokens : {13, 1}) {
      const NamedTensors inputs = {{"x", Uniform(kFloat32, {1, tokens, 90}, random_)},
                                   {"past", Uniform(kFloat32, {1, 1, 570, 40}, random_, 1)},
                                   {"last", Make(kInt32, {1}, {566})},
                                   {"total", Make(kInt32, {}, {567})}};
      const Tensor result = session.Run(inputs)[0];
      Absorb(digests_["language"], result);
      EXPECT_TRUE(Same(other.Run(inputs)[0], result));
    }
  }

  void DigestRecurrences(ElementType type) {
    const auto uniform = [&](const Shape& shape) { return Uniform(type, shape, random_, 0.5); };
    random_.seed(1);
    const Tensor x = uniform({1, 9, 42});
    Absorb(digests_["LinearAttention"],
           RunAll("LinearAttention", {x, x, x, Tensor(), x, uniform({1, 9, 2})},
                  {{"q_num_heads", 2}, {"kv_num_heads", 2}}, 2)[0]);
    Absorb(digests_["CausalConvWithState"],
           RunAll("CausalConvWithState", {x, uniform({9, 1, 4})}, {{"activation", "silu"}}, 2)[0]);
  }

  void DigestAssorted(ElementType type) {
    const auto uniform = [&](const Shape& shape, double scale = 1) {
      return Uniform(type, shape, random_, scale);
    };
    const auto digest = [&](const std::string& op, const std::vector<Tensor>& inputs,
                            const Attributes& attributes = {}) {
      Absorb(digests_[op], Run(op, inputs, attributes));
    };
    random_.seed(1);
    for (const auto& [op, gates] : {std::pair{"RNN", 1}, {"GRU", 3}, {"LSTM", 4}}) {
      const int64_t rows = int64_t{70} * gates;
      for (const int64_t batch : {1, 3})
        digest(op, {uniform({5, batch, 9}), uniform({1, rows, 9}), uniform({1, rows, 70}, 0.1),
                    uniform({1, 2 * rows})});
    }
    for (const int64_t length : {60, 97, 128}) {
      digest("DFT", {uniform({19, length, 2})}, {{"inverse", length % 2}});
      digest("STFT", {uniform({1, 300, 1}), List({7}),
                      Run("HannWindow", {List({length})},
                          {{"output_datatype", static_cast<int64_t>(type)}})});
    }
    const Tensor image = uniform({2, 9, 7, 11});
    for (const char* mode : {"linear", "cubic"})
      digest("GridSample", {image, uniform({2, 5, 9, 2}, 1.3)},
             {{"mode", mode}, {"padding_mode", "reflection"}});
    digest("RoiAlign", {image, uniform({2, 4}, 9), List({1, 0})},
           {{"output_width", 3}, {"sampling_ratio", 2}});
    digest("DeformConv", {image, uniform({4, 9, 2, 2}), uniform({2, 8, 6, 10})});
    digest("LRN", {image}, {{"size", 3}});
    digest("Det", {uniform({3, 19, 19})});
    digest("Einsum", {uniform({5, 21}), uniform({21, 33}), uniform({33})},
           {{"equation", "ij,jk,k"}});
    for (const int64_t axis : {0, 1}) {
      digest("LogCumSumExp", {uniform({37, 41}, 9)}, {{"axis", axis}});
      digest("CumProd", {uniform({37, 41}, 2), List({axis})});
    }
    for (const char* op : {"RandomUniformLike", "RandomNormalLike", "Bernoulli", "Multinomial"})
      digest(op, {uniform({37, 41})}, {{"seed", 3.0f}});
  }

  Digests digests_;
};

std::vector<Isa> FmaIsas() {
  std::vector<Isa> isas = AvailableIsas();
  std::erase_if(isas, [](Isa isa) { return !accuracy::HasFma(isa); });
  return isas;
}
INSTANTIATE_TEST_SUITE_P(Isa, SameBits, testing::ValuesIn(FmaIsas()),
                         [](const auto& instance) { return ToString(instance.param); });
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(SameBits);

TEST_P(SameBits, AsOnEveryOtherTargetWithFma) {
  for (const ElementwiseRow& row : rows::kAll) {
    for (const ElementType type : (row.types & kFloatTypes).members()) DigestRow(row, type);
  }
  for (const ElementType type : {kFloat32, kFloat64, kFloat16}) {
    DigestOperators(type);
    DigestNetworkOperators(type);
    DigestAssorted(type);
  }
  DigestRewrites();
  DigestQuantized();
  DigestFastPrecision();
  for (const int64_t bits : {2, 4, 8}) {
    DigestLanguageModel(bits, 4, Precision::kExact);
    DigestLanguageModel(bits, 0, Precision::kExact);
    DigestLanguageModel(bits, 0, Precision::kFast);
  }
  for (const ElementType type : {kFloat32, kFloat16}) DigestRecurrences(type);

  const std::string path = LANEWISE_TESTS_DIR "/kernels/digests.txt";
  if (std::getenv("LANEWISE_UPDATE_DIGESTS") != nullptr && GetParam() == FmaIsas().front()) {
    std::ofstream file(path);
    for (const auto& [name, digest] : digests_) file << name << ' ' << std::hex << digest << '\n';
  }
  Digests recorded;
  std::ifstream file(path);
  for (std::string name; file >> name;) file >> std::hex >> recorded[name];
  EXPECT_EQ(recorded.size(), digests_.size());
  for (const auto& [name, digest] : digests_) EXPECT_EQ(digest, recorded[name]) << name;
}

}  // namespace
}  // namespace lanewise
