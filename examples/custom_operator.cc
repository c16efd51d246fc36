// Gives a Session an operator of our own, written with BinaryElementwise.
//
// The build writes the model from hypot.textproto: z = com.example::Hypot(x, y).
#include <lanewise/lanewise.h>

#include <cmath>
#include <iostream>

using lanewise::ElementType;
using lanewise::Tensor;

namespace {

std::vector<Tensor> Hypot(std::span<const Tensor> inputs) {
  constexpr auto kFloat = static_cast<int32_t>(ElementType::kFloat32);
  const Tensor& x = inputs[0];
  const Tensor& y = inputs[1];
  Tensor z(ElementType::kFloat32,
           lanewise::CheckBinaryBroadcast("Hypot", "FLOAT", kFloat, x, y).shape);
  lanewise::BinaryElementwise<float, float>("Hypot", "FLOAT", kFloat, x, y, z,
                                            [](float a, float b) { return std::hypot(a, b); });
  return {z};
}

}  // namespace

int main(int argc, char** argv) try {
  const lanewise::CustomOperator hypot = {
      .domain = "com.example",
      .declaration = {.name = "Hypot",
                      .types = lanewise::TypeSet{ElementType::kFloat32},
                      .relations = lanewise::relations::kBroadcastBinary,
                      .inputs = {2}},
      .prepare = [](const lanewise::Attributes&) { return Hypot; },
  };
  const lanewise::Session session(argc > 1 ? argv[1] : "hypot.onnx", {}, {hypot});

  const Tensor z = session.Run(
      {{"x", Tensor::From<float>({2}, {5, 9})}, {"y", Tensor::From<float>({}, {12})}})[0];
  const std::span<const float> lengths = z.values<float>();
  std::cout << "hypot([5, 9], 12) = [" << lengths[0] << ", " << lengths[1] << "]\n";
  return lengths[0] == 13 && lengths[1] == 15 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
