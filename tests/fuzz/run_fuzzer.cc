// Runs models whose inputs all have defaults. Changing bytes seldom leaves a model valid, so the
// mutator changes its numbers, shapes, types and wiring instead.
#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <random>

#include "lanewise/lanewise.h"
#include "lanewise_onnx.pb.h"
#include "opset/schema/registry.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t capacity);

namespace lanewise {
namespace {

class Mutator {
 public:
  explicit Mutator(unsigned seed) : random_(seed) {}

  void Mutate(schema::ModelProto& model) {
    for (size_t left = 1 + Below(3); left != 0; --left) {
      if (Below(16) == 0 && model.opset_import_size() > 0)
        model.mutable_opset_import(0)->set_version(
            7 + static_cast<int64_t>(Below(kNewestOnnxOpset - 6)));
      Mutate(*model.mutable_graph());
    }
  }

 private:
  size_t Below(size_t limit) { return random_() % limit; }

  template <class List>
  auto& AnyOf(List& list) {
    return list[static_cast<int>(Below(static_cast<size_t>(list.size())))];
  }

  int64_t Integer() {
    static constexpr std::array<int64_t, 11> kEdges = {INT64_MIN,
                                                       INT64_MAX,
                                                       INT32_MIN,
                                                       INT32_MAX,
                                                       int64_t{1} << 31,
                                                       int64_t{1} << 32,
                                                       int64_t{1} << 47,
                                                       int64_t{1} << 62,
                                                       65536,
                                                       1000,
                                                       33};
    return Below(4) == 0 ? kEdges[Below(kEdges.size())] : static_cast<int64_t>(Below(10)) - 3;
  }

  float Real() {
    static constexpr std::array kEdges = {0.0f,  -0.0f,     0.5f,       1e-30f,
                                          3e38f, HUGE_VALF, -HUGE_VALF, NAN};
    return Below(2) == 0 ? kEdges[Below(kEdges.size())] : static_cast<float>(Integer());
  }

  void Mutate(google::protobuf::RepeatedField<int64_t>& list) {
    if (list.empty() || Below(6) == 0) return list.Add(Integer());
    Below(6) == 0 ? list.RemoveLast() : static_cast<void>(AnyOf(list) = Integer());
  }

  void Mutate(schema::GraphProto& graph) {
    if (graph.initializer_size() > 0 && Below(2) == 0)
      return Mutate(AnyOf(*graph.mutable_initializer()));
    if (graph.node_size() == 0) return;
    schema::NodeProto& node = AnyOf(*graph.mutable_node());
    const schema::NodeProto other = AnyOf(*graph.mutable_node());
    if (node.attribute_size() > 0 && Below(2) == 0) return Mutate(AnyOf(*node.mutable_attribute()));
    const size_t choice = Below(6);
    if (choice == 0)
      node.set_op_type(std::string(AllOperators()[Below(AllOperators().size())]->declaration.name));
    if (choice == 1 && node.attribute_size() > 0) node.mutable_attribute()->RemoveLast();
    if (choice == 2 && node.input_size() > 0)
      Below(2) == 0 ? node.mutable_input()->RemoveLast() : AnyOf(*node.mutable_input()).clear();
    if (choice == 3 && other.output_size() > 0) graph.add_output()->set_name(other.output(0));
    if (choice >= 4 && other.input_size() > 0)
      (node.input_size() > 0 && Below(4) != 0 ? AnyOf(*node.mutable_input()) : *node.add_input()) =
          AnyOf(other.input());
  }

  void Mutate(schema::AttributeProto& attribute) {
    if (attribute.has_g()) return Mutate(*attribute.mutable_g());
    if (attribute.has_t()) return Mutate(*attribute.mutable_t());
    if (attribute.type() == schema::AttributeProto::INTS) return Mutate(*attribute.mutable_ints());
    if (std::string& text = *attribute.mutable_s(); attribute.name() == "equation") {
      text.insert(Below(text.size() + 1), Below(2), "ijkb.,->"[Below(8)]);
      return static_cast<void>(text.erase(Below(text.size() + 1), Below(2)));
    }
    attribute.type() == schema::AttributeProto::FLOAT ? attribute.set_f(Real())
                                                      : attribute.set_i(Integer());
  }

  // Keeps the data as long as the shape says.
  void Mutate(schema::TensorProto& tensor) {
    const schema::TensorProto before = tensor;
    if (Below(8) == 0) tensor.set_data_type(static_cast<int32_t>(Below(kElementTypeLimit)));
    if (Below(2) == 0) Mutate(*tensor.mutable_dims());
    const size_t size = ElementSize(static_cast<ElementType>(tensor.data_type()));
    auto bytes = static_cast<double>(size);
    for (const int64_t dim : tensor.dims()) bytes *= static_cast<double>(dim);
    if (!(bytes >= 0 && bytes < 20000)) return tensor.CopyFrom(before);
    std::string& data = *tensor.mutable_raw_data();
    data.resize(static_cast<size_t>(bytes));
    if (data.empty()) return;
    const int64_t integer = Integer();
    const float real = Real();
    std::memcpy(&data[Below(data.size() / size) * size],
                tensor.data_type() == schema::TensorProto::FLOAT ? static_cast<const void*>(&real)
                                                                 : &integer,
                size);
  }

  std::minstd_rand random_;
};

}  // namespace
}  // namespace lanewise

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t capacity,
                                          unsigned seed) {
  lanewise::schema::ModelProto model;
  if (seed % 16 == 0 || !model.ParseFromArray(data, static_cast<int>(size)))
    return LLVMFuzzerMutate(data, size, capacity);
  lanewise::Mutator(seed).Mutate(model);
  return model.SerializeToArray(data, static_cast<int>(capacity)) ? model.ByteSizeLong() : size;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const lanewise::ModelBytes model{{reinterpret_cast<const char*>(data), size}};
  for (const bool optimize : {false, true}) {
    try {
      const lanewise::Session session(
          model, {.threads = 1, .optimize = optimize, .memory_limit = size_t{4} << 20});
      for (int run = 0; run < (optimize ? 2 : 1); ++run) {
        std::vector<lanewise::AnyValue> outputs(session.outputs().size());
        session.RunValues({}, outputs, {lanewise::DeadlineAfter(0.05)});
      }
    } catch (const lanewise::Error& error) {
      // The right answer to bad input, if it says why.
      if (*error.what() == 0) std::abort();
    }
  }
  return 0;
}
