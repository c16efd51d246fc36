// The run fuzzer's mutator. Changing bytes seldom leaves a model valid, so this changes its
// numbers, shapes, types and wiring instead.
#include <algorithm>
#include <cstring>
#include <map>
#include <random>

#include "lanewise/lanewise.h"
#include "lanewise_onnx.pb.h"
#include "opset/schema/registry.h"

namespace lanewise {
namespace {

// For each operator, the attributes that any input has given it, by name and text.
using AttributePool = std::map<std::pair<std::string, std::string>, schema::AttributeProto>;

AttributePool& PoolOf(const schema::NodeProto& node) {
  static std::map<std::string, AttributePool> pools;
  constexpr size_t kMost = 400;
  if (pools.size() > kMost) pools.clear();
  AttributePool& pool = pools[node.op_type()];
  for (const schema::AttributeProto& attribute : node.attribute()) {
    if (pool.size() < kMost && !attribute.has_g())
      pool.try_emplace({attribute.name(), attribute.s()}, attribute);
  }
  return pool;
}

// Makes the data as long as the shape says, by repeating it. Returns false if that is too long.
bool FitData(schema::TensorProto& tensor) {
  double bits = static_cast<double>(ElementBits(static_cast<ElementType>(tensor.data_type())));
  for (const int64_t dim : tensor.dims()) bits *= static_cast<double>(dim);
  if (!(bits >= 0 && bits < 8 * 50000)) return false;
  std::string& data = *tensor.mutable_raw_data();
  const size_t period = data.size();
  data.resize((static_cast<size_t>(bits) + 7) / 8);
  for (size_t i = period; period != 0 && i < data.size(); ++i) data[i] = data[i - period];
  return true;
}

class Mutator {
 public:
  explicit Mutator(unsigned seed) : random_(seed) {}

  void Mutate(schema::ModelProto& model) {
    schema::GraphProto& graph = *model.mutable_graph();
    for (size_t left = 1 + Below(3); left != 0; --left) {
      const size_t choice = Below(24);
      if (choice == 0 && model.opset_import_size() > 0) {
        model.mutable_opset_import(0)->set_version(
            7 + static_cast<int64_t>(Below(kNewestOnnxOpset - 6)));
      } else if (choice == 1) {
        ChangeTypeEverywhere(graph);
      } else if (choice < 4) {
        ToggleConstant(graph);
      } else if (choice < 9) {
        ChangeSizeEverywhere(graph);
      } else {
        Mutate(graph);
      }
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

  // Tensors and attributes that agreed on a size still do, so the model often stays valid.
  void ChangeSizeEverywhere(schema::GraphProto& graph) {
    if (graph.initializer_size() == 0) return;
    const auto& dims = AnyOf(graph.initializer()).dims();
    if (dims.empty()) return;
    const int64_t from = AnyOf(dims);
    const auto to = static_cast<int64_t>(Below(2) == 0 ? Below(10) : Below(140));
    for (schema::TensorProto& tensor : *graph.mutable_initializer()) {
      schema::TensorProto changed = tensor;
      std::ranges::replace(*changed.mutable_dims(), from, to);
      if (FitData(changed)) tensor = std::move(changed);
    }
    for (schema::NodeProto& node : *graph.mutable_node()) {
      for (schema::AttributeProto& attribute : *node.mutable_attribute()) {
        if (attribute.has_i() && attribute.i() == from && Below(2) == 0) attribute.set_i(to);
      }
    }
  }

  void ChangeTypeEverywhere(schema::GraphProto& graph) {
    if (graph.initializer_size() == 0) return;
    const int32_t from = AnyOf(graph.initializer()).data_type();
    const auto to = static_cast<int32_t>(Below(kElementTypeLimit));
    for (schema::TensorProto& tensor : *graph.mutable_initializer()) {
      schema::TensorProto changed = tensor;
      changed.set_data_type(to);
      if (tensor.data_type() == from && FitData(changed)) tensor = std::move(changed);
    }
  }

  // An initializer is a constant, which may be folded or packed, unless it is also an input.
  void ToggleConstant(schema::GraphProto& graph) {
    if (graph.initializer_size() == 0) return;
    const std::string& name = AnyOf(graph.initializer()).name();
    auto& inputs = *graph.mutable_input();
    const auto found = std::find_if(inputs.begin(), inputs.end(),
                                    [&](const auto& input) { return input.name() == name; });
    found == inputs.end() ? inputs.Add()->set_name(name) : static_cast<void>(inputs.erase(found));
  }

  void Mutate(schema::GraphProto& graph) {
    if (graph.initializer_size() > 0 && Below(2) == 0)
      return Mutate(AnyOf(*graph.mutable_initializer()));
    if (graph.node_size() == 0) return;
    schema::NodeProto& node = AnyOf(*graph.mutable_node());
    const schema::NodeProto other = AnyOf(*graph.mutable_node());
    if (Below(5) == 0) return AddAttribute(node);
    if (node.attribute_size() > 0 && Below(2) == 0) return Mutate(AnyOf(*node.mutable_attribute()));
    const size_t choice = Below(7);
    if (choice == 0) {
      const OperatorDefinition& op = *AllOperators()[Below(AllOperators().size())];
      node.set_op_type(std::string(op.declaration.name));
      node.set_domain(std::string(op.domain));
    }
    if (choice == 1 && node.attribute_size() > 0) node.mutable_attribute()->RemoveLast();
    if (choice == 2 && node.input_size() > 0)
      Below(2) == 0 ? node.mutable_input()->RemoveLast() : AnyOf(*node.mutable_input()).clear();
    if (choice == 3 && other.output_size() > 0) graph.add_output()->set_name(other.output(0));
    if (choice == 4) {
      node.add_output("more" + std::to_string(random_()));
      graph.add_output()->set_name(*node.output().rbegin());
    }
    if (choice >= 5 && other.input_size() > 0)
      (node.input_size() > 0 && Below(4) != 0 ? AnyOf(*node.mutable_input()) : *node.add_input()) =
          AnyOf(other.input());
  }

  void AddAttribute(schema::NodeProto& node) {
    const AttributePool& pool = PoolOf(node);
    if (pool.empty()) return;
    const schema::AttributeProto& chosen =
        std::next(pool.begin(), static_cast<ptrdiff_t>(Below(pool.size())))->second;
    for (schema::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.name() == chosen.name()) return attribute.CopyFrom(chosen);
    }
    *node.add_attribute() = chosen;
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

  void Mutate(schema::TensorProto& tensor) {
    const schema::TensorProto before = tensor;
    if (Below(8) == 0) tensor.set_data_type(static_cast<int32_t>(Below(kElementTypeLimit)));
    if (Below(2) == 0) Mutate(*tensor.mutable_dims());
    if (!FitData(tensor)) return tensor.CopyFrom(before);
    std::string& data = *tensor.mutable_raw_data();
    if (data.empty()) return;
    const size_t size = ByteCount(static_cast<ElementType>(tensor.data_type()), 1);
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

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t capacity);

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t capacity,
                                          unsigned seed) {
  lanewise::schema::ModelProto model;
  if (seed % 16 == 0 || !model.ParseFromArray(data, static_cast<int>(size)))
    return LLVMFuzzerMutate(data, size, capacity);
  lanewise::Mutator(seed).Mutate(model);
  return model.SerializeToArray(data, static_cast<int>(capacity)) ? model.ByteSizeLong() : size;
}
